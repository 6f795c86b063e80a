package plan

import (
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// chooseCreators picks one node for each cluster that is yet to be created.
func (b *builder) chooseCreators() {
	// A refused creator stays the creator, or each of the others would be refused for the same cause in turn.
	maps.DeleteFunc(b.creators, func(_, creator string) bool { return b.refused[creator] == nil })
	for _, c := range b.snap.Clusters {
		if c.Record != nil && c.Record.ID == "" {
			b.creators[c.Name] = c.Record.Founder
		}
	}
	for _, n := range b.inv.Nodes {
		mayCreate := n.Bootstrap && n.Cluster != nil && b.yetToCreate(n.Cluster.Name) &&
			(n.Cluster.Create == nil || n.Member.Role != inventory.Worker)
		if mayCreate && b.snap.Node(n.Name).Record.Phase != fleet.PhaseRetired {
			b.creators[n.Cluster.Name] = n.Name
		}
	}
	for _, np := range b.nodes {
		c := np.node.Cluster
		needsCreator := c != nil && b.creators[c.Name] == "" && b.yetToCreate(c.Name)
		if needsCreator && np.goal.enters && !b.needsPeer(np.node) && !np.isWorker() {
			b.creators[c.Name] = np.name
		}
	}
}

func (fv *fleetView) yetToCreate(name string) bool {
	c := fv.snap.Cluster(name)
	return c.Record == nil && !c.Answered && !fv.onlyJoins(name)
}

// ForeignData says that a node holds cluster data which this store knows nothing of.
func ForeignData(n *inventory.Node) string {
	if cluster.TraitsOf(n.Cluster).KnownByName {
		return n.Name + " may be in a cluster that this store has no record of, since members fails there or lists some; if that cluster is wanted, " +
			"start it by hand and run rackhand adopt. On a node that is in none, members must succeed and print nothing"
	}
	return n.Name + " holds " + n.Cluster.Driver + " data in " + n.Cluster.DataDir +
		" that this store has no record of; " +
		"if its cluster is wanted, start that by hand and run rackhand adopt, and otherwise move the folder away"
}

// needsPeer reports whether the node waits, through its needs, for another of its cluster.
func (fv *fleetView) needsPeer(n *inventory.Node) bool {
	return fv.leadTo(n.Cluster, n.Needs, map[string]bool{})
}

// leadTo reports whether any of the named nodes is in the cluster, or waits for one that is.
func (fv *fleetView) leadTo(c *inventory.Cluster, names []string, visited map[string]bool) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if visited[name] || fv.snap.Node(name).Record.Phase == fleet.PhaseRetired {
			return false
		}
		visited[name] = true
		n := fv.inv.Node(name)
		return n.Cluster == c || fv.leadTo(c, n.Needs, visited)
	})
}

// FirstVoter reports whether the node is a voter that can be brought up before its cluster is created.
func FirstVoter(inv *inventory.Inventory, snap *fleet.Snapshot, n *inventory.Node) bool {
	fv := fleetView{inv: inv, snap: snap}
	return !n.Absent && snap.Node(n.Name).Record.Phase != fleet.PhaseRetired && !fv.needsPeer(n) &&
		n.Member.Role != inventory.Worker
}

// inspectedEarly reports whether the node is powered on and logged in to before the members that it needs are
// ready, because their cluster is created only once this node is known to hold no other.
func inspectedEarly(np *nodePlan) bool {
	c := np.node.Cluster
	if c == nil || np.b.creators[c.Name] == "" || np.b.creators[c.Name] == np.name || np.b.req.forces(GuardQuorum) {
		return false
	}
	return !np.reachable() && planned(np.loggedIn) && !np.systemReplaced && np.seen.Record.Phase != fleet.PhaseRetired
}

