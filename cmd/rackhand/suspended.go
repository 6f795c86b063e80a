package main

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// suspendedText has a line for each suspended run that holds one of the nodes.
func suspendedText(ctx context.Context, engine *ops.Engine, names []string) string {
	claims, _ := engine.Claims(ctx) // this only adds to what the command has to say
	var text string
	for _, c := range claims {
		if c.Suspended != "" && holdsAny(c, names) {
			text += fleet.Clean("The run on "+fleet.Fold(c.Nodes)+" can't go on: "+c.Suspended) + "\n"
		}
	}
	return text
}

// warnOfSuspended tells that waiting for a lock is no use. The planner does no I/O, and so can't know.
func (r *runner) warnOfSuspended(ctx context.Context, p *plan.Plan) {
	var names []string
	for _, refusal := range slices.Concat(p.Refusals, p.Skipped) {
		names = append(names, refusal.Node)
	}
	if len(names) > 0 {
		r.err.Print(suspendedText(ctx, r.engine, names))
	}
}

func holdsAny(c fleet.Claim, names []string) bool {
	return slices.ContainsFunc(c.Nodes, func(name string) bool { return slices.Contains(names, name) })
}
