package plan

import "github.com/rackhand/rackhand/ops/fleet"

// The verbs of this file go to the BMC directly, with no drain.

func planPowerOn(np *nodePlan) {
	switch {
	case np.node.BMC == nil && np.node.Address == "":
		np.refuse("it has neither a BMC nor an address")
	case np.node.BMC == nil:
		np.add(ActPowerOn, Safe, "wait for someone to power it on (it has no BMC)", Binding{})
		planSetAside(np)
	case np.seen.Seen.Power == fleet.PowerOn && np.seen.Record.Hold(fleet.HoldOff) == nil:
		np.note("already on")
	default:
		np.needBMC()
		np.add(ActPowerOn, Safe, "power on", Binding{})
	}
}

func poweringDown(action Action) func(*nodePlan) goal {
	return only(func(np *nodePlan) { planPowerDown(np, action) })
}

var powerSummaries = map[Action]struct{ bmc, ssh string }{
	ActPowerOff: {"cut the power, and hold it off", "shut down over SSH, and hold it off"},
	ActPowerSoft: {"shut down, cutting the power if it doesn't, and hold it off",
		"shut down over SSH, and hold it off"},
	ActPowerCycle: {"cycle the power", "reboot over SSH"},
}

func planPowerDown(np *nodePlan, action Action) {
	summary := powerSummaries[action].bmc + np.unverified()
	if np.node.BMC != nil {
		np.needBMC()
	} else {
		summary = powerSummaries[action].ssh
		np.needSSH()
		if !np.reachable() {
			np.refuse("it has no BMC, and doesn't answer over SSH")
		}
	}
	var bind Binding
	if action != ActPowerCycle {
		bind.Hold, bind.Settles = fleet.HoldOff, fleet.HoldOff
	} else if np.seen.Record.Hold(fleet.HoldOff) != nil {
		np.refuse("it is held (%s); first: rackhand power on %s", np.seen.Reason, np.name)
	}
	guardUnknownVote(np)
	for _, p := range np.places() {
		if !np.hasStep(ActLeave, p.Cluster.Name) && !p.Member.Worker {
			bind.Clusters = append(bind.Clusters, p.Cluster.Name)
		}
	}
	s := np.add(action, Disruptive, summary, bind)
	if len(bind.Clusters) > 0 {
		s.Exclusive = "cluster/" + bind.Clusters[0]
	}
}

// finishPowerOff goes on with a power-off that stopped half-way.
func finishPowerOff(np *nodePlan) {
	switch {
	case np.node.BMC != nil || np.reachable():
		planPowerDown(np, ActPowerSoft)
	case np.seen.Record.Hold(fleet.HoldOff).ShutDown:
		np.add(ActSettle, Safe, "record that it has shut down", Binding{Settles: fleet.HoldOff})
	default:
		np.note("its shutdown stays pending: it has no BMC, and doesn't answer over SSH. To call it off: rackhand power on %s",
			theseNodes)
	}
}

// guardUnknownVote keeps a node on while it may be a voter that the cluster's last known list lacks.
func guardUnknownVote(np *nodePlan) {
	c := np.b.snap.Cluster(np.seen.Want.Cluster)
	if c == nil || c.Answered || np.b.req.Offline || np.isWorker() || np.seen.Place(c.Name) != nil ||
		np.seen.Seen.Power == fleet.PowerOff {
		return
	}
	seat := np.seen.Record.Seat
	joining := seat != nil && !seat.Left && pinned(c)
	refusesUs := c.Record == nil && c.Problem != nil && c.Problem.Lasting && np.b.traits(c.Name).HasOwnID
	if joining || refusesUs {
		np.guard(GuardQuorum, "it may be a voter of %s, which can't be asked: %s", c.Name, whyNoAnswer(c))
	}
}

func planBootDevice(np *nodePlan) {
	device, risk := np.b.req.Argument, Disruptive
	switch device {
	case "disk":
		risk = Safe
	case "pxe", "bios":
	default:
		np.refuse("%q is no boot device; choose pxe, disk or bios", device)
	}
	if requireBMC(np) {
		np.needBMC()
		np.add(ActBoot, risk, "boot from "+device+" next time", Binding{Subject: device})
	}
}

// planIdentify skips the identity guard: the light is how an operator sorts out which BMC is whose.
func planIdentify(np *nodePlan) {
	state := "on"
	if np.b.req.Argument == "off" {
		state = "off"
	}
	if p := np.seen.Seen.BMC.Problem; p != nil {
		np.refuse("%s", p.Reason)
	}
	if requireBMC(np) {
		np.add(ActIdentify, Safe, "turn the identify light "+state, Binding{Subject: state})
	}
}

func requireBMC(np *nodePlan) bool {
	switch {
	case np.node.BMC != nil:
		return true
	case np.b.req.Bulk():
		np.note("no BMC; left out")
	default:
		np.refuse("it has no BMC")
	}
	return false
}
