// Package render turns plans, runs and snapshots into the text and JSON of the command line. It does no I/O.
package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

var riskColors = map[plan.Risk]output.Color{
	plan.Safe: output.Faint, plan.Disruptive: output.Yellow, plan.Destructive: output.Red,
}

// PlanDocument is the plan for --json, in which no list is null.
func PlanDocument(p plan.Plan) plan.Plan {
	p.Steps, p.Refusals, p.Skipped, p.Notes = output.List(slices.Clone(p.Steps)),
		output.List(p.Refusals), output.List(p.Skipped), output.List(p.Notes)
	for i := range p.Steps {
		p.Steps[i].After = output.List(p.Steps[i].After)
	}
	return p
}

// Plan is all of a plan but its closing line.
func Plan(pal output.Palette, p *plan.Plan, path string) string {
	v := view.OfPlan(p)
	title := "Plan: " + v.Title
	if p.Request.Offline {
		title += " (offline: no node was asked)"
	}
	heading := fmt.Sprintf("%s\nInventory: %s (%s)\nStore:     %s\n", pal.Paint(output.Bold, title),
		p.Inventory, path, p.Store)
	blocks := []string{Warnings(pal, v.Warnings), heading}
	for _, group := range v.Groups {
		blocks = append(blocks, groupText(pal, group))
	}
	for _, diff := range v.Diffs {
		blocks = append(blocks, diffText(pal, diff))
	}
	// A terminal shows the end of a long plan, so what is at stake comes last.
	blocks = append(blocks, wavesText(pal, v.Waves), Notes(pal, v.Notes),
		listText(pal, output.Bold, "Quorum", v.Quorum), listText(pal, output.Red, "Erases", v.Erases),
		listText(pal, output.Yellow, "Skipped", v.Skipped), listText(pal, output.Red, "Refused", v.Refused))
	return strings.Join(slices.DeleteFunc(blocks, func(b string) bool { return b == "" }), "\n") + "\n"
}

func groupText(pal output.Palette, group view.Group) string {
	var b strings.Builder
	b.WriteString(pal.Paint(output.Bold, group.Nodes) + group.Count + "\n")
	for _, step := range group.Steps {
		word := string(step.Risk)
		if step.Risk == plan.Destructive {
			word = strings.ToUpper(word)
		}
		padding := strings.Repeat(" ", len(plan.Destructive)-len(word))
		fmt.Fprintf(&b, "  %s%s  %s%s\n", pal.Paint(riskColors[step.Risk], word), padding,
			fleet.Clean(step.Summary), pal.Paint(output.Faint, step.After))
	}
	return b.String()
}

var diffColors = map[byte]output.Color{'+': output.Green, '-': output.Red, '@': output.Faint}

func diffText(pal output.Palette, diff view.Diff) string {
	var b strings.Builder
	b.WriteString(pal.Paint(output.Bold, diff.Heading) + "\n")
	for _, line := range diff.Lines {
		if color, marked := diffColors[(line + " ")[0]]; marked {
			line = pal.Paint(color, line)
		}
		b.WriteString("  " + line + "\n")
	}
	return b.String()
}

func wavesText(pal output.Palette, waves []plan.Wave) string {
	if len(waves) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(pal.Paint(output.Bold, "Waves:") + "\n")
	for _, wave := range waves {
		fmt.Fprintf(&b, "  %*d  %s\n", len(strconv.Itoa(len(waves))), wave.Number, fleet.Clean(wave.String()))
	}
	return b.String()
}

// Warnings gives each a line of its own.
func Warnings(pal output.Palette, warnings []string) string {
	var b strings.Builder
	for _, warning := range warnings {
		b.WriteString(pal.Paint(output.Red, "Warning: "+fleet.Clean(warning)) + "\n")
	}
	return b.String()
}

// Notes lists them under a title. With none, it is empty.
func Notes(pal output.Palette, notes []string) string {
	return listText(pal, output.Bold, "Notes", notes)
}

// Refusals lists them under a title, with nodes that share a reason folded into a range.
func Refusals(pal output.Palette, refusals []plan.Refusal) string {
	return listText(pal, output.Red, "Refused", view.Refusals(refusals))
}

// listText puts lines under a title. With no lines, it is empty.
func listText(pal output.Palette, t output.Color, title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(pal.Paint(t, title+":") + "\n")
	for _, line := range lines {
		b.WriteString("  " + fleet.Clean(line) + "\n")
	}
	return b.String()
}

// PlanClosing counts the steps and, with hint, says how to confirm them.
func PlanClosing(pal output.Palette, p *plan.Plan, hint bool) string {
	if len(p.Refusals) > 0 {
		line := fmt.Sprintf("%s: nothing can run as it stands.", view.Count(len(p.Refusals), "refusal"))
		if len(p.Steps) > 0 {
			line += " --skip-failed goes on without the refused nodes."
		}
		return line + "\n"
	}
	if len(p.Steps) == 0 {
		return "Nothing to do.\n"
	}
	risks := map[plan.Risk]int{}
	for _, step := range p.Steps {
		risks[step.Risk]++
	}
	var parts []string
	for _, risk := range []plan.Risk{plan.Destructive, plan.Disruptive, plan.Safe} {
		if risks[risk] > 0 {
			parts = append(parts, pal.Paint(riskColors[risk], fmt.Sprintf("%d %s", risks[risk], risk)))
		}
	}
	line := fmt.Sprintf("%s on %s: %s.", view.Count(len(p.Steps), "step"),
		view.Count(len(p.Nodes()), "node"), strings.Join(parts, ", "))
	switch {
	case !hint:
	case p.Phrase() != "":
		line += fmt.Sprintf(" To confirm: type %q, or pass --confirm %s.", p.Phrase(),
			command.Quote(fleet.Fold(p.Destroys())))
	case p.Asks():
		line += " To confirm: answer y, or pass --yes."
	default:
		line += " It runs without asking."
	}
	return line + "\n"
}
