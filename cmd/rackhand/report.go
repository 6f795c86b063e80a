package main

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// refusedEvent is what --json prints in place of a run that was refused.
const refusedEvent fleet.EventType = "refused"

// slowStep is how many seconds a step must take for its end to be worth a line.
const slowStep = 5

// reporter prints a run's events. It never blocks, and is safe for concurrent use.
type reporter struct {
	*app
	// findings keeps standard output for what discover finds.
	findings bool
	dropped  atomic.Int64
}

// verdicts is where a run's summary goes.
func (r *reporter) verdicts() *stream {
	if r.findings {
		return r.err
	}
	return r.out
}

func (r *reporter) event(e fleet.Event) {
	if (e.Type == fleet.Output || e.Type == fleet.Progress) && r.spool.full() {
		r.dropped.Add(1)
		return
	}
	if n := r.dropped.Swap(0); n > 0 {
		r.notice(count(int(n), "line") + " of output left out, as the reader is slow; see: rackhand logs")
	}
	if e.Summary != nil {
		if e.Summary = r.forShell(*e.Summary); e.Summary.CancelledBy != "" {
			r.interrupt() // as on Ctrl-C, or a watch would take the work up again
		}
	}
	switch {
	case r.json:
		r.spool.add(r.out, jsonLine(e))
	case e.Summary != nil:
		r.spool.add(r.verdicts(), summaryText(r.verdicts().palette, e.Summary))
	case e.Found != nil:
		r.spool.add(r.out, discoveryText(e.Node, e.Found))
	default:
		r.spool.add(r.err, eventText(r.err.palette, e))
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
	s.Next = list(slices.Clone(s.Next))
	for i := range s.Next {
		s.Next[i].Command = r.withRunFlags(s.Next[i].Command)
	}
	return &s
}

func eventText(pal palette, e fleet.Event) string {
	text := e.Text
	switch e.Type {
	case fleet.StepStarted, fleet.Notice:
	case fleet.Output:
		text = pal.paint(faint, "  | ") + text
	case fleet.Progress:
		text = pal.paint(faint, "  "+text)
	case fleet.StepDone:
		if e.Seconds < slowStep {
			return ""
		}
		text = pal.paint(faint, "  done in "+duration(e.Seconds))
	case fleet.StepFailed:
		text = pal.paint(red, "FAILED: ") + text
	case fleet.StepBlocked:
		text = pal.paint(yellow, "blocked: ") + text
	default:
		return ""
	}
	if e.Node != "" {
		text = pal.paint(bold, e.Node+":") + " " + text
	}
	return pal.paint(faint, e.Time.Local().Format(time.TimeOnly)) + " " + text + "\n"
}

func summaryText(pal palette, s *fleet.Summary) string {
	var b strings.Builder
	b.WriteString(verdict(pal, s) + "\n")
	if s.Halted != "" {
		fmt.Fprintf(&b, "%s %s\n", pal.paint(red, "Halted:"), s.Halted)
	}
	if s.CancelledBy != "" {
		fmt.Fprintf(&b, "%s %s\n", pal.paint(yellow, "Cancelled by:"), s.CancelledBy)
	}
	names := func(t tint, title string, nodes []string) {
		if len(nodes) > 0 {
			fmt.Fprintf(&b, "%s %s\n", pal.paint(t, title+":"), fleet.Fold(nodes))
		}
	}
	setbacks := func(t tint, title string, setbacks []fleet.Setback) {
		lines := make([]plan.Refusal, len(setbacks))
		for i, setback := range setbacks {
			lines[i] = plan.Refusal{Node: setback.Node, Reason: setback.Reason}
		}
		b.WriteString(refusalsText(pal, t, title, lines))
	}
	names(green, "Done", s.Done)
	setbacks(red, "Failed", s.Failed)
	setbacks(yellow, "Blocked", s.Blocked)
	setbacks(yellow, "Skipped", s.Skipped)
	names(yellow, "Interrupted", s.Interrupted)
	names(bold, "Still up", s.Running)
	if len(s.Next) > 0 {
		var rows [][]cell
		for _, advice := range s.Next {
			rows = append(rows, []cell{{text: "  to " + advice.To + ":"}, {text: advice.Command}})
		}
		b.WriteString(pal.paint(bold, "Next:") + "\n" + pal.table(rows))
	}
	return b.String()
}

func verdict(pal palette, s *fleet.Summary) string {
	var parts []string
	add := func(n int, word string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, word))
		}
	}
	add(len(s.Done), "done")
	add(len(s.Failed), "failed")
	add(len(s.Blocked), "blocked")
	add(len(s.Interrupted), "interrupted")
	if len(parts) == 0 && s.Halted == "" {
		return "Nothing to do."
	}
	add(len(s.Skipped), "skipped")
	line := fmt.Sprintf("%s ended after %s", s.Command, duration(s.Seconds))
	if len(parts) > 0 {
		line += ": " + strings.Join(parts, ", ")
	}
	return pal.paint(bold, line+".")
}
