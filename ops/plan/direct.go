package plan

import "github.com/rackhand/rackhand/ops/fleet"

// The verbs of this file go to the BMC directly, with no drain.

func (l *lane) power() {
	switch l.b.req.Verb {
	case PowerOn:
		l.powerUp()
	case PowerOff:
		l.powerDown(ActPowerOff)
	case PowerSoft:
		l.powerDown(ActPowerSoft)
	case PowerCycle:
		l.powerDown(ActPowerCycle)
	default:
		l.refuse("%q is no command", l.b.req.Verb)
	}
}

func (l *lane) powerUp() {
	switch {
	case l.node.BMC == nil && l.node.Address == "":
		l.refuse("it has neither a BMC nor an address")
	case l.node.BMC == nil:
		l.add(ActPowerOn, Safe, "ask for a hand to power it on (it has no BMC)", Binding{})
	case l.seen.Seen.Power == fleet.PowerOn && l.seen.Record.Hold(fleet.HoldOff) == nil:
		l.note("already on")
	default:
		l.needBMC()
		l.add(ActPowerOn, Safe, "power on", Binding{})
	}
}

var powerSummaries = map[Action]struct{ bmc, ssh string }{
	ActPowerOff:   {"cut the power, and hold it off", "shut down over SSH, and hold it off"},
	ActPowerSoft:  {"shut down, cutting the power if it doesn't, and hold it off", "shut down over SSH, and hold it off"},
	ActPowerCycle: {"cycle the power", "reboot over SSH"},
}

func (l *lane) powerDown(action Action) {
	summary := powerSummaries[action].bmc + l.unverified()
	if l.node.BMC != nil {
		l.needBMC()
	} else {
		summary = powerSummaries[action].ssh
		if l.needSSH(); !l.reachable() {
			l.refuse("it has no BMC, and doesn't answer over SSH")
		}
	}
	var bind Binding
	if action != ActPowerCycle {
		bind.Hold, bind.Settles = fleet.HoldOff, fleet.HoldOff
	} else if l.seen.Record.Hold(fleet.HoldOff) != nil {
		l.refuse("it is held (%s); first: rackhand power on %s", l.seen.Reason, l.name)
	}
	l.guardUnknownVote()
	for _, p := range l.places() {
		if !l.hasStep(ActLeave, p.Cluster.Name) && !p.Member.Worker {
			bind.Clusters = append(bind.Clusters, p.Cluster.Name)
		}
	}
	s := l.add(action, Disruptive, summary, bind)
	if len(bind.Clusters) > 0 {
		s.Exclusive = "cluster/" + bind.Clusters[0]
	}
}

// finishPowerOff goes on with a power-off that stopped half-way.
func (l *lane) finishPowerOff() {
	switch {
	case l.node.BMC != nil || l.reachable():
		l.powerDown(ActPowerSoft)
	case l.seen.Record.Hold(fleet.HoldOff).ShutDown:
		l.add(ActSettle, Safe, "record that it has shut down", Binding{Settles: fleet.HoldOff})
	default:
		l.note("its shutdown stays pending: it has no BMC, and doesn't answer over SSH. To call it off: rackhand power on %s", theseNodes)
	}
}

// guardUnknownVote keeps a node on while it may be a voter that the cluster's last known list lacks.
func (l *lane) guardUnknownVote() {
	c := l.b.snap.Cluster(l.seen.Want.Cluster)
	if c == nil || c.Answered || l.b.req.Offline || l.works() || l.seen.Place(c.Name) != nil || l.seen.Seen.Power == fleet.PowerOff {
		return
	}
	seat := l.seen.Record.Seat
	joining := seat != nil && !seat.Left && pinned(c)
	refusesUs := c.Record == nil && c.Problem != nil && c.Problem.Lasting && l.b.driver(c.Name) == "etcd"
	if joining || refusesUs {
		l.guard(GuardQuorum, "it may be a voter of %s, which can't be asked: %s", c.Name, whySilent(c))
	}
}

func (l *lane) boot() {
	device, risk := l.b.req.Argument, Disruptive
	switch device {
	case "disk":
		risk = Safe
	case "pxe", "bios":
	default:
		l.refuse("%q is no boot device; choose pxe, disk or bios", device)
	}
	if l.onlyByBMC() {
		l.needBMC()
		l.add(ActBoot, risk, "boot from "+device+" next time", Binding{Subject: device})
	}
}

// identify skips the identity guard: the light is how an operator sorts out which BMC is whose.
func (l *lane) identify() {
	state := "on"
	if l.b.req.Argument == "off" {
		state = "off"
	}
	if p := l.seen.Seen.BMC.Problem; p != nil {
		l.refuse("%s", p.Reason)
	}
	if l.onlyByBMC() {
		l.add(ActIdentify, Safe, "turn the identify light "+state, Binding{Subject: state})
	}
}

func (l *lane) onlyByBMC() bool {
	switch {
	case l.node.BMC != nil:
		return true
	case l.b.req.Bulk():
		l.note("no BMC; left out")
	default:
		l.refuse("it has no BMC")
	}
	return false
}
