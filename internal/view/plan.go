package view

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Plan is a plan as people read it.
type Plan struct {
	// Title is the command, and Size counts its steps and nodes.
	Title, Size string
	// These are what is at stake, and must be seen before the plan is confirmed.
	Warnings, Quorum, Erases []string

	Refused, Skipped, Notes []string
	// Waves is empty if a lone wave would say nothing that the steps don't.
	Waves []plan.Wave
	Diffs []Diff
	// Groups has those with destructive steps first.
	Groups []Group
}

// Group is the nodes whose steps read the same.
type Group struct {
	// Nodes are their names, folded. Count is empty for one node, and otherwise such as " (3 nodes)".
	Nodes, Count string
	Steps        []Step
}

// Step is one line of a group.
type Step struct {
	Risk plan.Risk
	// After is empty, or such as " (after cp1)".
	Summary, After string
}

// OfPlan lays a plan out.
func OfPlan(p *plan.Plan) Plan {
	v := Plan{
		Title: titleOf(p.Request), Diffs: ofDiffs(p.Diffs),
		Size:     Count(len(p.Steps), "step") + " on " + Count(len(p.Nodes()), "node"),
		Warnings: p.Warnings, Quorum: p.Quorum, Refused: Refusals(p.Refusals), Skipped: Refusals(p.Skipped),
	}
	var erases []plan.Refusal
	for _, s := range p.Steps {
		if s.Binding.Erases != "" {
			erases = append(erases, plan.Refusal{Node: s.Node, Reason: s.Binding.Erases})
		}
	}
	v.Erases = Refusals(erases)
	// The notes repeat the quorum for readers of the JSON.
	v.Notes = slices.DeleteFunc(slices.Clone(p.Notes), func(note string) bool {
		return slices.ContainsFunc(p.Quorum, func(quorum string) bool { return strings.HasSuffix(note, quorum) })
	})
	if len(p.Waves) != 1 || len(p.Waves[0].Quorum) > 0 {
		v.Waves = p.Waves
	}
	var others []Group
	for _, g := range p.Groups() {
		if slices.ContainsFunc(g.Steps, func(s plan.GroupStep) bool { return s.Risk == plan.Destructive }) {
			v.Groups = append(v.Groups, ofGroup(g))
		} else {
			others = append(others, ofGroup(g))
		}
	}
	v.Groups = append(v.Groups, others...)
	return v
}

func ofGroup(g plan.Group) Group {
	v := Group{Nodes: fleet.Fold(g.Nodes)}
	if len(g.Nodes) > 1 {
		v.Count = " (" + Count(len(g.Nodes), "node") + ")"
	}
	for _, s := range g.Steps {
		line := Step{Risk: s.Risk, Summary: s.Summary}
		if len(s.Awaits) > 0 {
			line.After = " (after " + fleet.Fold(s.Awaits) + ")"
		}
		v.Steps = append(v.Steps, line)
	}
	return v
}

func titleOf(req plan.Request) string {
	if req.Verb == plan.Run {
		return req.RollingName()
	}
	return strings.TrimSpace(string(req.Verb) + " " + req.Argument)
}

// Diff is a heading, such as "/etc/motd on w[1-3]", and the lines of a unified diff, if there are any.
type Diff struct {
	Heading string
	Lines   []string
}

// shownVariants is how many different diffs of one file are shown. A template may give each node its own.
const shownVariants = 3

func ofDiffs(diffs []plan.Diff) (shown []Diff) {
	for len(diffs) > 0 {
		path := diffs[0].Path
		var others []string
		for variants := 0; len(diffs) > 0 && diffs[0].Path == path; diffs = diffs[1:] {
			d := diffs[0]
			heading := fleet.Clean(path) + " on " + fleet.Fold(d.Nodes)
			switch {
			case d.Reason != "":
				shown = append(shown, Diff{Heading: heading + ": not compared, since " + d.Reason})
			case variants < shownVariants:
				shown, variants = append(shown, Diff{heading, d.Lines}), variants+1
			default:
				others = append(others, d.Nodes...)
			}
		}
		if len(others) > 0 {
			shown = append(shown, Diff{Heading: fleet.Clean(path) + " on " + fleet.Fold(others) +
				": changes in other ways; plan for those nodes, or with --json, to see how"})
		}
	}
	return shown
}
