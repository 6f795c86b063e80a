package main

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// suspendedText has a line for each suspended run that holds one of the nodes.
func (a *app) suspendedText(ctx context.Context, names []string) string {
	claims, _ := a.engine.Claims(ctx) // this only adds to what the command has to say
	var text string
	for _, c := range claims {
		if c.Suspended != "" && holdsAny(c, names) {
			text += fleet.Clean("The run on "+fleet.Fold(c.Nodes)+" can't go on: "+c.Suspended) + "\n"
		}
	}
	return text
}

// warnOfSuspended tells that waiting for a lock is no use. The planner does no I/O, and so can't know.
func (a *app) warnOfSuspended(ctx context.Context, p *plan.Plan) {
	var names []string
	for _, r := range slices.Concat(p.Refusals, p.Skipped) {
		names = append(names, r.Node)
	}
	if len(names) > 0 {
		a.err.Print(a.suspendedText(ctx, names))
	}
}

func holdsAny(c fleet.Claim, names []string) bool {
	return slices.ContainsFunc(c.Nodes, func(name string) bool { return slices.Contains(names, name) })
}
