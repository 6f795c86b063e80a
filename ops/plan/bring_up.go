package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func provisionGoal(np *nodePlan) goal {
	if refuseAbsent(np) {
		return goal{}
	}
	return bringUpGoal(np, true)
}

func joinGoal(np *nodePlan) goal {
	if refuseAbsent(np) {
		return goal{}
	}
	record := np.seen.Record
	retired, partlyTornDown := record.Phase == fleet.PhaseRetired, len(record.Teardown.Steps) > 0
	if !retired && partlyTornDown && np.node.Workflow.Installs() {
		np.refuse("its teardown has begun, so it needs a new install, and join erases no disk: rackhand provision %s", np.name)
		return goal{}
	}
	if !retired && erasedByTask(np) && record.Phase == fleet.PhaseProvisioned {
		np.refuse("task %s has erased its disk, so it must be built again: rackhand provision %s", record.Task.Name, np.name)
		return goal{}
	}
	return bringUpGoal(np, retired || partlyTornDown)
}

// refuseAbsent reports whether the inventory wants the node gone.
func refuseAbsent(np *nodePlan) bool {
	switch {
	case !np.node.Absent:
	case np.b.req.Bulk():
		np.note("absent in the inventory; left alone")
	default:
		np.refuse("the inventory says it is absent; take that key out first")
	}
	return np.node.Absent
}

// bringUpGoal is the way into service: the workflow, the cluster, the health checks, and the pools last.
// With rebuild, the workflow runs from its first step.
func bringUpGoal(np *nodePlan, rebuild bool) goal {
	record := np.seen.Record
	if record.Phase == fleet.PhaseProvisioned && !rebuild {
		return recoveryGoal(np)
	}
	stillFaulty := record.Fault != nil && record.Fault.Visible && !np.seen.FaultPassed()
	if np.b.req.Unattended != nil && stillFaulty {
		return goal{builds: true}
	}
	fromStart := rebuild || record.Phase == fleet.PhaseNew
	inService := record.Phase == fleet.PhaseProvisioned || len(np.seen.Places) > 0
	return goal{enters: true, builds: true, rolls: fromStart && inService, plan: func(np *nodePlan) {
		planBuild(np, fromStart)
		planService(np)
	}}
}

// recoveryGoal brings a built node back into service, by way of the configure steps or the task that it owes.
func recoveryGoal(np *nodePlan) goal {
	p, allowed := owedPass(np)
	if !allowed {
		return goal{}
	}
	g := p.goal()
	g.enters, g.repairs = true, true
	g.resumes = g.resumes || np.closesTask || np.closesConfigure || np.closesBIOS
	g.plan = func(np *nodePlan) {
		if planRecovery(np) {
			planAwaitGivenUp(np)
			planPass(np, p)
			planService(np)
		}
	}
	return g
}

func planBuild(np *nodePlan, fromStart bool) {
	record := np.seen.Record
	np.doing = fleet.Provisioning
	var all []inventory.Step
	if np.node.Workflow != nil {
		all = np.node.Workflow.Provision
	}
	left := all
	erases := mayErase(np, fromStart)
	switch {
	case !fromStart:
		left = stepsLeft(np, all, record.Provision)
		planRelease(np)
	case record.Phase == fleet.PhaseNew || record.Phase == fleet.PhaseRetired:
		np.add(ActPrepare, Safe, "record the run and the machine's identity", Binding{MayErase: erases})
	default:
		np.add(ActPrepare, Disruptive, "record that its workflow starts over", Binding{MayErase: erases})
	}
	if fromStart || !np.reachable() && !np.seen.Seen.InInstaller {
		np.needBMC()
	}

	np.doing = fleet.Leaving
	planLeavePools(np)
	planLeaveClusters(np)
	np.doing = fleet.Provisioning
	if len(left) == 0 || needsOwnSystem(all, left) {
		planPowerAndLogin(np, true)
	}
	planStopService(np)
	planWithdrawWhileBuilding(np)
	if len(left) == len(all) && planBIOSBeforeBuild(np) && np.loggedIn != nil {
		np.loggedIn = np.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
	}
	planWorkflow(&workflowPlan{nodePlan: np, all: all, mayErase: erases}, left)
	if np.node.Workflow != nil && len(np.node.Workflow.Configure) > 0 {
		p := configurePass(np, fromStart || len(left) > 0)
		planWorkflow(&workflowPlan{nodePlan: np, all: p.all, configure: true, begins: p.begins}, p.left)
	}
	if len(np.steps) == 0 {
		np.add(ActSettle, Safe, "record it as provisioned", Binding{})
	}
	if !np.truncated {
		bind := &np.last().Binding
		bind.Completes, bind.ClosesConfigure, bind.ClosesBIOS = true, true, true
	}
}

func planRelease(np *nodePlan) {
	if len(np.seen.Record.Holds) > 0 {
		np.add(ActRelease, Safe, "lift its hold", Binding{})
	}
}

// planPowerAndLogin powers the node on unless it is, and waits for SSH if it did or if asked to.
func planPowerAndLogin(np *nodePlan, connect bool) {
	if strandedInMemory(np) {
		planEndRescue(np)
		connect = true
	} else if np.seen.Seen.Power != fleet.PowerOn && !np.reachable() || np.seen.Seen.Power == fleet.PowerOff || np.poweredOff {
		switch {
		case np.b.req.Via == "ssh" && np.seen.Seen.Power != fleet.PowerOff: // it is on its way back by itself
		case np.node.BMC != nil:
			np.needBMC()
			np.add(ActPowerOn, Safe, "power on", Binding{})
		case np.seen.Want.SSH:
			np.add(ActPowerOn, Safe, "wait for someone to power it on (it has no BMC)", Binding{})
		}
		connect = true
	}
	if connect && np.seen.Want.SSH {
		np.needSSH()
		np.loggedIn = np.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
	}
}

