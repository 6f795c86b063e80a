package plan

import (
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// comeIn is the way into service: workflow, cluster, health, and the pools last (R5).
// With restart, the workflow runs from its beginning.
func (l *lane) comeIn(restart bool) goal {
	record := l.seen.Record
	l.builds = restart || record.Phase != fleet.PhaseProvisioned
	if f := record.Fault; l.b.req.Unattended != nil && l.builds && f != nil && f.Visible && !l.seen.FaultPassed() {
		return nil
	}
	l.entering, l.mends = true, !l.builds
	return func() {
		var up bool
		if l.builds {
			l.build(restart || record.Phase == fleet.PhaseNew)
			up = true
		} else {
			up = l.revive()
		}
		if up {
			l.serve()
		}
	}
}

func (l *lane) build(prepare bool) {
	record := l.seen.Record
	l.doing = fleet.Provisioning
	var all []inventory.Step
	if l.node.Workflow != nil {
		all = l.node.Workflow.Provision
	}
	left := all
	l.erases = l.mayErase(prepare)
	switch {
	case !prepare:
		left = l.stepsLeft(all, record.Provision)
		l.release()
	case record.Phase == fleet.PhaseNew || record.Phase == fleet.PhaseRetired:
		l.add(ActPrepare, Safe, "record the run and the machine's identity", Binding{MayErase: l.erases})
	default:
		l.add(ActPrepare, Disruptive, "record that its workflow starts over", Binding{MayErase: l.erases})
	}
	if prepare || !l.reachable() && !l.seen.Seen.InInstaller {
		l.needBMC()
	}

	l.doing = fleet.Leaving
	l.rolls = prepare && (record.Phase == fleet.PhaseProvisioned || len(l.seen.Places) > 0)
	l.leavePools()
	l.leaveClusters()
	l.doing = fleet.Provisioning
	if len(left) == 0 || needsOwnSystem(all, left) {
		l.bringUp(true)
	}
	l.stopService()
	l.leavePresetPools()
	l.workflow(all, left, false)
	if len(l.steps) == 0 {
		l.add(ActSettle, Safe, "record it as provisioned", Binding{})
	}
	if !l.cut {
		l.last().Binding.Completes = true
	}
}

func (l *lane) release() {
	if len(l.seen.Record.Holds) > 0 {
		l.add(ActRelease, Safe, "lift its hold", Binding{})
	}
}

// bringUp powers the node on unless it is, and waits for SSH if it did or if asked to.
func (l *lane) bringUp(connect bool) {
	if l.seen.Seen.Power != fleet.PowerOn && !l.reachable() || l.seen.Seen.Power == fleet.PowerOff || l.fenced {
		switch {
		case l.node.BMC != nil:
			l.needBMC()
			l.add(ActPowerOn, Safe, "power on", Binding{})
		case l.seen.Want.SSH:
			l.add(ActPowerOn, Safe, "ask for a hand to power it on (it has no BMC)", Binding{})
		}
		connect = true
	}
	if connect && l.seen.Want.SSH {
		l.needSSH()
		l.reached = l.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
	}
}

// revive brings a provisioned node back up, and reports whether it will be.
func (l *lane) revive() bool {
	seen := l.seen.Seen
	l.doing = fleet.Joining
	l.release()
	if l.seen.Outdated {
		l.note("outdated: its workflow has changed since it was built. To run it again: rackhand provision %s", theseNodes)
	}
	silent := l.seen.Want.SSH && !l.reachable() && !l.b.req.Offline
	if seen.Power == fleet.PowerOff || l.seen.Membership == fleet.MemberMissing || l.memberStopped() {
		l.sparePools()
	}
	if place := l.seen.Place(l.seen.Want.Cluster); place != nil && place.Member.Foreign {
		l.note("%s; a running member is never reset, so stop that by hand", place.Member.Reason)
		return false
	}
	// A node that is merely silent is waited for only if somebody asked for it, or work on it is unfinished.
	wanted := l.b.req.Verb != Apply || l.unfinished() || !l.b.req.Bulk() && l.node.BMC == nil
	if seen.Power != fleet.PowerOff && (silent || l.seen.State == fleet.Error && !seen.SSH.OK) && (!wanted || l.b.req.Unattended != nil) {
		l.note("%s: %s", l.seen.State, l.seen.Reason)
		return false
	}
	l.bringUp(silent)
	return true
}

// unfinished reports whether the record shows a run that did not end well.
func (l *lane) unfinished() bool {
	record := l.seen.Record
	return record.Work != nil && l.seen.Holder == nil || record.Fault != nil && record.Fault.Lasting
}

func (l *lane) memberStopped() bool {
	place := l.seen.Place(l.seen.Want.Cluster)
	return place != nil && (place.Member.Stopped || place.Member.Foreign)
}

// serve takes a node that is up through its cluster and its health checks into its pools.
func (l *lane) serve() {
	l.doing = fleet.Joining
	l.takeSeat()
	pools := l.poolsToEnter()
	ailing := len(l.steps) == 0 && l.seen.Ailment() != ""
	if ailing && l.b.req.Unattended != nil {
		return
	}
	if len(l.steps) > 0 || len(pools) > 0 || l.unfinished() || l.resumes || l.drained() != "" {
		l.checkHealth()
		l.undrain()
	} else if l.seen.State != fleet.Ready && l.seen.Reason != "" {
		l.note("%s: %s", l.seen.State, l.seen.Reason)
	}
	for _, pool := range pools {
		l.add(ActPoolAdd, Safe, "enter pool "+pool.Name, Binding{Subject: pool.Name})
	}
	if !l.builds {
		l.leaveUnlistedPools()
	}
	if !l.cut {
		l.ready = l.last()
	}
}

func (l *lane) checkHealth() {
	if l.seen.Want.SSH {
		l.needSSH()
	} else if len(l.steps) > 0 {
		return
	}
	l.add(ActHealth, Safe, "wait until it is healthy", Binding{})
}
