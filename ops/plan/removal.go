package plan

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func holding(kind fleet.HoldKind) func(*nodePlan) goal {
	return func(np *nodePlan) goal { return removalGoal(np, kind) }
}

// removalGoal is the way out of service, as far as the hold says: the pools, the cluster, the teardown steps,
// the power.
func removalGoal(np *nodePlan, kind fleet.HoldKind) goal {
	gone := len(np.seen.Pools) == 0 && len(np.places()) == 0 && np.seen.Seen.Power != fleet.PowerOn
	if np.seen.Record.Phase == fleet.PhaseRetired && gone && !erasesLate(np) {
		return goal{plan: func(np *nodePlan) {
			if !planNewReason(np, np.seen.Record.Hold(kind)) {
				np.note("already retired")
			}
			noteNotErased(np)
		}}
	}
	return goal{plan: planRemoval, leaves: kind}
}

func planRemoval(np *nodePlan) {
	kind, risk := np.goal.leaves, Disruptive
	np.doing = fleet.Leaving
	if kind == fleet.HoldTeardown {
		risk = Destructive
	}
	before := len(np.steps)
	hold := np.seen.Record.Hold(kind)
	if hold == nil || !hold.Pending && breaksHold(np, kind) {
		np.add(ActHold, Disruptive, fmt.Sprintf("record the %s, so that apply leaves it alone", kind),
			Binding{Hold: kind, Cause: holdCause(np, kind)})
	} else if newReason := planNewReason(np, hold); !hold.Pending {
		if !newReason {
			np.note("already held (%s)", np.seen.Reason)
		}
		return
	}
	if np.seen.WrongHost {
		np.needIdentity() // pools and clusters know the node by that address too
	}
	planLeavePools(np)
	if kind == fleet.HoldDrain {
		planDrain(np, true)
	} else {
		planLeaveClusters(np)
	}
	switch {
	case kind == fleet.HoldLeave:
		planStopService(np)
	case kind == fleet.HoldTeardown && !planTeardown(np):
		for _, s := range np.find(ActHold) {
			s.Risk = Destructive // it stands for the steps that must wait
		}
		return
	}
	if len(np.steps) == before {
		np.add(ActSettle, risk, fmt.Sprintf("record the %s as done", kind), Binding{})
	}
	if !np.truncated { // a plan that stops short leaves the hold pending
		np.last().Binding.Settles = kind
	}
	// Whatever is left of a teardown is confirmed as one.
	destroys := slices.ContainsFunc(np.steps, func(s *Step) bool { return s.Risk == Destructive })
	if kind == fleet.HoldTeardown && len(np.steps) > before && np.b.req.Unattended == nil && !destroys {
		np.last().Risk = Destructive
	}
}

// planNewReason replaces the reason of a hold, which may be nil, and reports whether the request has another.
func planNewReason(np *nodePlan, hold *fleet.Hold) bool {
	if reason := np.b.req.Reason; hold == nil || reason == "" || reason == hold.Why {
		return false
	}
	bind := Binding{Hold: hold.Kind}
	if !hold.Pending {
		bind.Settles = hold.Kind
	}
	np.add(ActHold, Disruptive, "record the new reason for its "+string(hold.Kind), bind)
	return true
}

// breaksHold reports whether something that the hold rules out has come back.
func breaksHold(np *nodePlan, kind fleet.HoldKind) bool {
	return len(np.seen.Pools) > 0 || kind != fleet.HoldDrain && len(np.places()) > 0 ||
		kind == fleet.HoldTeardown && (np.seen.Seen.Power == fleet.PowerOn || erasesLate(np))
}

