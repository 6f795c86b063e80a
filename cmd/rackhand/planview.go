package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

var riskTints = map[plan.Risk]tint{plan.Safe: faint, plan.Disruptive: yellow, plan.Destructive: red}

func planDocument(p plan.Plan) plan.Plan {
	p.Steps, p.Refusals, p.Skipped, p.Notes = list(slices.Clone(p.Steps)), list(p.Refusals), list(p.Skipped), list(p.Notes)
	for i := range p.Steps {
		p.Steps[i].After = list(p.Steps[i].After)
	}
	return p
}

// planText is all of a plan but its closing line.
func planText(pal palette, p *plan.Plan, path string) string {
	title := strings.TrimSpace(fmt.Sprintf("Plan: %s %s", p.Request.Verb, p.Request.Argument))
	if p.Request.Offline {
		title += " (offline: no node was asked)"
	}
	heading := fmt.Sprintf("%s\nInventory: %s (%s)\nStore:     %s\n", pal.paint(bold, title), p.Inventory, path, p.Store)
	blocks := []string{warningsText(pal, p.Warnings), heading}
	for _, group := range p.Groups() {
		blocks = append(blocks, groupText(pal, group))
	}
	blocks = append(blocks, wavesText(pal, p.Waves), notesText(pal, p.Notes), refusalsText(pal, yellow, "Skipped", p.Skipped), refusalsText(pal, red, "Refused", p.Refusals))
	return strings.Join(slices.DeleteFunc(blocks, func(b string) bool { return b == "" }), "\n") + "\n"
}

func groupText(pal palette, group plan.Group) string {
	var b strings.Builder
	b.WriteString(pal.paint(bold, fleet.Fold(group.Nodes)))
	if len(group.Nodes) > 1 {
		fmt.Fprintf(&b, " (%d nodes)", len(group.Nodes))
	}
	b.WriteString("\n")
	for _, step := range group.Steps {
		word := string(step.Risk)
		if step.Risk == plan.Destructive {
			word = strings.ToUpper(word)
		}
		fmt.Fprintf(&b, "  %s%*s  %s", pal.paint(riskTints[step.Risk], word), len(plan.Destructive)-len(word), "", fleet.Clean(step.Summary))
		if len(step.Awaits) > 0 {
			b.WriteString(pal.paint(faint, " (after "+fleet.Fold(step.Awaits)+")"))
		}
		b.WriteString("\n")
	}
	return b.String()
}

func wavesText(pal palette, waves []plan.Wave) string {
	if len(waves) == 0 || len(waves) == 1 && len(waves[0].Quorum) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(pal.paint(bold, "Waves:") + "\n")
	for _, wave := range waves {
		fmt.Fprintf(&b, "  %*d  %s\n", len(strconv.Itoa(len(waves))), wave.Number, fleet.Clean(wave.String()))
	}
	return b.String()
}

func warningsText(pal palette, warnings []string) string {
	var b strings.Builder
	for _, warning := range warnings {
		b.WriteString(pal.paint(red, "Warning: "+fleet.Clean(warning)) + "\n")
	}
	return b.String()
}

func notesText(pal palette, notes []string) string {
	if len(notes) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(pal.paint(bold, "Notes:") + "\n")
	for _, note := range notes {
		b.WriteString("  " + fleet.Clean(note) + "\n")
	}
	return b.String()
}

// refusalsText lists nodes under a title, with a line for each distinct reason.
func refusalsText(pal palette, t tint, title string, refusals []plan.Refusal) string {
	if len(refusals) == 0 {
		return ""
	}
	var reasons []string
	nodes := map[string][]string{}
	for _, r := range refusals {
		if nodes[r.Reason] == nil {
			reasons = append(reasons, r.Reason)
		}
		nodes[r.Reason] = append(nodes[r.Reason], r.Node)
	}
	var b strings.Builder
	b.WriteString(pal.paint(t, title+":") + "\n")
	for _, reason := range reasons {
		line := strings.TrimPrefix(fleet.Fold(slices.Compact(nodes[reason]))+": "+reason, ": ")
		b.WriteString("  " + fleet.Clean(line) + "\n")
	}
	return b.String()
}

// planClosing counts the steps and, with hint, says how to confirm them.
func planClosing(pal palette, p *plan.Plan, hint bool) string {
	if len(p.Refusals) > 0 {
		line := fmt.Sprintf("%s: nothing can run as it stands.", count(len(p.Refusals), "refusal"))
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
			parts = append(parts, pal.paint(riskTints[risk], fmt.Sprintf("%d %s", risks[risk], risk)))
		}
	}
	line := fmt.Sprintf("%s on %s: %s.", count(len(p.Steps), "step"), count(len(p.Nodes()), "node"), strings.Join(parts, ", "))
	switch {
	case !hint:
	case p.Phrase() != "":
		line += fmt.Sprintf(" To confirm: type %q, or pass --confirm %s.", p.Phrase(), quote(fleet.Fold(p.Destroys())))
	case p.Asks():
		line += " To confirm: answer y, or pass --yes."
	default:
		line += " It runs without asking."
	}
	return line + "\n"
}
