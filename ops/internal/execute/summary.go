package execute

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

func (r *run) summarise(ctx context.Context, workers []*worker, took time.Duration) *fleet.Summary {
	s := &fleet.Summary{
		Run: r.Stamp.Run, Command: r.Stamp.Command, Seconds: took.Seconds(), Done: []string{}, Failed: []fleet.Setback{},
		Blocked: []fleet.Setback{}, Skipped: []fleet.Setback{}, Interrupted: []string{}, Running: []string{}, Next: []fleet.Advice{},
	}
	if err, ok := errors.AsType[*haltError](context.Cause(r.halted)); ok {
		s.Halted = r.Observer.Sanitize(err.Error())
	}
	var unfinished, unbegun, running, unmanaged []string
	for _, w := range workers {
		switch {
		case w.interrupted:
			s.Interrupted = append(s.Interrupted, w.name)
		case w.failure != nil && w.forgotten:
			s.Failed, unmanaged = append(s.Failed, *w.failure), append(unmanaged, w.name)
			continue
		case w.failure != nil:
			s.Failed, unfinished = append(s.Failed, *w.failure), append(unfinished, w.name)
		case w.blocked != nil && !w.touched && w.record.Turn != nil:
			s.Blocked = append(s.Blocked, *w.blocked)
		case w.blocked != nil && !w.touched && (r.Plan.Request.Verb == plan.Provision || r.Plan.Request.Verb == plan.Reboot):
			s.Blocked, unbegun = append(s.Blocked, *w.blocked), append(unbegun, w.name) // nothing on its record says to rebuild it
		case w.blocked == nil && r.Plan.Request.Verb == plan.Teardown && w.record.Phase != fleet.PhaseRetired:
			s.Blocked = append(s.Blocked, fleet.Setback{Node: w.name, Problem: fleet.Problem{
				Reason: "out of service, but the rest of its teardown waits until it answers; apply then finishes it"}})
		case w.blocked != nil:
			s.Blocked, unfinished = append(s.Blocked, *w.blocked), append(unfinished, w.name)
		default:
			s.Done = append(s.Done, w.name)
		}
		if w.up && w.touched && w.node != nil {
			running = append(running, w.name)
		}
	}
	for _, refusal := range r.Plan.Skipped {
		s.Skipped = append(s.Skipped, fleet.Setback{Node: refusal.Node, Problem: fleet.Problem{Reason: refusal.Reason}})
	}
	for _, stopped := range r.Plan.Stopped {
		setback := fleet.Setback{Node: stopped.Node, Problem: fleet.Problem{Reason: stopped.Reason}}
		if fault := r.Snapshot.Node(stopped.Node).Record.Fault; fault != nil && fault.Lasting {
			setback.Step, setback.Lasting = fault.Step, true
		}
		s.Skipped, unfinished = append(s.Skipped, setback), append(unfinished, stopped.Node)
	}
	if r.Plan.Request.Unattended != nil {
		return s // the watch goes on by itself
	}
	if r.Plan.Request.Verb.Builds() && len(s.Failed) > 0 {
		s.Running = r.withNeeds(running, unfinished)
	}
	left := unfinishedNodes{failed: unfinished, notBegun: unbegun, unmanaged: unmanaged}
	if ctx.Err() != nil || s.Halted != "" {
		left.interrupted = s.Interrupted
	}
	for _, w := range workers {
		if turn := w.record.Turn; turn != nil && turn.Verb == string(r.Plan.Request.Verb) {
			left.rolling = append(left.rolling, w.name)
		}
	}
	s.Next = advise(r.Plan, left, s.Running)
	return s
}

// withNeeds adds the provisioners that are up for the sake of unfinished nodes (R2).
func (r *run) withNeeds(running, unfinished []string) []string {
	all := append([]string{}, running...)
	for _, name := range unfinished {
		if n := r.Inventory.Node(name); n != nil {
			for _, need := range n.Needs {
				if seen := r.Snapshot.Node(need); (seen.Seen.SSH.OK || seen.Seen.Power == fleet.PowerOn) && !slices.Contains(all, need) {
					all = append(all, need)
				}
			}
		}
	}
	return all
}
