package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A nodePlan is one node's steps, each after the one before. The node plans are made one by one,
// and then tied to each other at their landmarks.
type nodePlan struct {
	b    *builder
	name string
	node *inventory.Node // nil for an unknown member or an old record
	seen *fleet.Node
	goal goal

	steps []*Step
	notes []string
	// doing is the state that the node will show during the next step that is added.
	doing fleet.State
	// truncated says that a step was not allowed unattended, so that none follows it.
	truncated bool
	// stopsShort says why, if the steps before that one leave confirmed work unfinished.
	stopsShort string
	forced     []Guard

	// What the steps so far will have done to the machine, which then differs from what was observed.
	systemReplaced, poweredOff bool

	// The landmarks. Each may be nil.
	firstOut   *Step // the first step that takes it out of service
	loggedIn   *Step // after this, SSH answers
	memberStep *Step // it creates or joins its cluster, or starts its member
	ready      *Step // after this, it is healthy and in its pools

	// disturbs are the clusters in which it votes while configure or a task runs. mayStop says that those steps
	// may stop the machine.
	disturbs []string
	mayStop  bool
	// These say that its last step closes that pass.
	closesConfigure, closesTask, closesBIOS bool
	secretUses                              []secretUse
	// finishesCreation says that its steps include what is left of create.then.
	finishesCreation bool
	// stalled says that its configure steps wait, since a rollout has stopped at another node.
	stalled bool
	// undone says what the plan should do for it and can't, so that the run doesn't count as a success.
	undone string

	wave   int
	canary bool
	quorum []string // how its clusters stand while it is out
	offset int      // how many steps the node plans before it have, once they are being ordered
}

// add appends a step, at no less than its action's least risk.
// The result is never nil, though it may belong to no plan.
func (np *nodePlan) add(action Action, risk Risk, summary string, bind Binding) *Step {
	rule, known := actionRules[action]
	if !known {
		np.b.fail("the planner doesn't know the action %q", action)
	}
	if action == ActPowerOn || action == ActPowerCycle {
		planSetAsideFirst(np)
	}
	bind.Doing, bind.Stops, bind.Untracked = np.doing, rule.stops, rule.untracked
	bind.LogsInTo = rule.transport.loginFor(np, bind)
	s := &Step{
		ID: np.name + "/" + strconv.Itoa(len(np.steps)+1), Node: np.name, Action: action,
		Risk:    atLeast(risk, rule.leastRisk),
		Summary: summary, After: []string{}, Binding: bind,
	}
	if !np.truncated && !np.allowed(*s) {
		np.truncated, np.stopsShort = true, whyStopShort(np, *s)
	}
	if np.truncated {
		s.ID = ""
		return s
	}
	if last := np.last(); last != nil {
		s.After = append(s.After, last.ID)
	}
	np.steps = append(np.steps, s)
	return s
}

func (np *nodePlan) allowed(s Step) bool {
	u := np.b.req.Unattended
	if u == nil || u.Approved.allows(s) {
		return true
	}
	needsOperator := actionRules[s.Action].needsOperator || s.Binding.Then
	repair := u.Repairs && np.goal.repairs && s.Risk == Safe && !needsOperator
	if !repair && !np.goal.builds {
		np.note("needs an operator to %s", s.Summary)
	}
	return repair
}

// whyStopShort is for the first step that is not allowed unattended.
func whyStopShort(np *nodePlan, s Step) string {
	switch {
	case np.b.req.Unattended.Approved.contentDiffers(s):
		return "the file of a step has changed: " + s.Summary + ". To go on: rackhand apply " + np.name
	case np.goal.builds:
		return "its next step is not confirmed: " + s.Summary + ". To go on: rackhand apply " + np.name
	}
	return ""
}

// dropIdleWaits leaves a node alone if all that it may do unattended is to wait for a step that it may not do.
func (np *nodePlan) dropIdleWaits() {
	if !np.truncated || slices.ContainsFunc(np.steps, func(s *Step) bool { return !s.Action.Waits() }) {
		return
	}
	for _, s := range np.steps {
		s.ID = ""
	}
	np.steps = nil
}

func (np *nodePlan) last() *Step {
	if len(np.steps) == 0 {
		return nil
	}
	return np.steps[len(np.steps)-1]
}

func (np *nodePlan) find(actions ...Action) []*Step {
	var found []*Step
	for _, s := range np.steps {
		if slices.Contains(actions, s.Action) {
			found = append(found, s)
		}
	}
	return found
}

// planned reports whether a landmark is a step of the plan.
func planned(s *Step) bool { return s != nil && s.ID != "" }

func (s *Step) after(other *Step) {
	if planned(s) && planned(other) && s.Node != other.Node && !slices.Contains(s.After, other.ID) {
		s.After = append(s.After, other.ID)
	}
}

func (s *Step) behind(other *Step) {
	if planned(s) && planned(other) && s.Node != other.Node {
		s.Behind = append(s.Behind, other.ID)
	}
}

func (np *nodePlan) note(format string, args ...any) {
	np.notes = append(np.notes, fmt.Sprintf(format, args...))
}

func (np *nodePlan) refuse(format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if !slices.Contains(np.b.refused[np.name], reason) {
		np.b.refused[np.name] = append(np.b.refused[np.name], reason)
	}
}

// leaveUndone lets the node's other steps go on.
func (np *nodePlan) leaveUndone(why string) {
	if np.undone != why {
		np.undone = why
		np.note("%s", why)
	}
}

