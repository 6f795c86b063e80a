package page

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Targets names the nodes that an action was asked for. None means the whole inventory.
// A list that would push all else off the screen is only counted, and comes in full in the rest.
func (p Page) Targets(names, hidden []string) (lead, rest []string) {
	if len(names) == 0 {
		return p.Field("Targets", "the whole inventory"), nil
	}
	list := func(title string, names []string, count string) string {
		folded := fleet.Fold(names)
		if !p.long(folded) {
			return folded + count
		}
		rest = slices.Concat(rest, []string{""}, p.Field(title, folded))
		return style.Count(len(names), "node") + ", named below"
	}
	lead = style.Hang(p.label("Targets"), list("Named", names, " ("+style.Count(len(names), "node")+")"), p.Bold, p.Width)
	if len(hidden) > 0 {
		lead = append(lead, style.Hang(p.label(""), "▲ marked, but hidden by the filter: "+list("Hidden", hidden, ""), p.Warn, p.Width)...)
	}
	return lead, rest
}

// long reports whether a list of names takes more than about three lines.
func (p Page) long(folded string) bool { return len(folded) > 3*p.Width }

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
func (p Page) stakes(pl *plan.Plan) (lines []string) {
	list := func(label string, texts []string, textStyle lipgloss.Style) {
		for _, text := range texts {
			lines, label = append(lines, style.Hang(p.label(label), text, textStyle, p.Width)...), ""
		}
	}
	list("Warning", pl.Warnings, p.Risk(plan.Destructive))
	if names := pl.Destroys(); len(names) > 0 && len(names) != len(pl.Request.Select.Names) {
		text := fleet.Fold(names)
		if p.long(text) {
			text = style.Count(len(names), "node") + ", named below"
		}
		list("Destroys", []string{text}, p.Risk(plan.Destructive))
	}
	list("Quorum", pl.Quorum, p.Plain)
	var disks []string
	nodes := map[string][]string{}
	for _, s := range pl.Steps {
		if disk := s.Binding.Erases; disk != "" {
			if nodes[disk] == nil {
				disks = append(disks, disk)
			}
			nodes[disk] = append(nodes[disk], s.Node)
		}
	}
	for i, disk := range disks {
		disks[i] = fleet.Fold(slices.Compact(nodes[disk])) + ": " + disk
	}
	list("Erases", disks, p.Bad)
	return lines
}

func (p Page) waves(waves []plan.Wave) (lines []string) {
	if len(waves) == 1 && len(waves[0].Quorum) == 0 {
		return nil
	}
	for _, w := range waves {
		lines = append(lines, p.hang(p.Faint.Render(fmt.Sprintf("%4d  ", w.Number)), w.String())...)
	}
	return lines
}

// Plan puts what is at stake, refusals and notes before the steps, which may run to pages.
// targets is the rest of what Targets gave.
func (p Page) Plan(pl *plan.Plan, targets []string) []string {
	lines := p.stakes(pl)
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(append(lines, "", " "+title), body...)
		}
	}
	section(p.Bad.Bold(true).Render("Refused"), p.refusals(p.Bad.Render("✗"), pl.Refusals))
	section(p.Warn.Bold(true).Render("Left out"), p.refusals(p.Warn.Render("▲"), pl.Skipped))
	section(p.Bold.Render("Notes"), p.notes(slices.DeleteFunc(slices.Clone(pl.Notes), func(note string) bool {
		return slices.ContainsFunc(pl.Quorum, func(said string) bool { return strings.HasSuffix(note, said) })
	})))
	lines = append(lines, targets...)
	section(p.Bold.Render("Waves"), p.waves(pl.Waves))
	groups := pl.Groups()
	// What can't be undone must not be below the fold.
	slices.SortStableFunc(groups, func(a, b plan.Group) int { return harmless(a) - harmless(b) })
	for _, g := range groups {
		title := fleet.Fold(g.Nodes)
		if len(g.Nodes) > 1 {
			title += " (" + style.Count(len(g.Nodes), "node") + ")"
		}
		lines = append(append(lines, ""), style.Hang(" ", title, p.Bold, p.Width)...)
		for i, s := range g.Steps {
			lines = append(lines, p.step(i+1, s)...)
		}
	}
	return lines
}

func harmless(g plan.Group) int {
	if slices.ContainsFunc(g.Steps, func(s plan.GroupStep) bool { return s.Risk == plan.Destructive }) {
		return 0
	}
	return 1
}

func (p Page) step(number int, s plan.GroupStep) []string {
	text := s.Summary
	if len(s.Awaits) > 0 {
		text += " (after " + fleet.Fold(s.Awaits) + ")"
	}
	lead := p.Faint.Render(fmt.Sprintf("%4d  ", number))
	if s.Risk == plan.Safe {
		return p.hang(lead, text)
	}
	return p.hang(lead+p.Risk(s.Risk).Render(string(s.Risk)+":")+" ", text)
}

func (p Page) notes(notes []string) []string {
	var lines []string
	for _, note := range notes {
		lines = append(lines, p.hang("   · ", note)...)
	}
	return lines
}

// refusals gives each reason once, for all the nodes that share it.
func (p Page) refusals(glyph string, refusals []plan.Refusal) []string {
	var reasons, lines []string
	nodes := map[string][]string{}
	for _, r := range refusals {
		if nodes[r.Reason] == nil {
			reasons = append(reasons, r.Reason)
		}
		nodes[r.Reason] = append(nodes[r.Reason], r.Node)
	}
	for _, reason := range reasons {
		lines = append(lines, p.hang("   "+glyph+" ", fleet.Fold(nodes[reason])+": "+reason)...)
	}
	return lines
}

// Error draws an error of the engine's in full.
func (p Page) Error(err error) []string {
	glyph := p.Bad.Render("✗")
	if refused, ok := errors.AsType[*ops.RefusedError](err); ok {
		return append(p.hang("   "+glyph+" ", refused.Reason), p.refusals(glyph, refused.Refusals)...)
	}
	var lines []string
	for line := range strings.Lines(err.Error()) {
		lines, glyph = append(lines, p.hang("   "+glyph+" ", strings.TrimSpace(line))...), " "
	}
	return lines
}
