package tui

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// A candidate is a run that can be cancelled, in this process or another.
type candidate struct {
	title, effect string
	line          func() string
	cancel        func()
}

// candidates has this console's runs first, each kind newest first.
func candidates(m *model) []candidate {
	var all []candidate
	for _, r := range slices.Backward(m.cancellable()) {
		all = append(all, candidate{
			title: r.Title, effect: "Steps under way are stopped. A retry goes on from there.",
			line:   func() string { return page.RunLine(m.page, m.state.Runs[r.ID]) },
			cancel: func() { m.runner.Cancel(r.ID) },
		})
	}
	for _, c := range slices.Backward(m.state.Others) {
		if c.CancelledBy == "" {
			all = append(all, candidate{
				title:  c.Who + "'s " + c.Command,
				effect: "It stops on " + fleet.Fold(c.Nodes) + ". A retry goes on from there.",
				line:   func() string { return page.ClaimLine(m.page, c) },
				cancel: func() { m.runner.CancelOther(c.Run) },
			})
		}
	}
	return all
}

// cancelPrompt asks which run to stop. It offers those that ran when it opened.
type cancelPrompt struct {
	promptDelay
	runs []candidate
	at   int
}

func askToCancel(m *model) {
	c := &cancelPrompt{runs: candidates(m)}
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
	c.runs[c.at].cancel()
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
		lines[i] = lead + r.line()
	}
	if len(c.runs) > 1 {
		title += " (j and k choose)"
	}
	if c.open {
		question = p.Bold.Render("Cancel " + style.Cut(fleet.Clean(c.runs[c.at].title), p.Width-16) + "? [y/N]")
	}
	window := scroll{top: c.at}
	return append(window.frame(m, title, lines, height-promptRows), p.Rule("", "", p.Width),
		" "+fleet.Clean(c.runs[c.at].effect), " "+question)
}

func cannotCancel(m *model) string {
	if m.readOnly {
		return "rackhand is read-only"
	}
	return textIf(len(candidates(m)) == 0, "nothing is running")
}
