// Package view works out what the command line and the console both show.
// Each of those only adds colour and fits it in.
package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Refusals gives each reason once, after all the nodes that share it.
func Refusals(refusals []plan.Refusal) []string {
	var reasons []string
	nodes := map[string][]string{}
	for _, r := range refusals {
		if nodes[r.Reason] == nil {
			reasons = append(reasons, r.Reason)
		}
		nodes[r.Reason] = append(nodes[r.Reason], r.Node)
	}
	for i, reason := range reasons {
		reasons[i] = strings.TrimPrefix(fleet.Fold(slices.Compact(nodes[reason]))+": "+reason, ": ")
	}
	return reasons
}

// Setbacks is Refusals for the nodes that did not get through a run.
func Setbacks(setbacks []fleet.Setback) []string {
	refusals := make([]plan.Refusal, len(setbacks))
	for i, s := range setbacks {
		refusals[i] = plan.Refusal{Node: s.Node, Reason: s.Reason}
	}
	return Refusals(refusals)
}

// Totals counts a run's nodes by how they ended, as in "2 done" and "1 failed".
func Totals(s *fleet.Summary) []string {
	var totals []string
	add := func(n int, word string) {
		if n > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", n, word))
		}
	}
	add(len(s.Done), "done")
	add(len(s.Failed), "failed")
	add(len(s.Blocked), "blocked")
	add(len(s.Interrupted), "interrupted")
	add(len(s.Skipped), "skipped")
	return totals
}
