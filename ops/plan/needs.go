package plan

import (
	"cmp"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// outlook is whether a node is ready, or will be in this plan.
type outlook int

const (
	never outlook = iota
	readyNow
	readyAfterSteps
	mayRecover // what ails it may pass, so the run can wait a while
)

func (b *builder) outlook(name string) outlook {
	seen, l := b.snap.Node(name), b.byName[name]
	switch {
	case l != nil && planned(l.ready):
		return readyAfterSteps
	case l != nil && len(l.steps) > 0, seen.Record.Phase != fleet.PhaseProvisioned, len(seen.Record.Holds) > 0,
		seen.State != fleet.Ready && seen.State != fleet.Unhealthy:
		return never
	case seen.Ailment() == "" && (seen.Want.Cluster == "" || seen.Place(seen.Want.Cluster) != nil):
		return readyNow
	case l != nil && l.entering && l.reachable() && b.req.Unattended == nil:
		return mayRecover // with nobody looking, a later plan tries again instead
	}
	return never
}

// await returns the step after which the node is ready, if there is one to wait for.
func (b *builder) await(name string) *Step {
	l := b.byName[name]
	if b.outlook(name) == mayRecover {
		l.checkHealth()
		l.ready = l.last()
	}
	if l == nil {
		return nil
	}
	return l.ready
}

func (b *builder) linkNeeds() {
	for _, l := range b.lanes {
		if !l.builds || len(l.steps) == 0 {
			continue
		}
		for _, name := range l.node.Needs {
			need, seen := b.inv.Node(name), b.snap.Node(name)
			if need.Bootstrap && (seen.Record.Hold(fleet.HoldTeardown) != nil || b.bootstrapNeedless(need)) {
				continue
			}
			switch other := b.byName[name]; {
			case other != nil && l.wave > 0 && other.wave > l.wave && other.seen.Ailment() == "":
				// It serves until its own wave.
			case b.outlook(name) != never:
				l.firstStepThatNeeds(name).after(b.await(name))
			case b.refused[name] != nil:
				l.refuse("it needs %s, which is refused", name)
			case b.byName[name] != nil:
				l.postpone("waits for %s, which is %s", name, seen.State)
			default:
				l.refuse("it needs %s, which is %s; bring that up first, or name both", name, seen.State)
			}
		}
	}
}

// firstStepThatNeeds is the step that waits until the named node is ready.
func (l *lane) firstStepThatNeeds(name string) *Step {
	if !l.inspectedEarly() || !l.b.leadTo(l.node.Cluster, []string{name}, map[string]bool{}) {
		return l.steps[0]
	}
	if i := slices.Index(l.steps, l.reached) + 1; i < len(l.steps) {
		return l.steps[i]
	}
	return nil
}

// heirs are the nodes that must be ready before a bootstrap node can go.
func heirs(inv *inventory.Inventory, boot *inventory.Node) []*inventory.Node {
	return slices.DeleteFunc(slices.Clone(inv.Nodes), func(n *inventory.Node) bool {
		sameCluster := boot.Cluster != nil && n.Cluster == boot.Cluster
		return n.Bootstrap || n.Absent || !sameCluster && !slices.Contains(n.Needs, boot.Name)
	})
}

// bootstrapNeedless reports whether a bootstrap node was never built, and its job is done all the same.
func (b *builder) bootstrapNeedless(n *inventory.Node) bool {
	if !n.Bootstrap || b.snap.Node(n.Name).Record.Phase != fleet.PhaseNew {
		return false
	}
	if n.Cluster != nil {
		record := b.snap.Cluster(n.Cluster.Name).Record
		return record != nil && record.ID != ""
	}
	all := heirs(b.inv, n)
	return len(all) > 0 && !slices.ContainsFunc(all, func(heir *inventory.Node) bool {
		return b.snap.Node(heir.Name).Record.Phase != fleet.PhaseProvisioned
	})
}

// retireBootstraps tears a bootstrap node down once the permanent ones are ready and in their pools (R5).
func (b *builder) retireBootstraps() {
	for _, l := range b.lanes {
		if b.req.Verb != Apply || !l.entering || !l.node.Bootstrap || len(l.steps) > 0 && !planned(l.ready) {
			continue
		}
		all := heirs(b.inv, l.node)
		var late []string
		for _, heir := range all {
			if o := b.outlook(heir.Name); o == never || o != readyAfterSteps && !b.inAllPools(heir) {
				late = append(late, heir.Name)
			}
		}
		if len(late) > 0 || len(all) == 0 {
			l.note("a bootstrap node; it stays until %s can take over", cmp.Or(fleet.Fold(late), "other nodes"))
			continue
		}
		first := len(l.steps)
		l.retires, l.leaving, l.out = true, fleet.HoldTeardown, nil
		if l.exit(); len(l.steps) > first {
			for _, heir := range all {
				l.steps[first].after(b.await(heir.Name))
			}
		}
	}
}
