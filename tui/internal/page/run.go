package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// RunLine is a run's progress or its outcome, in one line.
func RunLine(p Page, r work.Run) string {
	title := " " + style.Cut(fleet.Clean(r.Title), p.Width/3)
	switch {
	case r.Active():
		return p.Accent.Render("◐") + title + "  " + runProgress(p, r)
	case r.Summary == nil && r.Cancelled:
		return p.Warn.Render("▲") + title + ": cancelled before anything was changed"
	case r.Summary == nil:
		return p.Bad.Render("✗") + title + ": " + fleet.Clean(r.Err.Error())
	}
	s, glyph := r.Summary, p.Good.Render("✓")
	if len(s.Failed) > 0 || s.Halted != "" {
		glyph = p.Bad.Render("✗")
	} else if !s.OK() {
		glyph = p.Warn.Render("▲")
	}
	var parts []string
	if s.Halted != "" {
		parts = append(parts, "halted")
	}
	if s.CancelledBy != "" {
		parts = append(parts, "cancelled by "+fleet.Clean(s.CancelledBy))
	}
	parts = append(parts, view.Totals(s)...)
	if len(parts) == 0 {
		parts = append(parts, "nothing was left to do")
	}
	return glyph + title + ": " + strings.Join(parts, ", ") + p.Faint.Render(" in "+took(r.Ended.Sub(r.Started)))
}

// ClaimLine is another process's run, in one line.
func ClaimLine(p Page, c fleet.Claim) string {
	state := view.Count(len(c.Nodes), "node") + " left"
	if c.CancelledBy != "" {
		state = "stopping…"
	}
	return p.Accent.Render("◐") + " " + style.Cut(fleet.Clean(c.Command),
		p.Width/4) + ", by " + p.Bold.Render(fleet.Clean(c.Who)) +
		"  " + state + p.Faint.Render("  "+style.Duration(p.Now.Sub(c.Since)))
}

// Claim is another process's run, in full.
func Claim(p Page, c fleet.Claim) []string {
	lines := slices.Concat([]string{" " + ClaimLine(p, c)}, p.hang("   ", c.String()),
		p.hang("   holds ", fleet.Fold(c.Nodes)))
	if c.CancelledBy != "" {
		lines = append(lines, p.hang("   cancelled by ", c.CancelledBy)...)
	}
	return lines
}

func runProgress(p Page, r work.Run) string {
	text := view.Count(r.StepsEnded, "step")
	switch {
	case r.Cancelled:
		text = "stopping…"
	case r.Steps > 0:
		text = fmt.Sprintf("%s %d/%d steps", p.Bar(r.StepsEnded, r.Steps, p.Width/6), r.StepsEnded, r.Steps)
	}
	if n := len(r.Failures); n > 0 {
		text += p.Bad.Render(fmt.Sprintf("  ✗ %d failed", n))
	}
	return text + p.Faint.Render("  "+style.Duration(p.Now.Sub(r.Started)))
}

// Run is a run's progress or its summary, in full.
func Run(p Page, r work.Run) []string {
	switch {
	case r.Active():
		lines := []string{" " + RunLine(p, r)}
		return slices.Concat(lines, atWork(p, r), nodeProblems(p, p.Bad.Render("✗ failed"), r.Failures),
			p.notes(r.Notes))
	case r.Summary == nil && r.Cancelled:
		return []string{" " + RunLine(p, r)}
	case r.Summary == nil:
		return append(p.hang(" "+p.Bad.Render("✗")+" ", r.Title+": nothing was changed"), p.Error(r.Err)...)
	}
	s, lines := r.Summary, []string{" " + RunLine(p, r)}
	list := func(lead, text string) {
		if text != "" {
			lines = append(lines, p.hang("   "+lead+" ", text)...)
		}
	}
	list(p.Bad.Render("✗ halted"), s.Halted)
	lines = slices.Concat(lines,
		nodeProblems(p, p.Bad.Render("✗ failed"), s.Failed),
		nodeProblems(p, p.Warn.Render("▲ blocked"), s.Blocked),
		nodeProblems(p, p.Warn.Render("▲ skipped"), s.Skipped))
	list(p.Warn.Render("▲ interrupted"), fleet.Fold(s.Interrupted))
	list(p.Good.Render("✓ done"), fleet.Fold(s.Done))
	list("● left running", fleet.Fold(s.Running))
	lines = append(lines, p.notes(r.Notes)...)
	for _, advice := range s.Next {
		list("›", "To "+advice.To+": "+advice.Command)
	}
	return lines
}

// shownAtWork is how many of a run's nodes get a line of their own.
const shownAtWork = 12

func atWork(p Page, r work.Run) (lines []string) {
	if p.Snapshot == nil {
		return nil
	}
	var nodes []*fleet.Node
	width := 0
	for _, name := range r.Nodes {
		if n := p.Snapshot.Node(name); n != nil && n.Working() {
			nodes, width = append(nodes, n), max(width, min(len(name), p.Width/4))
		}
	}
	if i := slices.IndexFunc(r.Waves, func(w plan.Wave) bool {
		return slices.Contains(w.Nodes, r.Latest.Node)
	}); i >= 0 && len(r.Waves) > 1 {
		lines = p.hang("   ", fmt.Sprintf("wave %d of %d: %s", i+1, len(r.Waves), r.Waves[i]))
	}
	for _, n := range nodes[:min(len(nodes), shownAtWork)] {
		lines = append(lines, "   "+style.Fit(fleet.Clean(n.Name), width)+gap+activity(p, n, p.Width-width-5))
	}
	if more := len(nodes) - shownAtWork; more > 0 {
		lines = append(lines, p.Faint.Render(fmt.Sprintf("   and %d more at work", more)))
	}
	return lines
}

func nodeProblems(p Page, lead string, setbacks []fleet.Setback) []string {
	return p.list(lead, view.Setbacks(setbacks))
}
