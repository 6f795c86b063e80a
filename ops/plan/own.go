package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

func (l *lane) forget() {
	if l.seen != nil && !l.seen.Record.Exists() {
		l.note("has no record")
		return
	}
	// A cluster's record goes with that of its last member.
	var bind Binding
	for _, c := range l.b.snap.Clusters {
		if c.Record != nil && (c.Record.Founder == l.name && c.Record.ID == "" || l.seatedIn(c.Name) || l.seen != nil && l.seen.Place(c.Name) != nil) {
			bind.Clusters = append(bind.Clusters, c.Name)
		}
	}
	switch {
	case l.seen == nil:
	case slices.ContainsFunc(l.places(), func(p fleet.Place) bool { return p.Cluster.Answered }):
		l.note("still a member of its cluster, and so unmanaged afterwards")
	case len(l.places()) > 0:
		l.note("its cluster doesn't answer. Forgetting all its members forgets the cluster too, and the next apply then builds them as new")
	case !l.node.Absent:
		l.note("still in the inventory, so the next apply builds it as new")
	}
	l.add(ActForget, Safe, "drop its record; the machine is not touched", bind)
}

func (l *lane) seatedIn(cluster string) bool {
	seat := l.b.snap.Record(l.name).Seat
	return seat != nil && !seat.Left && seat.Cluster == cluster
}

func (l *lane) trust() {
	switch offer := l.seen.Seen.Offer; {
	case l.node.Address == "" && l.b.req.Bulk():
	case l.node.Address == "":
		l.refuse("it has no address")
	case offer.Key == "" && l.seen.Seen.SSH.Problem != nil:
		l.refuse("%s", l.seen.Seen.SSH.Problem.Reason)
	case offer.Key == "":
		l.refuse("its host key was not read")
	case offer.Known:
		l.note("its host key is already pinned")
	case offer.Changed:
		if l.seen.WrongHost {
			l.needIdentity()
		}
		l.add(ActTrust, Disruptive, "REPLACE its pinned host key with "+offer.Fingerprint, Binding{Subject: offer.Key})
	default:
		l.add(ActTrust, Safe, "pin its host key, "+offer.Fingerprint, Binding{Subject: offer.Key})
	}
}
