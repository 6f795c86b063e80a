package plan

import (
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// chooseFounders picks one node for each cluster that is yet to be founded.
func (b *builder) chooseFounders() {
	// A refused founder stays the founder, or each of the others would be refused for the same cause in turn.
	maps.DeleteFunc(b.founders, func(_, founder string) bool { return b.refused[founder] == nil })
	for _, c := range b.snap.Clusters {
		if c.Record != nil && c.Record.ID == "" {
			b.founders[c.Name] = c.Record.Founder
		}
	}
	for _, n := range b.inv.Nodes {
		if n.Bootstrap && n.Cluster != nil && b.unfounded(n.Cluster.Name) && b.snap.Node(n.Name).Record.Phase != fleet.PhaseRetired {
			b.founders[n.Cluster.Name] = n.Name
		}
	}
	for _, l := range b.lanes {
		if c := l.node.Cluster; l.entering && c != nil && b.founders[c.Name] == "" && b.unfounded(c.Name) && !b.needsPeer(l.node) && !l.works() {
			b.founders[c.Name] = l.name
		}
	}
}

func (b *builder) unfounded(name string) bool {
	c := b.snap.Cluster(name)
	return c.Record == nil && !c.Answered && !b.isKubernetes(name)
}

// needsPeer reports whether the node waits, through its needs, for another of its cluster.
func (b *builder) needsPeer(n *inventory.Node) bool {
	seen := map[string]bool{}
	var walk func(from *inventory.Node) bool
	walk = func(from *inventory.Node) bool {
		return slices.ContainsFunc(from.Needs, func(name string) bool {
			need := b.inv.Node(name)
			if seen[name] || b.snap.Node(name).Record.Phase == fleet.PhaseRetired {
				return false
			}
			seen[name] = true
			return need.Cluster == n.Cluster || walk(need)
		})
	}
	return walk(n)
}

// chooseEndings finds the clusters whose every member is being torn down (R7).
func (b *builder) chooseEndings() {
	b.ending = map[string]bool{}
	for _, c := range b.snap.Clusters {
		voters, _ := c.Voters()
		all := voters > 0 && !slices.ContainsFunc(c.Members, func(m fleet.Member) bool {
			if l := b.byName[m.Node]; l != nil && l.leaving == fleet.HoldTeardown {
				return false
			}
			n := b.snap.Node(m.Node)
			return n == nil || c.Record != nil || n.Record.Seat == nil || !n.Record.Seat.Left
		})
		// An absent key ends a cluster only if the file has no other node for it.
		implied := slices.ContainsFunc(b.inv.Nodes, func(n *inventory.Node) bool {
			l := b.byName[n.Name]
			return n.Cluster != nil && n.Cluster.Name == c.Name && !n.Absent && (l == nil || l.leaving != fleet.HoldTeardown) &&
				b.snap.Node(n.Name).Record.Phase != fleet.PhaseRetired
		})
		b.ending[c.Name] = all && (b.req.Verb == Teardown || !implied) || c.Record != nil && c.Record.Ending
	}
}

// takeSeat makes the node a running voter of its cluster.
func (l *lane) takeSeat() {
	for _, p := range l.places() {
		switch {
		case l.builds || p.Cluster.Name == l.seen.Want.Cluster || l.b.stacked(p.Cluster.Name, l.seen.Want.Cluster):
		case l.b.renamedTo(p.Cluster) != "":
			l.refuse("cluster %s is on record as %s; first: rackhand adopt -l cluster=%[1]s", l.b.renamedTo(p.Cluster), p.Cluster.Name)
			return
		case l.node.Cluster == nil:
			l.note("a member of %s, though the inventory doesn't say so; left alone. To take it out: rackhand leave %s", p.Cluster.Name, theseNodes)
		default:
			l.refuse("it is still a member of %s; first: rackhand leave %s", p.Cluster.Name, l.name)
		}
	}
	if l.node.Cluster == nil {
		return
	}
	name := l.node.Cluster.Name
	c, place := l.b.snap.Cluster(name), l.seen.Place(name)
	bind := Binding{Subject: name, Clusters: []string{name}}
	switch {
	case c.Record == nil && c.Answered && !l.b.isKubernetes(name):
		l.refuse("cluster %s is running, but this store has no record of it; first: rackhand adopt -l cluster=%[1]s", name)
	case l.b.ending[name]:
		l.refuse("cluster %s is being torn down; finish that first", name)
	case place == nil && !l.builds && l.stackedOn(l.node.Cluster.Etcd) && l.seen.Place(l.node.Cluster.Etcd) != nil:
		l.refuse("it is missing from %s, but still a member of %s; first: rackhand leave %s", name, l.node.Cluster.Etcd, l.name)
	case l.b.founders[name] == l.name:
		l.needSSH()
		l.voter = l.add(ActFound, Safe, "found cluster "+name, bind)
		l.voter.Exclusive = "cluster/" + name
	case place != nil && !place.Member.Learner && !l.builds && l.seated():
		l.restartMember(place, Binding{Subject: name})
	default:
		l.needSSH()
		l.refuseForeign(c)
		l.join(place, bind)
	}
}

func (l *lane) join(place *fleet.Place, bind Binding) {
	c := l.node.Cluster
	summary := "join cluster " + c.Name + " as a " + string(l.node.Member.Role)
	if c.Driver == "etcd" {
		summary = "join cluster " + c.Name + " as a learner, then as a voter"
		if l.seen.Record.Seat != nil && (place == nil || l.builds) && !l.replaced {
			summary = "set its old data aside, and " + summary
		}
	} else if l.node.Member.Role == inventory.ControlPlane {
		summary += " node"
	}
	if l.stackedOn(c.Etcd) {
		bind.Clusters = append(bind.Clusters, c.Etcd)
	}
	if l.voter = l.add(ActJoin, Safe, summary, bind); !l.works() {
		l.voter.Exclusive = "cluster/" + bind.Clusters[len(bind.Clusters)-1]
	}
}

// seated reports whether the record already shows the membership. If not, the join is yet to be closed.
func (l *lane) seated() bool {
	seat := l.seen.Record.Seat
	return seat == nil || seat.MemberID != ""
}

func (l *lane) restartMember(place *fleet.Place, bind Binding) {
	if m, c := place.Member, l.node.Cluster; (m.Stopped || l.maybeStopped(place) || l.reached != nil && (!m.Healthy || l.rolls)) && (c.Driver == "etcd" || c.Start != "") {
		l.needSSH()
		l.voter = l.add(ActStart, Safe, "start "+service(c)+" on its own data", bind)
	}
}

// refuseForeign keeps a join off a node that runs or holds a member which isn't ours (R7).
func (l *lane) refuseForeign(c *fleet.Cluster) {
	seen := l.seen.Seen
	switch {
	case l.runsForeign(c.Name) && (!l.builds || l.seen.Record.Seat != nil):
		// On a node that never joined, the workflow may be what stops it.
		l.refuse("it runs a member of another cluster, and a running member is never reset; stop that first")
	case seen.Data && l.seen.Record.Seat == nil && l.seen.Place(c.Name) == nil && !l.builds:
		l.refuse("%s", ForeignData(l.node))
	}
}

// runsForeign reports whether what answers at the node's endpoint is not that cluster.
func (l *lane) runsForeign(cluster string) bool {
	if place := l.seen.Place(cluster); place != nil && place.Member.Foreign {
		return true
	}
	c, serves := l.b.snap.Cluster(cluster), l.seen.Seen.Serves
	return serves != "" && c != nil && c.Record != nil && c.Record.ID != "" && serves != c.Record.ID
}

// ForeignData says that a node holds cluster data which this store knows nothing of.
func ForeignData(n *inventory.Node) string {
	if n.Cluster.Driver == "script" {
		return n.Name + " may be in a cluster that this store has no record of, since members fails there or lists some; if that cluster is wanted, " +
			"start it by hand and run rackhand adopt. On a node that is in none, members must succeed and print nothing"
	}
	return n.Name + " holds " + n.Cluster.Driver + " data in " + n.Cluster.DataDir + " that this store has no record of; " +
		"if its cluster is wanted, start that by hand and run rackhand adopt, and otherwise move the folder away"
}

// guardFounding lets a cluster be founded only once its first voters are seen to hold no data (R7).
func (b *builder) guardFounding(c *fleet.Cluster, founder *lane) {
	if c.Record != nil {
		return // this founding was checked when it began
	}
	if c.Problem != nil && c.Problem.Lasting {
		founder.refuse("%s", c.Problem.Reason)
	}
	var unreached []string
	for _, n := range b.inv.Nodes {
		if n.Cluster != founder.node.Cluster || b.req.Offline {
			continue
		}
		seen, l := b.snap.Node(n.Name), b.byName[n.Name]
		if seen.Seen.Data && (seen.Record.Seat == nil || !seen.Record.Seat.Left) {
			founder.refuse("cluster %s is not founded: %s", c.Name, ForeignData(n))
		}
		if !FirstVoter(b.inv, b.snap, n) || n == founder.node {
			continue
		}
		if l != nil && planned(l.reached) {
			founder.voter.after(l.reached)
		} else if !seen.Seen.SSH.OK {
			unreached = append(unreached, n.Name)
		}
	}
	if len(unreached) > 0 {
		founder.refuse("cluster %s is founded only once all its first voters have been reached; bring up %s with it, or use the key absent",
			c.Name, fleet.Fold(unreached))
	}
}

// FirstVoter reports whether the node must be reached before its cluster is founded.
func FirstVoter(inv *inventory.Inventory, snap *fleet.Snapshot, n *inventory.Node) bool {
	b := builder{inv: inv, snap: snap}
	return !n.Absent && snap.Node(n.Name).Record.Phase != fleet.PhaseRetired && !b.needsPeer(n) && n.Member.Role != inventory.Worker
}
