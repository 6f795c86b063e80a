package work

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Run is one plan being carried out, or how that went.
type Run struct {
	ID      int // its place in State.Runs
	Title   string
	Request plan.Request
	Nodes   []string
	Waves   []plan.Wave
	Notes   []string

	Started, Ended time.Time
	// Steps is zero for work that the watch resumed, whose plan is not known.
	Steps, StepsEnded int
	Latest            fleet.Event // the last step to start
	Failures          []fleet.Setback
	Cancelled         bool

	// Once it has ended, it has a summary, or an error if it changed nothing.
	Summary *fleet.Summary
	Err     error

	cancel context.CancelFunc
}

// Active reports whether the run has yet to end.
func (r Run) Active() bool { return r.Ended.IsZero() }

func (s *State) add(r Run) (id int) {
	r.ID, r.Started = len(s.Runs), time.Now()
	s.Runs = append(s.Runs, r)
	return r.ID
}

// note only ever appends to the run's slices, so copies of the run stay as they were.
func (r *Run) note(e fleet.Event) {
	switch e.Type {
	case fleet.StepStarted:
		r.Latest = e
	case fleet.StepDone, fleet.StepBlocked:
		r.StepsEnded++
	case fleet.StepFailed:
		r.StepsEnded++
		r.Failures = append(r.Failures, fleet.Setback{Node: e.Node, Problem: fleet.Problem{Reason: e.Text}})
	case fleet.Notice:
		text := e.Text
		if e.Node != "" {
			text = e.Node + ": " + text
		}
		r.Notes = append(r.Notes, text)
	case fleet.Discovered:
		r.Notes = append(r.Notes, e.Node+": mac "+strings.Join(e.Found.MACs, ", "))
		for _, disk := range e.Found.Disks {
			r.Notes = append(r.Notes, e.Node+": disk "+disk.String())
		}
		if e.Found.Gap != "" {
			r.Notes = append(r.Notes, e.Node+": its disks are unknown: "+e.Found.Gap)
		}
		if !e.Found.Verified {
			r.Notes = append(r.Notes, e.Node+": unverified; the machine and its BMC have no serial or UUID to compare")
		}
	case fleet.RunEnded:
		r.Summary, r.Ended = e.Summary, time.Now()
	}
}

// Apply starts to carry out a plan.
func (runner *Runner) Apply(title string, p *plan.Plan, consent ops.Consent) {
	ctx, cancel := context.WithCancel(runner.work)
	var id int
	nodes := p.Nodes()
	runner.change(func(s *State) {
		id = s.add(Run{
			Title: title, Request: p.Request, Nodes: nodes, Waves: p.Waves,
			Notes: slices.Clone(p.Notes), Steps: len(p.Steps), cancel: cancel,
		})
	})
	runner.do(func(engine Engine) {
		defer cancel()
		summary, err := engine.Apply(ctx, p, consent, func(e fleet.Event) {
			// The run's locks are held until Apply returns, so that is when it ends.
			if e.Type != fleet.Output && e.Type != fleet.RunEnded {
				runner.change(func(s *State) { s.Runs[id].note(e) })
			}
		})
		runner.change(func(s *State) {
			r := &s.Runs[id]
			r.Summary, r.Err, r.Ended = summary, err, time.Now()
			r.Cancelled = ctx.Err() != nil
		})
	})
}

// Cancel asks a run to stop, if it still runs.
func (runner *Runner) Cancel(id int) {
	runner.change(func(s *State) {
		if r := &s.Runs[id]; r.Active() {
			r.Cancelled = true
			r.cancel()
		}
	})
}

// Unfinished reports whether the run left work undone that no later run has taken up.
func (s State) Unfinished(r Run) bool {
	if r.Summary == nil {
		return r.Cancelled
	}
	left := map[string]bool{}
	for _, name := range r.Undone() {
		left[name] = true
	}
	takeUp := []plan.Verb{r.Request.Verb, plan.Apply, plan.Retry, plan.Provision, plan.Join, plan.Teardown}
	for _, later := range s.Runs[r.ID+1:] {
		if later.Summary != nil && slices.Contains(takeUp, later.Request.Verb) {
			for _, name := range append(later.Undone(), later.Summary.Done...) {
				delete(left, name)
			}
		}
	}
	return len(left) > 0 || r.Summary.Halted != ""
}

// Undone lists the nodes that did not get through a run that has a summary.
func (r Run) Undone() []string {
	s := r.Summary
	names := slices.Clone(s.Interrupted)
	for _, setback := range slices.Concat(s.Failed, s.Blocked, s.Skipped) {
		names = append(names, setback.Node)
	}
	return names
}
