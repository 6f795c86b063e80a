package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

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
		l.voter = l.add(ActStart, Safe, "start "+serviceName(c)+" on its own data", bind)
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