// planRecovery brings a provisioned node back up, and reports whether it will be.
func planRecovery(np *nodePlan) bool {
	seen := np.seen.Seen
	np.doing = fleet.Joining
	planRelease(np)
	noteOutdated(np)
	noteFirmware(np)

	silent := np.seen.Want.SSH && !np.reachable() && !np.b.req.Offline
	if seen.Power == fleet.PowerOff || np.seen.Membership == fleet.MemberMissing || memberStopped(np) {
		planWithdrawWhileDown(np)
	}
	if place := np.seen.Place(np.seen.Want.Cluster); place != nil && place.Member.Foreign {
		np.note("%s; a running member is never reset, so stop that by hand", place.Member.Reason)
		return false
	}
	// A node that is merely silent is waited for only if somebody asked for it, or work on it is unfinished.
	wanted := np.b.req.Verb != Apply || hasUnfinishedRun(np) || np.goal.resumes || !np.b.req.Bulk() && np.node.BMC == nil
	outOfReach := seen.Power != fleet.PowerOff && (silent || np.seen.State == fleet.Error && !seen.SSH.OK)
	if outOfReach && (!wanted || np.b.req.Unattended != nil) {
		noteState(np)
		return false
	}
	if p := np.goal.pass; p == nil || !biosComesFirst(np, p) && (len(p.left) == 0 || needsOwnSystem(p.all, p.left)) {
		planPowerAndLogin(np, silent)
	}
	return true
}

// noteState says what is wrong with a node that is left alone. A watch tells of an unhealthy one by itself.
func noteState(np *nodePlan) {
	if np.seen.State != fleet.Unhealthy || np.b.req.Unattended == nil {
		np.note("%s: %s", np.seen.State, np.seen.Reason)
	}
}

// noteOutdated points out edits to provision steps, which apply doesn't run again.
func noteOutdated(np *nodePlan) {
	if np.seen.Outdated {
		np.note("outdated: its workflow has changed since it was built (%s). To run it again: rackhand provision %s",
			np.seen.OutdatedText(), theseNodes)
	}
	for _, s := range np.seen.Record.Provision.Steps {
		if fileChanged(np, s) && slices.Contains(np.seen.Want.Steps, s.Key) {
			np.note("the file or a variable of its step %q has changed, but provision steps run only once. "+
				"To have apply roll such changes out, move the step to configure", s.Title)
		}
	}
}

// fileChanged reports whether the step would now use another file or other variables than it did.
func fileChanged(np *nodePlan, s fleet.StepRun) bool {
	now := np.seen.Seen.Sums[s.Key]
	return s.Sum != "" && now != "" && now != s.Sum && !s.Skipped
}

// hasUnfinishedRun reports whether the record shows a run that did not end well.
func hasUnfinishedRun(np *nodePlan) bool {
	record := np.seen.Record
	return record.Work != nil && np.seen.Holder == nil || record.Fault != nil && record.Fault.Lasting
}

func memberStopped(np *nodePlan) bool {
	place := np.seen.Place(np.seen.Want.Cluster)
	return place != nil && (place.Member.Stopped || place.Member.Foreign)
}

// planService takes a node that is up through its cluster and its health checks into its pools.
func planService(np *nodePlan) {
	if np.goal.pass == nil {
		np.doing = fleet.Joining
	}
	planMembership(np)
	if !np.goal.builds && staysOut(np) {
		planHealthCheck(np)
		return
	}
	pools := slices.DeleteFunc(poolsToEnter(np), func(p *inventory.Pool) bool { return entersEarly(np, p.Name) })
	ailing := len(np.steps) == 0 && np.seen.Ailment() != ""
	if ailing && np.b.req.Unattended != nil {
		return
	}
	unfinished := hasUnfinishedRun(np) || np.goal.resumes || np.finishesCreation
	if len(np.steps) > 0 || len(pools) > 0 || unfinished || drainedIn(np) != "" {
		planHealthCheck(np)
		planUndrain(np)
	} else if np.seen.State != fleet.Ready && np.seen.Reason != "" {
		noteState(np)
	}
	for _, pool := range pools {
		np.add(ActPoolAdd, Safe, "enter pool "+pool.Name, Binding{Subject: pool.Name})
	}
	if !np.goal.builds {
		planLeaveUnlistedPools(np)
	}
	if !np.truncated {
		np.ready = np.last()
	}
}

func planHealthCheck(np *nodePlan) {
	if np.seen.Want.SSH {
		np.needSSH()
	} else if len(np.steps) > 0 {
		return
	}
	bind := Binding{ClosesThen: np.finishesCreation}
	for _, p := range np.seen.Places {
		if (np.b.req.Verb == Reboot || np.goal.pass != nil) && p.Cluster.Name != np.seen.Want.Cluster && p.Member.Healthy {
			bind.AlsoMemberOf = append(bind.AlsoMemberOf, p.Cluster.Name)
		}
	}
	np.add(ActHealth, Safe, "wait until it is healthy", bind)
}
