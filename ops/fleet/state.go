package fleet

import (
	"fmt"
	"slices"
)

// State is the one word that users see for a node. It is derived here, and never stored as such.
type State string

// The states.
const (
	New          State = "new"
	Provisioning State = "provisioning"
	Joining      State = "joining"
	Ready        State = "ready"
	Unhealthy    State = "unhealthy"
	Error        State = "error"
	Interrupted  State = "interrupted"
	Leaving      State = "leaving"
	Rebooting    State = "rebooting"
	Updating     State = "updating" // by its configure steps, or by a task
	Held         State = "held"
	Retired      State = "retired"
	Unmanaged    State = "unmanaged"
)

// Membership is a node's standing in its cluster.
type Membership string

// The memberships. Missing was in, should be, and isn't.
const (
	MemberVoter   Membership = "member"
	MemberLearner Membership = "learner"
	MemberMissing Membership = "missing"
	MemberNone    Membership = "none"
	MemberUnknown Membership = "unknown"
)

func (s *Snapshot) membership(n *Node) Membership {
	place := n.Place(n.Want.Cluster)
	if place == nil && len(n.Places) > 0 {
		place = &n.Places[0]
	}
	seat := n.Record.Seat
	switch {
	case place != nil && !place.Cluster.Answered:
		return MemberUnknown
	case place != nil && place.Member.Learner:
		return MemberLearner
	case place != nil:
		return MemberVoter
	case seat == nil || seat.Left || seat.MemberID == "":
		return MemberNone
	}
	switch c := s.Cluster(seat.Cluster); {
	case c == nil || !c.Answered:
		return MemberUnknown
	case seat.Cluster != n.Want.Cluster:
		return MemberNone
	}
	return MemberMissing
}

// Working reports whether a live process is running a step of the node's.
func (n *Node) Working() bool { return n.Record.Work != nil && n.Holder != nil }

func (s *Snapshot) state(n *Node) (State, string) {
	r := &n.Record
	if n.Working() && r.Work.Doing != "" {
		return r.Work.Doing, r.Work.Detail
	}
	if why := s.unmanaged(n); why != "" {
		return Unmanaged, why
	}
	switch {
	case r.Work != nil && n.Holder == nil:
		return Interrupted, "stopped at: " + r.Work.Step
	case r.Fault != nil && r.Fault.Lasting:
		return Error, r.Fault.Reason
	case r.Phase == PhaseRetired:
		return Retired, n.holdReason(r.Hold(HoldTeardown))
	case len(r.Holds) > 0:
		return heldState(n)
	}
	if why := n.permanentProblem(); why != "" {
		return Error, why
	}
	switch {
	case r.Phase == PhaseProvisioned:
		return s.serviceState(n)
	case r.Fault != nil && !n.FaultPassed():
		return Unhealthy, r.Fault.Reason
	case r.Phase == PhaseProvisioning:
		return Provisioning, "waiting for the next apply"
	}
	return New, n.Seen.BMC.reason()
}

func (s *Snapshot) unmanaged(n *Node) string {
	switch mark := n.Seen.Host.Mark; {
	case mark != "" && mark != s.StoreID:
		return "is managed by another rackhand store"
	case n.RecordedAs != "" && n.WrongMachine == "":
		return "is on record as " + n.RecordedAs
	case n.Record.Phase == PhaseNew && len(n.Places) > 0:
		return fmt.Sprintf("is a member of %s, but has no record", n.Places[0].Cluster.Name)
	}
	return ""
}

func heldState(n *Node) (State, string) {
	holds := n.Record.Holds
	i := slices.IndexFunc(holds, func(h Hold) bool { return h.Pending })
	switch {
	case i < 0:
		return Held, n.holdReason(&holds[len(holds)-1])
	case n.Record.Fault != nil:
		return Unhealthy, n.Record.Fault.Reason
	case n.Seen.BMC.Problem != nil:
		return Leaving, fmt.Sprintf("%s is pending: %s", holds[i].Kind, n.Seen.BMC.reason())
	}
	return Leaving, fmt.Sprintf("%s is pending until the next apply", holds[i].Kind)
}

func (n *Node) holdReason(h *Hold) string {
	if h == nil {
		return ""
	}
	text := fmt.Sprintf("%s by %s, %s", h.Kind, h.Who, h.When.Format("2006-01-02 15:04"))
	if h.Why != "" {
		text += ": " + h.Why
	}
	if n.WrongHost {
		return n.WrongMachine + "; " + text
	}
	if len(n.Pools) > 0 && h.Kind != HoldOff {
		text = "back in pool " + n.Pools[0] + " after " + text
	}
	return text
}