// postpone leaves the node out of the plan without stopping the others.
func (np *nodePlan) postpone(format string, args ...any) {
	np.b.postponed[np.name] = fmt.Sprintf(format, args...)
}

// guard refuses the node, unless the operator overrides that guard.
func (np *nodePlan) guard(g Guard, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if !np.b.req.forces(g) {
		np.refuse("%s (--force %s overrides this)", reason, g)
		return
	}
	np.note("--force %s overrides: %s", g, reason)
	if !slices.Contains(np.forced, g) {
		np.forced = append(np.forced, g)
	}
}

// markForced makes an override destructive: the steps that take something away or, lacking those, the first.
func (np *nodePlan) markForced() {
	if len(np.forced) == 0 || len(np.steps) == 0 {
		return
	}
	marked := false
	for _, s := range np.steps {
		if s.Risk != Safe && !s.onlyRecords() {
			s.Risk, marked = Destructive, true
		}
	}
	if !marked {
		np.steps[0].Risk = Destructive
	}
}

// noteOperatorsNote shows what somebody has said of a node that is about to be worked on.
func noteOperatorsNote(np *nodePlan) {
	if np.seen != nil && np.seen.Record.Note != nil && len(np.steps) > 0 {
		np.note("note: %s", np.seen.Record.Note)
	}
}

func checkLock(np *nodePlan) {
	if np.seen == nil || np.seen.Holder == nil || len(np.steps) == 0 {
		return
	}
	h := np.seen.Holder
	np.refuse("locked by %s (%s, pid %d) since %s; wait for that, or stop it", h.Who,
		h.Command, h.PID, h.Since.Format("2006-01-02 15:04:05"))
}

// forceDrain overrides a guard that shows only at run time: traffic that doesn't end in time.
func forceDrain(np *nodePlan) {
	if np.b.req.forces(GuardDrain) && np.firstOut != nil && len(np.find(ActPoolRemove, ActDrain)) > 0 {
		np.guard(GuardDrain, "traffic or work that has not ended within the drain time-out is cut off")
	}
}

// needBMC refuses the node unless its BMC took the login and is its own.
func (np *nodePlan) needBMC() {
	if p := np.seen.Seen.BMC.Problem; p != nil {
		np.refuse("%s", p.Reason)
	}
	np.needIdentity()
}

func (np *nodePlan) needIdentity() {
	if why := np.seen.WrongMachine; why != "" {
		np.guard(GuardIdentity, "%s; correct the inventory or, if the hardware was replaced: rackhand adopt %s",
			why, np.name)
	}
}

// needSSH refuses the node if SSH can't work even once it is up.
func (np *nodePlan) needSSH() {
	switch seen := np.seen.Seen; {
	case np.systemReplaced:
	case seen.SSH.Problem != nil && seen.SSH.Problem.Lasting:
		np.refuse("%s", seen.SSH.Problem.Reason)
	case seen.Login != nil:
		np.refuse("%s", seen.Login.Reason)
	}
	np.needIdentity()
}

// reachable reports whether SSH answers now. An offline plan takes it that built nodes do.
func (np *nodePlan) reachable() bool {
	if np.poweredOff {
		return false
	}
	if np.b.req.Offline {
		return np.seen.Record.Phase == fleet.PhaseProvisioned && np.seen.Record.Hold(fleet.HoldOff) == nil
	}
	return np.seen.Seen.SSH.OK
}

func (np *nodePlan) unverified() string {
	if np.node.BMC == nil || np.b.req.Offline || np.seen.Record.Verified {
		return ""
	}
	if agree, _ := np.seen.Seen.Identity.Compare(np.seen.Seen.Host.Identity); agree {
		return ""
	}
	return " (identity unverified)"
}

func (np *nodePlan) hasStep(action Action, subject string) bool {
	return slices.ContainsFunc(np.steps, func(s *Step) bool {
		return s.Action == action && s.Binding.Subject == subject
	})
}

func (np *nodePlan) stepOn(cluster string, actions ...Action) *Step {
	for _, s := range np.find(actions...) {
		if s.Binding.Subject == cluster || slices.Contains(s.Binding.Clusters, cluster) {
			return s
		}
	}
	return nil
}

func (np *nodePlan) markOut(s *Step) *Step {
	if np.firstOut == nil {
		np.firstOut = s
	}
	return s
}

// places lists the node's memberships, less those of a cluster that it has been stopped to end.
func (np *nodePlan) places() []fleet.Place {
	seat := np.seen.Record.Seat
	return slices.DeleteFunc(slices.Clone(np.seen.Places), func(p fleet.Place) bool {
		ending := p.Cluster.Record == nil || p.Cluster.Record.Ending
		return ending && seat != nil && seat.Left && seat.Cluster == p.Cluster.Name
	})
}

// isWorker reports whether the node is to be a member with no vote.
func (np *nodePlan) isWorker() bool { return np.node != nil && np.node.Member.Role == inventory.Worker }

func (np *nodePlan) member(c *fleet.Cluster) *fleet.Member {
	if np.seen == nil {
		var id string
		if last := np.last(); last != nil {
			id = last.Binding.MemberID
		}
		if i := slices.IndexFunc(c.Members, func(m fleet.Member) bool { return m.ID == id }); i >= 0 {
			return &c.Members[i]
		}
	} else if p := np.seen.Place(c.Name); p != nil {
		return p.Member
	}
	return nil
}

// voterID is the node's key in a vote count. A node that is yet to join goes by its name.
func (np *nodePlan) voterID(c *fleet.Cluster) string {
	if m := np.member(c); m != nil {
		return m.ID
	}
	return np.name
}
