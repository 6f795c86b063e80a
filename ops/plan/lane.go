package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A lane is one node's steps, each after the one before. Lanes are drawn up one by one, and then
// tied to each other at the landmarks below.
type lane struct {
	b    *builder
	name string
	node *inventory.Node // nil for a stranger or an old record
	seen *fleet.Node

	steps  []*Step
	offset int // how many steps the lanes before it have, once they are being ordered
	notes  []string
	doing  fleet.State
	// cut says that a step was not allowed unattended, so that none follows.
	cut    bool
	forced []Guard

	entering bool           // it is on its way into service
	builds   bool           // through its workflow
	erases   bool           // it may write a disk that isn't blank
	replaced bool           // the system that answers now will be gone by this point
	mends    bool           // its safe steps only undo drift
	leaving  fleet.HoldKind // it is on its way out for good
	retires  bool           // as a bootstrap node whose work is done

	fenced  bool // it is powered off by this point
	rolls   bool // it is out of service only for a while
	resumes bool // it is what a rolling run stopped at
	wave    int
	quorum  []string // how its clusters stand while it is out

	out     *Step // the first step that takes it out of service
	reached *Step // SSH answers
	voter   *Step // it founds, joins or starts
	ready   *Step // it is healthy and in its pools
}

// add appends a step. The result is never nil, though it may belong to no plan.
func (l *lane) add(action Action, risk Risk, summary string, bind Binding) *Step {
	bind.Doing = l.doing
	s := &Step{
		ID: l.name + "/" + strconv.Itoa(len(l.steps)+1), Node: l.name, Action: action, Risk: risk,
		Summary: summary, After: []string{}, Binding: bind,
	}
	if l.cut = l.cut || !l.allowed(*s); l.cut {
		s.ID = ""
		return s
	}
	if last := l.last(); last != nil {
		s.After = append(s.After, last.ID)
	}
	l.steps = append(l.steps, s)
	return s
}

func (l *lane) allowed(s Step) bool {
	u := l.b.req.Unattended
	if u == nil || u.Approved.allows(s) {
		return true
	}
	repair := u.Repairs && l.mends && s.Risk == Safe && s.Action != ActPowerOn && s.Action != ActFound
	if !repair && !l.cut && !l.builds {
		l.note("needs an operator to %s", s.Summary)
	}
	return repair
}

// dropIdleWaits leaves a node alone if all that it may do unattended is to wait for a step that it may not do.
func (l *lane) dropIdleWaits() {
	if !l.cut || slices.ContainsFunc(l.steps, func(s *Step) bool { return !s.Action.Waits() }) {
		return
	}
	for _, s := range l.steps {
		s.ID = ""
	}
	l.steps = nil
}

func (l *lane) last() *Step {
	if len(l.steps) == 0 {
		return nil
	}
	return l.steps[len(l.steps)-1]
}

func (l *lane) find(actions ...Action) []*Step {
	var found []*Step
	for _, s := range l.steps {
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

func (l *lane) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (l *lane) refuse(format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if !slices.Contains(l.b.refused[l.name], reason) {
		l.b.refused[l.name] = append(l.b.refused[l.name], reason)
	}
}

// postpone leaves the node out of the plan without stopping the others (R2).
func (l *lane) postpone(format string, args ...any) {
	l.b.postponed[l.name] = fmt.Sprintf(format, args...)
}

// guard refuses the node, unless the operator overrides that guard.
func (l *lane) guard(g Guard, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if !l.b.req.forces(g) {
		l.refuse("%s (--force %s overrides this)", reason, g)
		return
	}
	l.note("--force %s overrides: %s", g, reason)
	if !slices.Contains(l.forced, g) {
		l.forced = append(l.forced, g)
	}
}

// markForced makes an override destructive: the steps that take something away or, lacking those, the first.
func (l *lane) markForced() {
	if len(l.forced) == 0 || len(l.steps) == 0 {
		return
	}
	marked := false
	for _, s := range l.steps {
		if s.Risk != Safe {
			s.Risk, marked = Destructive, true
		}
	}
	if !marked {
		l.steps[0].Risk = Destructive
	}
}

func (l *lane) checkLock() {
	if l.seen == nil || l.seen.Holder == nil || len(l.steps) == 0 {
		return
	}
	h := l.seen.Holder
	l.refuse("locked by %s (%s, pid %d) since %s; wait for that, or stop it", h.Who, h.Command, h.PID, h.Since.Format("2006-01-02 15:04:05"))
}

// forceDrain overrides a guard that shows only at run time: traffic that doesn't end in time.
func (l *lane) forceDrain() {
	if l.b.req.forces(GuardDrain) && l.out != nil && len(l.find(ActPoolRemove, ActDrain)) > 0 {
		l.guard(GuardDrain, "traffic or work that has not ended within the drain time-out is cut off")
	}
}

// needBMC refuses the node unless its BMC took the login and is its own.
func (l *lane) needBMC() {
	if p := l.seen.Seen.BMC.Problem; p != nil {
		l.refuse("%s", p.Reason)
	}
	l.needIdentity()
}

func (l *lane) needIdentity() {
	if why := l.seen.WrongMachine; why != "" {
		l.guard(GuardIdentity, "%s; correct the inventory or, if the hardware was replaced: rackhand adopt %s", why, l.name)
	}
}

// needSSH refuses the node if SSH can't work even once it is up.
func (l *lane) needSSH() {
	switch seen := l.seen.Seen; {
	case l.replaced:
	case seen.SSH.Problem != nil && seen.SSH.Problem.Lasting:
		l.refuse("%s", seen.SSH.Problem.Reason)
	case seen.Login != nil:
		l.refuse("%s", seen.Login.Reason)
	}
	l.needIdentity()
}

// reachable reports whether SSH answers now. An offline plan takes it that built nodes do.
func (l *lane) reachable() bool {
	if l.fenced {
		return false
	}
	if l.b.req.Offline {
		return l.seen.Record.Phase == fleet.PhaseProvisioned && l.seen.Record.Hold(fleet.HoldOff) == nil
	}
	return l.seen.Seen.SSH.OK
}

func (l *lane) unverified() string {
	if l.node.BMC == nil || l.b.req.Offline || l.seen.Record.Verified {
		return ""
	}
	if agree, _ := l.seen.Seen.Identity.Compare(l.seen.Seen.Host.Identity); agree {
		return ""
	}
	return " (identity unverified)"
}