// planTeardown adds the teardown steps and the power-off, and reports whether they can be done now.
func planTeardown(np *nodePlan) bool {
	record, seen := np.seen.Record, np.seen.Seen
	var all, left []inventory.Step
	if workflowLeftTraces(np) {
		all = np.node.Workflow.Teardown
		left = stepsLeft(np, all, record.Teardown)
	} else {
		noteNotErased(np)
	}
	up := np.reachable() || np.loggedIn != nil
	if np.b.req.SkipSteps && !up {
		left = skipOwnSystem(np, all, left)
	}
	needsSSH := needsOwnSystem(all, left)
	if obstacle := teardownObstacle(np, up, needsSSH); obstacle != "" {
		// A dead node must be able to leave, so only what needs the node itself waits for it.
		alive := slices.ContainsFunc(np.seen.Places, func(p fleet.Place) bool { return p.Member.Healthy })
		if np.b.req.Verb == Teardown && np.firstOut == nil || alive {
			np.refuse("%s. If it is gone for good: rackhand forget %s", obstacle, np.name)
		}
		np.note("the rest of its teardown stays pending: %s. If it is gone for good: rackhand forget %s",
			obstacle, theseNodes)
		return false
	}
	resumed := np.b.req.Verb == Apply && (record.Hold(fleet.HoldTeardown) != nil || np.node.Absent)
	if p := seen.BMC.Problem; p != nil && resumed && np.firstOut == nil {
		np.note("the rest of its teardown stays pending: %s", p.Reason)
		return false
	}
	np.needBMC()
	if needsSSH && np.loggedIn == nil {
		planPowerAndLogin(np, false)
		np.needSSH()
	}
	planStopService(np)
	planWorkflow(&workflowPlan{nodePlan: np, all: all, teardown: true}, left)
	endsInMemory := seen.InInstaller || len(left) > 0 && netbootIndex(all, left[len(left)-1].Key) >= 0
	switch {
	case np.node.BMC == nil && up:
		np.needSSH()
		np.add(ActPowerSoft, Destructive, "shut down over SSH, and retire it", Binding{})
	case np.node.BMC != nil && endsInMemory:
		np.add(ActPowerOff, Destructive, "power off, and retire it"+np.unverified(), Binding{})
	case np.node.BMC != nil:
		np.add(ActPowerSoft, Destructive, "power off, and retire it"+np.unverified(), Binding{})
	}
	return true
}

// skipOwnSystem drops the steps before the first that boots the machine, which only its own system could run.
func skipOwnSystem(np *nodePlan, all, left []inventory.Step) []inventory.Step {
	for needsOwnSystem(all, left) {
		np.note("--skip-steps leaves out %q, since its system doesn't answer", fleet.Clean(left[0].Title))
		left = left[1:]
	}
	return left
}

// workflowLeftTraces reports whether the workflow has left something of its own on the node. An install that
// never wrote has not, and what is on the disk is then not rackhand's to wipe.
func workflowLeftTraces(np *nodePlan) bool {
	switch record := np.seen.Record; {
	case np.node.Workflow == nil:
		return false
	case record.Phase == fleet.PhaseProvisioned || np.goal.builds:
		return true
	case np.node.Workflow.Installs():
		return record.Disk != nil || record.HostKey != "" || record.Provision.MayErase
	default:
		return len(record.Provision.Steps) > 0
	}
}

// teardownObstacle says why a node that isn't up can't be torn down now.
func teardownObstacle(np *nodePlan, up, needsSSH bool) string {
	seen := np.seen.Seen
	switch {
	case up || seen.InInstaller && !needsSSH:
		return ""
	case seen.BMC.Problem != nil && !seen.BMC.Problem.Lasting:
		return seen.BMC.Problem.Reason
	case needsSSH && seen.Power != fleet.PowerOff && seen.SSH.Problem != nil && !seen.SSH.Problem.Lasting:
		return seen.SSH.Problem.Reason + ". To go on without the steps that need its system: rackhand teardown " +
			np.name + " --skip-steps"
	case np.node.BMC == nil && seen.SSH.Problem != nil && !needsSSH && mayBeOn(np):
		return "it has no BMC, and can't be shut down: " + seen.SSH.Problem.Reason
	}
	return ""
}

// mayBeOn reports whether a node with no BMC was brought up, and has not been shut down since.
func mayBeOn(np *nodePlan) bool {
	record := np.seen.Record
	shutDown := func(h fleet.Hold) bool { return h.ShutDown || h.Kind == fleet.HoldOff && !h.Pending }
	built := record.Phase == fleet.PhaseProvisioned || len(record.Provision.Steps) > 0
	return built && record.Phase != fleet.PhaseRetired && !slices.ContainsFunc(record.Holds, shutDown)
}