// guardCreation lets a cluster be created only once its other nodes are seen to hold no other.
// That goes for a second attempt too: much may have been done by hand since the first.
func (b *builder) guardCreation(c *fleet.Cluster, creator *nodePlan) {
	if b.req.Offline {
		return
	}
	if stackedOn(creator, c.Name) {
		guardStackedCreation(c, creator)
		return
	}
	if c.Problem != nil && c.Problem.Lasting && c.Record == nil {
		creator.refuse("%s", c.Problem.Reason)
	}
	if c.Answered && slices.ContainsFunc(c.Members, func(m fleet.Member) bool { return m.Node != creator.name }) {
		creator.refuse("cluster %s is running, and is not the one that this node began to create. To take it over: rackhand adopt -l cluster=%[1]s", c.Name)
		return
	}
	var unreached, unseen, skipped []string
	for _, n := range b.inv.Nodes {
		if n.Cluster != creator.node.Cluster || n == creator.node && c.Record != nil {
			continue
		}
		seen, np := b.snap.Node(n.Name), b.byName[n.Name]
		left := seen.Record.Seat != nil && seen.Record.Seat.Left
		if seen.Seen.Data && !left {
			creator.refuse("cluster %s is not created: %s", c.Name, ForeignData(n))
		}
		first, comesUp := FirstVoter(b.inv, b.snap, n), np != nil && planned(np.loggedIn)
		switch {
		case n == creator.node:
		case first && comesUp:
			awaitInspection(creator, np)
		case seen.Seen.SSH.OK:
			requireInspection(creator, n.Name)
		case first:
			unreached = append(unreached, n.Name)
		case left, seen.Record.Phase == fleet.PhaseRetired:
		case n.Member.Role == inventory.Worker:
			if np != nil && inspectedEarly(np) {
				creator.memberStep.behind(np.loggedIn) // a worker that doesn't come up holds no vote, and must not block the rest
			}
		case np != nil && inspectedEarly(np):
			awaitInspection(creator, np)
		case n.Absent || n.Workflow.Installs() || len(seen.Record.Holds) > 0 || n.BMC == nil && !comesUp:
			unseen = append(unseen, n.Name)
		case b.req.forces(GuardQuorum) || np != nil:
			skipped = append(skipped, n.Name)
		default:
			powerOnToInspect(creator, n.Name)
		}
	}
	if len(unreached) > 0 {
		creator.refuse("cluster %s is created only once all its first voters have been reached; bring up %s with it, or use the key absent",
			c.Name, fleet.Fold(unreached))
	}
	if len(skipped) > 0 {
		creator.guard(GuardQuorum,
			"cluster %s is created only once %s can be checked for an earlier one; bring that up first, or use the key absent",
			c.Name, fleet.Fold(skipped))
	}
	unseen = append(unseen, skipped...)
	if len(unseen) > 0 {
		creator.memberStep.Risk = Disruptive
		b.warn("%s can't be checked before cluster %s is created. If it has run there before, this creates a second one: "+
			"start the old one by hand instead, and adopt it", fleet.Fold(unseen), c.Name)
	}
}

// requireInspection has the step that creates the cluster make sure that the node holds no cluster.
func requireInspection(np *nodePlan, name string) {
	np.memberStep.Binding.Inspect = append(np.memberStep.Binding.Inspect, name)
}

func awaitInspection(np *nodePlan, other *nodePlan) {
	requireInspection(np, other.name)
	np.memberStep.after(other.loggedIn)
	if i := slices.Index(np.steps, np.memberStep); i > 0 && inspectedEarly(other) &&
		slices.Contains(other.node.Needs, np.name) {
		other.steps[0].after(np.steps[i-1]) // it may need the creator's services in order to boot
	}
}

// powerOnToInspect brings up a node that the request didn't choose, and does no more to it.
func powerOnToInspect(np *nodePlan, name string) {
	other := np.b.newNodePlan(name)
	if !np.b.dropped(name) {
		planPowerAndLogin(other, true)
		other.note("powered on only to check that it holds no earlier cluster %s", np.node.Cluster.Name)
	}
	if planned(other.loggedIn) {
		awaitInspection(np, other)
	} else {
		np.guard(GuardQuorum, "cluster %s is created only once %s can be checked for an earlier one",
			np.node.Cluster.Name, name)
	}
}