func (n *Node) permanentProblem() string {
	if n.WrongMachine != "" {
		return n.WrongMachine
	}
	problems := []*Problem{n.Seen.BMC.Problem}
	// Until it has been installed, no login is expected to work.
	if !n.Want.Installs || n.Record.Phase == PhaseProvisioned {
		problems = append(problems, n.Seen.SSH.Problem)
	}
	for _, p := range problems {
		if p != nil && p.Lasting {
			return p.Reason
		}
	}
	return ""
}

// serviceState goes by what is seen now, so that a stored passing fault vanishes with its cause.
func (s *Snapshot) serviceState(n *Node) (State, string) {
	fault := n.Record.Fault
	unjoined := n.Want.Cluster != "" && n.Place(n.Want.Cluster) == nil && n.Membership == MemberNone ||
		n.Membership == MemberLearner
	switch {
	case fault != nil && (unjoined || n.Seen.At.IsZero() || n.Record.Drained != ""):
		return Unhealthy, fault.Reason
	case unjoined && n.Seen.Power != PowerOff && n.Seen.SSH.Problem == nil:
		return Joining, fmt.Sprintf("not yet a full member of %s; apply joins it", n.Want.Cluster)
	case n.Record.Then.Unclosed() && fault != nil:
		return Unhealthy, fault.Reason
	case n.Record.Then.Unclosed():
		return Joining, fmt.Sprintf("the creation of %s is unfinished; apply goes on with it", n.Want.Cluster)
	case n.Record.Task.Unclosed() && !n.Record.Task.Ran:
		return Unhealthy, unfinishedReason("task "+n.Record.Task.Name, fault)
	case n.Record.Configure.Unclosed() && !n.Record.Configure.Ran:
		return Unhealthy, unfinishedReason("configure", fault)
	case n.Record.BIOS.Unclosed() && !n.Record.BIOS.Ran:
		return Unhealthy, unfinishedReason("the change of its BIOS settings", fault)
	case n.Record.Drained != "":
		return Unhealthy, "still drained; apply brings it back"
	case n.Seen.At.IsZero():
		return Ready, ""
	}
	if why := n.Ailment(); why != "" {
		return Unhealthy, why
	}
	for _, name := range n.Record.Pools {
		missing := slices.Contains(n.Want.Pools, name) && !slices.Contains(n.Pools, name)
		if p := s.Pool(name); p != nil && p.Answered && missing {
			return Unhealthy, "missing from pool " + name
		}
	}
	if why := n.Seen.BMC.reason(); why != "" {
		return Unhealthy, why
	}
	return Ready, ""
}

func unfinishedReason(what string, fault *Fault) string {
	if fault != nil {
		return what + " stopped at " + fault.Reason
	}
	return what + " is unfinished; apply goes on with it"
}

// FaultPassed reports whether the node was seen to be rid of what stopped its work.
func (n *Node) FaultPassed() bool {
	f := n.Record.Fault
	return f != nil && !f.Lasting && f.Visible && n.Seen.SSH.OK && n.Ailment() == ""
}

// Ailment is why the node can't serve, as far as was seen, or "" if it can. A silent BMC doesn't count.
func (n *Node) Ailment() string {
	switch {
	case n.Seen.Power == PowerOff:
		return "powered off"
	case n.OldData != "" && n.Seen.SSH.Problem == nil:
		return "holds data from before the recovery of " + n.OldData + "; apply sets that aside"
	case n.Membership == MemberMissing:
		return "missing from cluster " + n.Want.Cluster
	case n.Seen.SSH.Problem != nil:
		return n.Seen.SSH.reason()
	}
	for _, c := range n.Seen.Checks {
		if !c.OK {
			return c.Reason
		}
	}
	for _, p := range n.Places {
		switch {
		case p.Member.Healthy:
		case p.Member.Reason != "":
			return withRecoveryAdvice(p.Member.Reason, p.Cluster)
		case p.Cluster.Problem != nil:
			return p.Cluster.Problem.Reason
		}
	}
	return ""
}

func (p Probe) reason() string {
	if p.Problem == nil {
		return ""
	}
	return p.Problem.Reason
}
