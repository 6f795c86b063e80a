package tui

import (
	"cmp"
	"slices"
	"time"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// runList shows the runs of other processes and then this console's, newest first.
type runList struct{ scroll }

func (l *runList) mode() mode { return inRuns }

func (l *runList) draw(m *model, height int) []string {
	var lines []string
	for _, c := range slices.Backward(m.state.Others) {
		lines = append(append(lines, ""), page.Claim(m.page, c)...)
	}
	for _, r := range slices.Backward(m.state.Runs) {
		lines = append(append(lines, ""), page.Run(m.page, r)...)
	}
	if len(lines) == 0 {
		lines = []string{"", " Nothing is running now."}
	}
	return l.frame(m, "Runs", lines, height)
}

func noRuns(m *model) string {
	return textIf(len(m.state.Runs)+len(m.state.Others) == 0, "nothing has run yet")
}

func nothingRuns(m *model) string {
	return textIf(len(m.cancellable()) == 0, "this console is running nothing")
}

// leftUndone is the request that goes on with the last run that fell short.
func leftUndone(m *model) (plan.Request, bool) {
	for _, r := range slices.Backward(m.state.Runs) {
		if r.Summary == nil || !m.state.Unfinished(r) {
			continue
		}
		for _, advice := range command.Advise(r.Request, r.Summary) {
			if advice.Continues {
				return advice.Request, true
			}
		}
		was := r.Request
		req := plan.Request{
			Verb: was.Verb, Argument: was.Argument, Operand: was.Operand, Reason: was.Reason, Stagger: was.Stagger,
			MaxUnavailable: was.MaxUnavailable, Percent: was.Percent, Canary: was.Canary, Pause: was.Pause,
			From: was.From, To: was.To,
		}
		req.Select.Names = r.Undone()
		return req, len(req.Select.Names) > 0
	}
	return plan.Request{}, false
}

func nothingToContinue(m *model) string {
	_, ok := leftUndone(m)
	return cmp.Or(m.cannotChange(), textIf(!ok, "No run has left anything undone."))
}

func continueRun(m *model) {
	req, _ := leftUndone(m)
	m.newReview(req, true).begin(m)
}

func (m *model) cancellable() []work.Run {
	return slices.DeleteFunc(m.state.Active(), func(r work.Run) bool { return r.Cancelled })
}

// leaving is the way out while work runs. The console closes as soon as none does.
type leaving struct {
	scroll
	// decided says that the operator has chosen to wait or to cancel.
	decided bool
}

func (m *model) quit() {
	if len(m.runner.State().Active()) == 0 {
		m.close()
		return
	}
	m.leftAt = m.page.Now
	m.push(&leaving{})
}

func decided(m *model) string {
	return textIf(m.top().(*leaving).decided, "The console closes once the work has ended.")
}

func (l *leaving) mode() mode { return inLeaving }

func (l *leaving) leave(m *model) { m.leftAt = time.Time{} }

func (l *leaving) cancel(m *model) {
	l.decided = true
	for _, r := range m.runner.State().Active() {
		m.runner.Cancel(r.ID)
	}
}

func (l *leaving) draw(m *model, height int) []string {
	p := m.page
	var lines []string
	for _, r := range m.state.Runs {
		if r.Active() || r.Ended.After(m.leftAt) {
			lines = append(append(lines, ""), page.Run(p, r)...)
		}
	}
	state, question := "Work is still running.", "Wait for it (w), or cancel it (c)?"
	switch {
	case l.decided && len(m.cancellable()) == 0:
		state, question = "Stopping the work…", "The console closes once it has stopped."
	case l.decided:
		state, question = "Waiting for the work…", "The console closes once it has ended."
	}
	return append(l.frame(m, "Quit", lines, height-promptRows), p.Rule("", "", p.Width),
		" "+state, " "+p.Bold.Render(question))
}
