package plan

import (
	"cmp"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// readiness is whether a node is ready, or will be in this plan.
type readiness int

const (
	never readiness = iota
	readyNow
	readyAfterSteps
	mayRecover // what ails it may pass, so the run can wait a while
)

func (b *builder) readiness(name string) readiness {
	seen, np := b.snap.Node(name), b.byName[name]
	switch {
	case np != nil && planned(np.ready):
		return readyAfterSteps
	case np != nil && len(np.steps) > 0, seen.Record.Phase != fleet.PhaseProvisioned, len(seen.Record.Holds) > 0,
		seen.State != fleet.Ready && seen.State != fleet.Unhealthy:
		return never
	case seen.Ailment() == "" && (seen.Want.Cluster == "" || seen.Place(seen.Want.Cluster) != nil):
		return readyNow
	case np != nil && np.goal.enters && np.reachable() && b.req.Unattended == nil:
		return mayRecover // with nobody looking, a later plan tries again instead
	}
	return never
}

// readyStep returns the step after which the node is ready, if there is one to wait for.
func (b *builder) readyStep(name string) *Step {
	np := b.byName[name]
	if b.readiness(name) == mayRecover {
		planHealthCheck(np)
		np.ready = np.last()
	}
	if np == nil {
		return nil
	}
	return np.ready
}

func (b *builder) linkNeeds() {
	for _, np := range b.nodes {
		if !np.goal.builds || len(np.steps) == 0 {
			continue
		}
		for _, name := range np.node.Needs {
			need, seen := b.inv.Node(name), b.snap.Node(name)
			if need.Bootstrap && (seen.Record.Hold(fleet.HoldTeardown) != nil || b.bootstrapUnneeded(need)) {
				continue
			}
			switch other := b.byName[name]; {
			case other != nil && np.wave > 0 && other.wave > np.wave && other.seen.Ailment() == "":
				// It serves until its own wave.
			case b.readiness(name) != never:
				firstStepThatNeeds(np, name).after(b.readyStep(name))
			case b.refused[name] != nil:
				np.refuse("it needs %s, which is refused", name)
			case b.byName[name] != nil:
				np.postpone("waits for %s, which is %s", name, seen.State)
			default:
				np.refuse("it needs %s, which is %s; bring that up first, or name both", name, seen.State)
			}
		}
	}
}

// A secretUse is a step that takes a secret from a node.
type secretUse struct {
	step   *Step
	source string
}

// linkSecrets has such a step wait until that node can be asked.
func (all *nodePlans) linkSecrets() {
	for _, np := range all.nodes {
		for _, use := range np.secretUses {
			if use.source != np.name && planned(use.step) {
				linkSecret(np, use)
			}
		}
	}
}

func linkSecret(np *nodePlan, use secretUse) {
	b := np.b
	seen, source := b.snap.Node(use.source), b.byName[use.source]
	answers := seen.Seen.SSH.OK || b.req.Offline || !seen.Want.SSH
	switch worked := source != nil && len(source.steps) > 0; {
	case seen.WrongHost || seen.State == fleet.Unmanaged:
		np.refuse("it takes a secret from %s, which is %s: %s", use.source, seen.State, seen.Reason)
	case worked && source.goal.leaves != "" && !source.goal.retires && answers:
		source.steps[0].behind(use.step)
	case worked && source.wave > 0 && np.wave < source.wave && answers && (np.wave > 0 || !np.goal.builds):
		if np.wave == 0 { // otherwise the waves keep them apart
			source.steps[0].behind(use.step)
		}
	case worked && planned(source.ready):
		use.step.after(source.ready)
	case !answers || seen.Record.Phase != fleet.PhaseProvisioned && b.inv.Node(use.source).Workflow != nil:
		np.refuse("it takes a secret from %s, which is %s; bring that up first", use.source, seen.State)
	}
}

// secretSources lists the nodes from which those steps take secrets.
func secretSources(lists ...[]inventory.Step) (names []string) {
	for _, steps := range lists {
		for _, s := range steps {
			names = append(names, s.Env.Nodes()...)
		}
	}
	return names
}

// firstStepThatNeeds is the step that waits until the named node is ready.
func firstStepThatNeeds(np *nodePlan, name string) *Step {
	if !inspectedEarly(np) || !np.b.leadTo(np.node.Cluster, []string{name}, map[string]bool{}) {
		return np.steps[0]
	}
	if i := slices.Index(np.steps, np.loggedIn) + 1; i < len(np.steps) {
		return np.steps[i]
	}
	return nil
}

// successors are the nodes that must be ready before a bootstrap node can go.
func successors(inv *inventory.Inventory, boot *inventory.Node) []*inventory.Node {
	return slices.DeleteFunc(slices.Clone(inv.Nodes), func(n *inventory.Node) bool {
		sameCluster := boot.Cluster != nil && n.Cluster == boot.Cluster
		return n.Bootstrap || n.Absent || !sameCluster && !slices.Contains(n.Needs, boot.Name)
	})
}

// bootstrapUnneeded reports whether a bootstrap node was never built, and its job is done all the same.
func (fv *fleetView) bootstrapUnneeded(n *inventory.Node) bool {
	if !n.Bootstrap || fv.snap.Node(n.Name).Record.Phase != fleet.PhaseNew {
		return false
	}
	if n.Cluster != nil {
		record := fv.snap.Cluster(n.Cluster.Name).Record
		return record != nil && record.ID != ""
	}
	all := successors(fv.inv, n)
	return len(all) > 0 && !slices.ContainsFunc(all, func(successor *inventory.Node) bool {
		return fv.snap.Node(successor.Name).Record.Phase != fleet.PhaseProvisioned
	})
}

// retireBootstraps tears a bootstrap node down once the permanent ones are ready and in their pools.
func (b *builder) retireBootstraps() {
	for _, np := range b.nodes {
		if b.req.Verb != Apply || !np.goal.enters || !np.node.Bootstrap || len(np.steps) > 0 && !planned(np.ready) {
			continue
		}
		all := successors(b.inv, np.node)
		var late []string
		for _, successor := range all {
			if o := b.readiness(successor.Name); o == never || o != readyAfterSteps && !b.inAllPools(successor) {
				late = append(late, successor.Name)
			}
		}
		if len(late) > 0 || len(all) == 0 {
			np.note("a bootstrap node; it stays until %s can take over", cmp.Or(fleet.Fold(late), "other nodes"))
			continue
		}
		first := len(np.steps)
		np.goal.retires, np.goal.leaves, np.firstOut = true, fleet.HoldTeardown, nil
		planRemoval(np)
		if len(np.steps) > first {
			for _, successor := range all {
				np.steps[first].after(b.readyStep(successor.Name))
			}
		}
	}
}
