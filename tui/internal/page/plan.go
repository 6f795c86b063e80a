package page

import (
	"fmt"
	"slices"

	"github.com/charmbracelet/lipgloss"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Targets names the nodes that an action was asked for. None means the whole inventory.
// A list that would push all else off the screen is only counted, and comes in full in the rest.
func Targets(p Page, names, hidden []string) (lead, rest []string) {
	if len(names) == 0 {
		return p.Field("Targets", "the whole inventory"), nil
	}
	list := func(title string, names []string, count string) string {
		folded := fleet.Fold(names)
		if !isLong(p, folded) {
			return folded + count
		}
		rest = slices.Concat(rest, []string{""}, p.Field(title, folded))
		return view.Count(len(names), "node") + ", named below"
	}
	lead = style.Hang(p.label("Targets"), list("Named", names, " ("+view.Count(len(names), "node")+")"),
		p.Bold, p.Width)
	if len(hidden) > 0 {
		lead = append(lead, style.Hang(p.label(""), "▲ marked, but hidden by the filter: "+list("Hidden", hidden, ""),
			p.Warn, p.Width)...)
	}
	return lead, rest
}

// isLong reports whether a list of names takes more than about three lines.
func isLong(p Page, folded string) bool { return len(folded) > 3*p.Width }

// Risk is the style of a risk's word.
func (p Page) Risk(risk plan.Risk) lipgloss.Style {
	switch risk {
	case plan.Destructive:
		return p.Bad.Bold(true)
	case plan.Disruptive:
		return p.Warn
	}
	return p.Plain
}

// stakes are the few lines that must be read before a plan is confirmed.
func stakes(p Page, pl *plan.Plan, v view.Plan) (lines []string) {
	list := func(label string, texts []string, textStyle lipgloss.Style) {
		for _, text := range texts {
			lines, label = append(lines, style.Hang(p.label(label), text, textStyle, p.Width)...), ""
		}
	}
	list("Warning", v.Warnings, p.Risk(plan.Destructive))
	if names := pl.Destroys(); len(names) > 0 && len(names) != len(pl.Request.Select.Names) {
		text := fleet.Fold(names)
		if isLong(p, text) {
			text = view.Count(len(names), "node") + ", named below"
		}
		list("Destroys", []string{text}, p.Risk(plan.Destructive))
	}
	list("Quorum", v.Quorum, p.Plain)
	list("Erases", v.Erases, p.Bad)
	return slices.Concat(lines, p.Field("Files", changedFiles(pl.Diffs)), p.Field("Canary", canaries(p, v.Waves)))
}

// canaries is a line for the top of a plan, since the waves may begin below the first screen.
func canaries(p Page, waves []plan.Wave) string {
	var names []string
	for _, w := range waves {
		if w.Canary {
			names = append(names, w.Nodes...)
		}
	}
	if len(names) == 0 {
		return ""
	}
	text := fleet.Fold(names)
	if isLong(p, text) {
		text = view.Count(len(names), "node")
	}
	return text + "; a failure there stops the run"
}

func waveLines(p Page, waves []plan.Wave) (lines []string) {
	for _, w := range waves {
		lines = append(lines, p.hang(p.Faint.Render(fmt.Sprintf("%4d  ", w.Number)), w.String())...)
	}
	return lines
}

// Plan puts what is at stake, refusals and notes before the steps, which may run to pages.
// targets is the rest of what Targets gave.
func Plan(p Page, pl *plan.Plan, targets []string) []string {
	v := view.OfPlan(pl)
	lines := stakes(p, pl, v)
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(append(lines, "", " "+title), body...)
		}
	}
	section(p.Bad.Bold(true).Render("Refused"), p.list(p.Bad.Render("✗"), v.Refused))
	section(p.Warn.Bold(true).Render("Left out"), p.list(p.Warn.Render("▲"), v.Skipped))
	section(p.Bold.Render("Notes"), p.notes(v.Notes))
	lines = append(lines, targets...)
	for _, d := range v.Diffs {
		lines = append(append(lines, ""), diffLines(p, d)...)
	}
	section(p.Bold.Render("Waves"), waveLines(p, v.Waves))
	for _, g := range v.Groups {
		lines = append(append(lines, ""), style.Hang(" ", g.Nodes+g.Count, p.Bold, p.Width)...)
		for i, s := range g.Steps {
			lines = append(lines, stepLines(p, i+1, s)...)
		}
	}
	return lines
}

func stepLines(p Page, number int, s view.Step) []string {
	text := s.Summary + s.After
	lead := p.Faint.Render(fmt.Sprintf("%4d  ", number))
	if s.Risk == plan.Safe {
		return p.hang(lead, text)
	}
	return p.hang(lead+p.Risk(s.Risk).Render(string(s.Risk)+":")+" ", text)
}
