package main

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// refusedEvent is what --json prints in place of a run that was refused.
const refusedEvent fleet.EventType = "refused"

// reporter prints a run's events. It never blocks, and is safe for concurrent use.
type reporter struct {
	*printer
	flags     *globalFlags
	engine    *ops.Engine
	interrupt func()
	// findings keeps standard output for what discover finds.
	findings bool
	dropped  atomic.Int64
	// found is kept until the run ends, to be printed in order.
	found render.Discoveries
}

// verdicts is where a run's summary goes.
func (r *reporter) verdicts() *output.Stream {
	if r.findings {
		return r.err
	}
	return r.out
}

func (r *reporter) event(e fleet.Event) {
	if (e.Type == fleet.Output || e.Type == fleet.Progress) && r.spool.Full() {
		r.dropped.Add(1)
		return
	}
	if n := r.dropped.Swap(0); n > 0 {
		r.notice(view.Count(int(n), "line") + " of output left out, as the reader is slow; see: rackhand logs")
	}
	if e.Summary != nil {
		e.Summary = r.forShell(*e.Summary)
		if e.Summary.CancelledBy != "" {
			r.interrupt() // as on Ctrl-C, or a watch would take the work up again
		}
	}
	switch {
	case r.json:
		r.spool.Add(r.out, output.JSONLine(e))
	case e.Summary != nil:
		r.spool.Add(r.out, r.found.Text(r.engine.Inventory()))
		r.spool.Add(r.verdicts(), render.Summary(r.verdicts().Palette, e.Summary))
	case e.Found != nil:
		r.found.Add(e.Node, e.Found)
	default:
		r.spool.Add(r.err, render.Event(r.err.Palette, e))
	}
}

func (r *reporter) notice(text string) {
	r.event(fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: text})
}

// refused tells a reader of JSON what standard error tells a person.
func (r *reporter) refused(err *ops.RefusedError) {
	if !r.json {
		return
	}
	for _, refusal := range append(slices.Clone(err.Refusals), plan.Refusal{Reason: err.Reason}) {
		r.event(fleet.Event{Type: refusedEvent, Time: time.Now(), Node: refusal.Node, Text: refusal.Reason})
	}
}

// forShell makes the summary's commands work when they are pasted.
func (r *reporter) forShell(s fleet.Summary) *fleet.Summary {
	s.Next = output.List(slices.Clone(s.Next))
	for i := range s.Next {
		s.Next[i].Command = r.flags.withRunFlags(s.Next[i].Command)
	}
	return &s
}
