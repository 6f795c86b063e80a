package tui

import (
	"slices"

	"github.com/rackhand/rackhand/tui/internal/look"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// runList shows this console's runs, newest first.
type runList struct{ scroll }

func (l *runList) mode() mode { return inRuns }

func (l *runList) draw(m *model, height int) []string {
	var lines []string
	for _, r := range slices.Backward(m.state.Runs) {
		lines = append(append(lines, ""), m.page.Run(r)...)
	}
	return l.frame(m, "Runs", lines, height)
}

func (m *model) cancellable() []work.Run {
	return slices.DeleteFunc(m.state.Active(), func(r work.Run) bool { return r.Cancelled })
}

// cancelPrompt asks which run to stop. It offers those that ran when it opened.
type cancelPrompt struct {
	gate
	runs []work.Run
	at   int
}

func (m *model) askToCancel() {
	c := &cancelPrompt{runs: m.cancellable()}
	slices.Reverse(c.runs)
	c.hold(m, settleTime)
	m.push(c)
}

func (c *cancelPrompt) mode() mode {
	if c.open {
		return inQuestion
	}
	return inPlanning
}

func (c *cancelPrompt) move(_ *model, by int) { c.at = min(max(c.at+by, 0), len(c.runs)-1) }

func (c *cancelPrompt) typed(m *model, _ key) {
	if !c.open {
		c.typedAhead(m)
	}
}

func (c *cancelPrompt) yes(m *model) {
	m.crew.Cancel(c.runs[c.at].ID)
	m.pop()
}

func (c *cancelPrompt) draw(m *model, height int) []string {
	p, title, question := m.page, "Cancel a run", ""
	lines := make([]string, len(c.runs))
	for i, r := range c.runs {
		lead := "   "
		if i == c.at {
			lead = " " + p.Accent.Bold(true).Render("›") + " "
		}
		lines[i] = lead + p.RunLine(m.state.Runs[r.ID])
	}
	if len(c.runs) > 1 {
		title += " (j and k choose)"
	}
	if c.open {
		question = p.Bold.Render("Cancel " + look.Cut(c.runs[c.at].Title, p.Width-16) + "? [y/N]")
	}
	window := scroll{top: c.at}
	return append(window.frame(m, title, lines, height-promptRows), p.Rule("", "", p.Width),
		" Steps under way are stopped. A retry goes on from there.", " "+question)
}

// leaving is the way out while work runs. The console closes as soon as none does.
type leaving struct {
	scroll
	// decided says that the operator has chosen to wait or to cancel.
	decided bool
}

func (m *model) quit() {
	if len(m.crew.State().Active()) == 0 {
		m.close()
		return
	}
	m.leftAt = m.page.Now
	m.push(&leaving{})
}

func decided(m *model) string {
	return because(m.top().(*leaving).decided, "The console closes once the work has ended.")
}

func (l *leaving) mode() mode { return inLeaving }

func (l *leaving) cancel(m *model) {
	l.decided = true
	for _, r := range m.crew.State().Active() {
		m.crew.Cancel(r.ID)
	}
}

func (l *leaving) draw(m *model, height int) []string {
	p := m.page
	var lines []string
	for _, r := range m.state.Runs {
		if r.Active() || r.Ended.After(m.leftAt) {
			lines = append(append(lines, ""), p.Run(r)...)
		}
	}
	state, question := "Work is still running.", "Wait for it (w), or cancel it (c)?"
	switch {
	case l.decided && len(m.cancellable()) == 0:
		state, question = "Stopping the work…", "The console closes once it has stopped."
	case l.decided:
		state, question = "Waiting for the work…", "The console closes once it has ended."
	}
	return append(l.frame(m, "Quit", lines, height-promptRows), p.Rule("", "", p.Width), " "+state, " "+p.Bold.Render(question))
}
