package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// chooseEndings finds the clusters whose every member is being torn down.
func (b *builder) chooseEndings() {
	b.ending = map[string]bool{}
	for _, c := range b.snap.Clusters {
		voters, _ := c.Voters()
		all := voters > 0 && !slices.ContainsFunc(c.Members, func(m fleet.Member) bool {
			if np := b.byName[m.Node]; np != nil && np.goal.leaves == fleet.HoldTeardown {
				return false
			}
			n := b.snap.Node(m.Node)
			return n == nil || c.Record != nil || n.Record.Seat == nil || !n.Record.Seat.Left
		})
		// An absent key ends a cluster only if the file has no other node for it.
		implied := slices.ContainsFunc(b.inv.Nodes, func(n *inventory.Node) bool {
			np := b.byName[n.Name]
			return n.Cluster != nil && n.Cluster.Name == c.Name && !n.Absent &&
				(np == nil || np.goal.leaves != fleet.HoldTeardown) &&
				b.snap.Node(n.Name).Record.Phase != fleet.PhaseRetired
		})
		b.ending[c.Name] = all && (b.req.Verb == Teardown || !implied) || c.Record != nil && c.Record.Ending
	}
}

// planMembership makes the node a running voter of its cluster.
func planMembership(np *nodePlan) {
	planSetAside(np)
	planStackedRejoin(np)
	for _, p := range np.places() {
		switch {
		case np.goal.builds || p.Cluster.Name == np.seen.Want.Cluster ||
			np.b.isStacked(p.Cluster.Name, np.seen.Want.Cluster):
		case np.b.renamedTo(p.Cluster) != "":
			np.refuse("cluster %s is on record as %s; first: rackhand adopt -l cluster=%[1]s",
				np.b.renamedTo(p.Cluster), p.Cluster.Name)
			return
		case np.node.Cluster == nil:
			np.note(
				"a member of %s, though the inventory doesn't say so; left alone. To take it out: rackhand leave %s",
				p.Cluster.Name, theseNodes)
		default:
			np.refuse("it is still a member of %s; first: rackhand leave %s", p.Cluster.Name, np.name)
		}
	}
	if np.node.Cluster == nil {
		return
	}
	name := np.node.Cluster.Name
	c, place := np.b.snap.Cluster(name), np.seen.Place(name)
	bind := Binding{Subject: name, Clusters: []string{name}}
	switch {
	case c.Record == nil && c.Answered && !np.b.onlyJoins(name):
		np.refuse(
			"cluster %s is running, but this store has no record of it; first: rackhand adopt -l cluster=%[1]s", name)
	case np.b.ending[name]:
		np.refuse("cluster %s is being torn down; finish that first", name)
	case place == nil && !np.goal.builds && stackedOn(np, np.node.Cluster.Etcd) &&
		np.seen.Place(np.node.Cluster.Etcd) != nil && (joinIsRecorded(np) || !hasCreate(np)):
		np.refuse("it is missing from %s, but still a member of %s; first: rackhand leave %s",
			name, np.node.Cluster.Etcd, np.name)
	case np.b.creators[name] == np.name:
		np.needSSH()
		planCreation(np, bind)
	case place != nil && !place.Member.Learner && !np.goal.builds && joinIsRecorded(np):
		planStartMember(np, place)
		if then := np.seen.Record.Then; then.Unclosed() {
			planThen(np, then)
		}
	default:
		np.needSSH()
		refuseForeign(np, c)
		planJoin(np, place, bind)
	}
}

func planJoin(np *nodePlan, place *fleet.Place, bind Binding) {
	c := np.node.Cluster
	summary := "join cluster " + c.Name + " as a " + string(np.node.Member.Role)
	if np.b.traits(c.Name).HasLearners {
		summary = "join cluster " + c.Name + " as a learner, then as a voter"
		if np.seen.Record.Seat != nil && (place == nil || np.goal.builds) && !np.systemReplaced &&
			np.seen.OldData == "" {
			summary = "set its old data aside, and " + summary
		}
	} else if np.node.Member.Role == inventory.ControlPlane {
		summary += " node"
	}
	if stackedOn(np, c.Etcd) {
		bind.Clusters = append(bind.Clusters, c.Etcd)
	}
	useCreateConfig(np, &bind)
	np.memberStep = np.add(ActJoin, Safe, summary, bind)
	if !np.isWorker() {
		np.memberStep.Exclusive = "cluster/" + bind.Clusters[len(bind.Clusters)-1]
	}
}

// joinIsRecorded reports whether the record already shows the membership. If not, the join is yet to be closed.
func joinIsRecorded(np *nodePlan) bool {
	seat := np.seen.Record.Seat
	return seat == nil || seat.MemberID != ""
}

// planStartMember starts the node's member on its own data, if that is stopped or the machine has just booted.
func planStartMember(np *nodePlan, place *fleet.Place) {
	traits := cluster.TraitsOf(np.node.Cluster)
	justBooted := np.loggedIn != nil && (!place.Member.Healthy || np.goal.rolls)
	if traits.CanStart && (place.Member.Stopped || maybeStopped(np, place) || justBooted) {
		np.needSSH()
		np.memberStep = np.add(ActStart, Safe, "start "+traits.Service+" on its own data",
			Binding{Subject: place.Cluster.Name})
	}
}

// refuseForeign keeps a join off a node that runs or holds a member which isn't ours.
func refuseForeign(np *nodePlan, c *fleet.Cluster) {
	seen := np.seen.Seen
	switch {
	case runsForeign(np, c.Name) && (!np.goal.builds || np.seen.Record.Seat != nil):
		// On a node that never joined, the workflow may be what stops it.
		np.refuse("it runs a member of another cluster, and a running member is never reset; stop that first")
	case seen.Data && np.seen.Record.Seat == nil && np.seen.Place(c.Name) == nil && !np.goal.builds:
		np.refuse("%s", ForeignData(np.node))
	}
}

// runsForeign reports whether what answers at the node's endpoint is not that cluster.
func runsForeign(np *nodePlan, cluster string) bool {
	if np.seen.OldData == cluster {
		return false // it is ours from before a recovery, and is stopped first
	}
	if place := np.seen.Place(cluster); place != nil && place.Member.Foreign {
		return true
	}
	c, serves := np.b.snap.Cluster(cluster), np.seen.Seen.Serves
	return serves != "" && c != nil && c.Record != nil && c.Record.ID != "" && serves != c.Record.ID
}
