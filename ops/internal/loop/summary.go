package loop

import (
	"context"
	"errors"
	"slices"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/plan"
)

// summarize says how a run ended, and how to go on. ctx is the run's.
func (l *Loop) summarize(ctx context.Context, cfg execute.Config, result execute.Result) *fleet.Summary {
	p, req := cfg.Plan, cfg.Plan.Request
	s := &fleet.Summary{
		Run: cfg.Stamp.Run, Command: cfg.Stamp.Command, Done: []string{}, Failed: []fleet.Setback{},
		Blocked: []fleet.Setback{},
		Skipped: []fleet.Setback{}, Interrupted: []string{}, Running: []string{}, Next: []fleet.Advice{},
	}
	if result.Halted != nil {
		s.Halted = l.sanitize(result.Halted.Error())
	}
	if why, ok := errors.AsType[cancelled](context.Cause(ctx)); ok {
		s.CancelledBy = why.by
	}
	var up []string
	for _, n := range result.Nodes {
		addNode(s, req, n)
		if n.Up && n.Started && !n.Updated && !n.Unmanaged && l.Inventory.Node(n.Name) != nil {
			up = append(up, n.Name)
		}
	}
	addLeftOut(s, p, cfg.Snapshot)
	if req.Unattended != nil {
		s.Left = fleet.Unfinished{}                                 // the watch goes on by itself
		s.Done = slices.DeleteFunc(s.Done, func(name string) bool { // its steps ran, but they were not all
			return slices.ContainsFunc(p.Stopped, func(r plan.Refusal) bool { return r.Node == name })
		})
		return s
	}
	if req.Verb.Builds() && len(s.Failed) > 0 {
		s.Running = l.withNeeds(up, s.Left.Stopped, cfg.Snapshot)
	}
	if ctx.Err() != nil || s.Halted != "" {
		s.Left.Interrupted = s.Interrupted
	}
	// A direct BMC command leaves nothing on record that a retry or an apply would go on from.
	leavesRecord := func(s plan.Step) bool { return s.Binding.Doing != "" && !s.Binding.Stranger }
	if !slices.ContainsFunc(p.Steps, leavesRecord) && len(p.Stopped) == 0 {
		s.Left.Stopped, s.Left.NotBegun, s.Left.Interrupted = nil, nil, nil
	}
	for _, advice := range command.Advise(req, s) {
		s.Next = append(s.Next, fleet.Advice{To: advice.To, Command: command.Line(advice.Request)})
	}
	return s
}

func addNode(s *fleet.Summary, req plan.Request, n execute.NodeResult) {
	left, turn, verb := &s.Left, n.Record.Turn, req.Verb
	awaited := turn != nil && turn.Verb == req.RollingName()
	if awaited {
		left.Rolling = append(left.Rolling, n.Name)
	}
	switch {
	case n.Interrupted:
		s.Interrupted = append(s.Interrupted, n.Name)
	case n.Unmanaged:
		s.Failed, left.Unmanaged = append(s.Failed, *n.Failure), append(left.Unmanaged, n.Name)
	case n.Failure != nil:
		s.Failed, left.Stopped = append(s.Failed, *n.Failure), append(left.Stopped, n.Name)
	case n.Blocked != nil && !n.Started && awaited:
		s.Blocked = append(s.Blocked, *n.Blocked)
	case n.Blocked != nil && !n.Started && (req.RollingName() != "" || n.InWave):
		s.Blocked, left.NotBegun = append(s.Blocked, *n.Blocked), append(left.NotBegun, n.Name)
	case n.Blocked != nil:
		s.Blocked, left.Stopped = append(s.Blocked, *n.Blocked), append(left.Stopped, n.Name)
	case verb == plan.Teardown && n.Record.Phase != fleet.PhaseRetired:
		const reason = "out of service, but the rest of its teardown waits until it answers; apply then finishes it"
		s.Blocked = append(s.Blocked, fleet.Setback{Node: n.Name, Problem: fleet.Problem{Reason: reason}})
	default:
		s.Done = append(s.Done, n.Name)
	}
}

// addLeftOut adds the chosen nodes that the plan had no steps for, though work on them is undone.
func addLeftOut(s *fleet.Summary, p *plan.Plan, snap *fleet.Snapshot) {
	for _, refusal := range p.Skipped {
		s.Skipped = append(s.Skipped, fleet.Setback{Node: refusal.Node, Problem: fleet.Problem{Reason: refusal.Reason}})
	}
	for _, stopped := range p.Stopped {
		setback := fleet.Setback{Node: stopped.Node, Problem: fleet.Problem{Reason: stopped.Reason}}
		if f := snap.Node(stopped.Node).Record.Fault; f != nil && f.Lasting {
			setback.Step, setback.Lasting = f.Step, true
		}
		s.Skipped = append(s.Skipped, setback)
		r := snap.Node(stopped.Node).Record
		if r.Fault != nil || r.Work != nil || r.Phase != fleet.PhaseProvisioned || len(r.Holds) > 0 {
			s.Left.Stopped = append(s.Left.Stopped, stopped.Node) // a retry rolls nothing out
		}
	}
}

// withNeeds adds to the nodes that are up those that are up only because an unfinished node needs them.
func (l *Loop) withNeeds(up, unfinished []string, snap *fleet.Snapshot) []string {
	all := append([]string{}, up...)
	for _, name := range unfinished {
		n := l.Inventory.Node(name)
		if n == nil {
			continue
		}
		for _, need := range n.Needs {
			seen := snap.Node(need).Seen
			if (seen.SSH.OK || seen.Power == fleet.PowerOn) && !slices.Contains(all, need) {
				all = append(all, need)
			}
		}
	}
	return all
}
