package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// The verbs of this file change who owns a node, and nothing that runs on it.

func (l *lane) adopt() {
	seen, record := l.seen.Seen, l.seen.Record
	var bind Binding
	summary := "take it over as it is"
	unrecorded := false
	for _, p := range l.seen.Places {
		if p.Cluster.Answered {
			bind.Clusters = append(bind.Clusters, p.Cluster.Name)
			summary += ", as a member of " + p.Cluster.Name
			unrecorded = unrecorded || p.Cluster.Record == nil || record.Seat == nil || record.Seat.Cluster != p.Cluster.Name && !l.b.stacked(record.Seat.Cluster, p.Cluster.Name)
		}
	}
	running := seen.SSH.OK || len(bind.Clusters) > 0 || !l.seen.Want.SSH && seen.Power == fleet.PowerOn || l.b.req.Offline
	for _, old := range l.b.snap.Clusters {
		if l.b.renamedTo(old) != "" && l.seen.Place(old.Name) != nil {
			bind.Clusters, unrecorded = append(bind.Clusters, old.Name), true
		}
	}
	managed := record.Phase != fleet.PhaseNew && l.seen.State != fleet.Unmanaged
	switch {
	case managed && !unrecorded && l.seen.WrongMachine == "":
		l.note("already managed")
		return
	case managed && l.seen.WrongMachine != "":
		summary = "pin the machine that is there now, " + seen.Identity.String()
		if l.b.req.Bulk() {
			l.refuse("%s; to pin the new machine, name it: rackhand adopt %s", l.seen.WrongMachine, l.name)
		}
	case !running && l.b.req.Bulk():
		l.note("not running, so there is nothing to take over")
		return
	case !running && seen.SSH.Problem != nil:
		l.refuse("%s", seen.SSH.Problem.Reason)
	case !running:
		l.refuse("it is not running, so there is nothing to take over")
	}
	if p := seen.SSH.Problem; p != nil && p.Lasting {
		l.refuse("%s", p.Reason)
	}
	if agree, differ := seen.Identity.Compare(seen.Host.Identity); differ && !agree {
		l.guard(GuardIdentity, "its BMC is %s, but its host is %s; correct the inventory", seen.Identity, seen.Host.Identity)
	}
	if c := l.b.snap.Cluster(l.seen.Want.Cluster); c != nil && c.Record == nil && !c.Answered && seen.Data {
		l.note("holds data of cluster %s, which doesn't answer; start that by hand, and adopt again", c.Name)
	}
	l.add(ActAdopt, Safe, summary+l.unverified(), bind)
}

// renamedTo is the name under which a cluster that is only on record now answers, if any.
func (b *builder) renamedTo(old *fleet.Cluster) string {
	for _, c := range b.snap.Clusters {
		if b.inv.Clusters[old.Name] == nil && c.Answered && (c.ID == old.Record.ID || b.renamedScript(old, c)) {
			return c.Name
		}
	}
	return ""
}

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
	if l.seen != nil && len(l.places()) > 0 {
		l.note("still a member of its cluster, and so unmanaged afterwards")
	} else if l.seen != nil && !l.node.Absent {
		l.note("still in the inventory, so the next apply builds it as new")
	}
	l.add(ActForget, Safe, "drop its record; the machine is not touched", bind)
}

func (l *lane) seatedIn(cluster string) bool {
	var seat *fleet.Seat
	if l.seen != nil {
		seat = l.seen.Record.Seat
	} else if i := slices.IndexFunc(l.b.snap.Orphans, func(r fleet.Record) bool { return r.Name == l.name }); i >= 0 {
		seat = l.b.snap.Orphans[i].Seat
	}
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
		l.add(ActTrust, Disruptive, "REPLACE its pinned host key with "+offer.Fingerprint, Binding{Subject: offer.Key})
	default:
		l.add(ActTrust, Safe, "pin its host key, "+offer.Fingerprint, Binding{Subject: offer.Key})
	}
}