func planLeaveClusters(np *nodePlan) {
	planDrain(np, false)
	places := np.places()
	if np.goal.retires && np.memberStep != nil && np.seen.Place(np.node.Cluster.Name) == nil &&
		np.b.traits(np.node.Cluster.Name).FencesDead {
		planLeaveNewKubernetes(np)
		return
	}
	if np.goal.retires && np.memberStep != nil && len(places) == 0 {
		planLeave(np, np.node.Cluster.Name, "") // it is yet to get its ID
	}
	// A stacked etcd is left while the node still runs, and its Node is deleted last.
	slices.SortStableFunc(places, func(x, y fleet.Place) int {
		return falseFirst(np.b.traits(x.Cluster.Name).FencesDead, np.b.traits(y.Cluster.Name).FencesDead)
	})
	for _, p := range places {
		if np.b.ending[p.Cluster.Name] {
			np.markOut(np.add(ActEnd, Destructive, "end cluster "+p.Cluster.Name+", with all its other members",
				Binding{Subject: p.Cluster.Name, Clusters: []string{p.Cluster.Name}}))
		} else {
			guardUnseenEtcd(np, p)
			planFence(np, p)
			planLeave(np, p.Cluster.Name, "")
		}
	}
}

// planLeave removes the member of that ID or, with none, whichever the node is when the step runs.
func planLeave(np *nodePlan, name, memberID string) {
	summary := "leave cluster " + name
	if np.b.traits(name).HandsOver {
		summary += ", handing over leadership if it leads"
	}
	s := np.markOut(np.add(ActLeave, Disruptive, summary,
		Binding{Subject: name, MemberID: memberID, Clusters: []string{name}}))
	if m := np.member(np.b.snap.Cluster(name)); m == nil || !m.Worker {
		s.Exclusive = "cluster/" + name
	}
}

// planStopService stops the cluster's service on a node that has left or is about to, if it can be reached.
func planStopService(np *nodePlan) {
	if !np.reachable() && np.loggedIn == nil {
		return
	}
	planSetAside(np)
	var names []string
	for _, s := range np.find(ActLeave, ActEnd) {
		names = append(names, s.Binding.Subject)
	}
	if seat := np.seen.Record.Seat; len(names) == 0 && seat != nil && !seat.Stopped {
		names = append(names, seat.Cluster)
	}
	for _, name := range names {
		switch traits := np.b.traits(name); {
		case !traits.CanStop, np.hasStep(ActStop, name), stackedOn(np, name):
		case runsForeign(np, name) && np.goal.leaves == fleet.HoldTeardown:
			np.guard(GuardIdentity, "it runs a member of another cluster; stop that first")
		case runsForeign(np, name):
			np.note("it runs a member of another cluster, which is left running")
		default:
			np.needSSH()
			bind := Binding{Subject: name}
			if np.b.creators[name] == np.name {
				bind.Clusters = []string{name} // a creation that never got going ends here
			}
			np.add(ActStop, Disruptive, traits.StopSummary, bind)
		}
	}
}

// planOtherName plans for a name that is not the inventory's.
func (b *builder) planOtherName(name string) error {
	np := b.newNodePlan(name)
	if b.dropped(name) {
		return nil
	}
	if b.req.Verb == Forget && slices.ContainsFunc(b.snap.Orphans, func(r fleet.Record) bool {
		return r.Name == name
	}) {
		planForget(np)
		return nil
	}
	for _, n := range b.snap.Nodes {
		if b.req.Verb == Forget && slices.Contains(n.Record.FormerNames, name) {
			np.note("has no record, since %s took it over", n.Name)
			return nil
		}
	}
	for _, c := range b.snap.Clusters {
		for _, m := range c.Members {
			if b.req.Verb != Leave || m.ID != name && m.Name != name {
				continue
			}
			if m.Node != "" {
				np.refuse("that member of %s is the node %[2]s: rackhand leave %[2]s", c.Name, m.Node)
			}
			planLeave(np, c.Name, m.ID)
			np.last().Binding.Stranger = true
			guardUnknownMember(np, m)
		}
	}
	if len(np.steps) > 1 {
		np.refuse("several members have that name; give the member ID")
	}
	if len(np.steps) == 0 {
		_, err := b.inv.Select(inventory.Selector{Names: []string{name}}, nil)
		return err
	}
	return nil
}

// holdCause says why a node is torn down by another command than teardown.
func holdCause(np *nodePlan, kind fleet.HoldKind) string {
	switch {
	case np.b.req.Verb == Run:
		return "task " + np.b.req.Operand + " erases a disk"
	case kind != fleet.HoldTeardown || np.b.req.Verb == Teardown:
		return ""
	case np.node.Absent:
		return "absent in the inventory"
	}
	return "its work as a bootstrap node is done"
}
