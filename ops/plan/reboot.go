package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// reboot takes the node out of service, restarts it, and brings it back. One that is held stays out.
func (l *lane) reboot() {
	if why := l.noReboot(); why != "" {
		if l.b.req.Bulk() {
			l.note("%s; left out", why)
		} else {
			l.refuse("%s", fillNames(why, l.name))
		}
		return
	}
	l.rolls, l.doing = true, fleet.Leaving
	l.leavePools()
	l.drain(false)
	l.restart()

	l.doing = fleet.Joining
	if !l.seen.Want.SSH {
		l.note("rackhand doesn't log in to it, so its wave ends once the power is on")
	} else if l.seen.Record.Phase == fleet.PhaseProvisioned {
		l.reached = l.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
	}
	l.afterRestart()
}

// resumeHeld finishes the restart of a held node, whose hold only join or provision lifts (R9).
func (l *lane) resumeHeld() {
	l.doing = fleet.Joining
	l.bringUp(true)
	l.afterRestart()
}

func (l *lane) afterRestart() {
	record := l.seen.Record
	if place := l.seen.Place(l.seen.Want.Cluster); place != nil {
		l.restartMember(place, Binding{Subject: place.Cluster.Name})
	}
	if record.Hold(fleet.HoldLeave) == nil {
		l.checkHealth()
	}
	if len(record.Holds) == 0 {
		l.undrain()
		l.reenterPools()
	}
	l.ready = l.last()
}

// reenterPools puts the node back where this run took it from, and where an earlier one that stopped did.
func (l *lane) reenterPools() {
	var names []string
	for _, s := range l.find(ActPoolRemove) {
		names = append(names, s.Binding.Subject)
	}
	for _, pool := range l.poolsToEnter() {
		if !slices.Contains(names, pool.Name) {
			names = append(names, pool.Name)
		}
	}
	for _, name := range names {
		l.add(ActPoolAdd, Safe, "enter pool "+name, Binding{Subject: name})
	}
}

func (l *lane) noReboot() string {
	switch record := l.seen.Record; {
	case record.Phase == fleet.PhaseRetired || record.Hold(fleet.HoldTeardown) != nil:
		return "it is retired"
	case l.seen.Seen.Power == fleet.PowerOff || record.Hold(fleet.HoldOff) != nil:
		return "it is off (rackhand power on " + theseNodes + " starts it)"
	case record.Phase != fleet.PhaseProvisioned && (l.node.Workflow != nil || l.node.Cluster != nil):
		return "it is not built yet (rackhand power cycle " + theseNodes + " restarts it all the same)"
	case l.node.BMC == nil && l.node.Address == "":
		return "it has neither a BMC nor an address"
	case l.seen.Membership == fleet.MemberMissing || l.seen.Membership == fleet.MemberLearner:
		return "it is not a full member of its cluster (rackhand apply " + theseNodes + " mends that)"
	}
	return ""
}

func (l *lane) restart() {
	summary := "reboot over SSH"
	if l.node.BMC != nil {
		l.needBMC()
		summary = "shut down, cutting the power if it doesn't, and power on" + l.unverified()
	} else if !l.reachable() {
		l.refuse("it has no BMC, and doesn't answer over SSH")
	}
	if l.seen.Want.SSH {
		l.needSSH()
	}
	l.guardUnknownVote()
	var bind Binding
	for _, p := range l.places() {
		if p.Member.Votes() {
			bind.Clusters = append(bind.Clusters, p.Cluster.Name)
		}
	}
	if s := l.markOut(l.add(ActRestart, Disruptive, summary, bind)); len(bind.Clusters) > 0 {
		s.Exclusive = "cluster/" + bind.Clusters[0]
	}
}

// linkRestarts has the voters that are down come back before a healthy one goes (R7).
func (b *builder) linkRestarts(c *fleet.Cluster, t *tally, ch changes) {
	up := func(l *lane) bool { return l.member(c).Healthy || b.req.Offline }
	restarts := slices.Clone(ch.restarts)
	slices.SortStableFunc(restarts, func(x, y *lane) int { return order(up(x), up(y)) })
	first := slices.Concat(ch.starts, ch.joins)
	for _, l := range restarts {
		if up(l) {
			for _, other := range first {
				l.out.after(other.ready)
			}
		} else {
			first = append(first, l)
		}
		id := l.voterID(c)
		if err := t.takeOut(id, false); err != nil {
			l.guard(GuardQuorum, "%v", err)
		}
		l.noteQuorum(c, t)
		t.bringIn(l, id)
	}
}

// order sorts false before true.
func order(x, y bool) int {
	switch {
	case x == y:
		return 0
	case y:
		return -1
	}
	return 1
}
