package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/plan"
)

func (r *runner) savePlan(ctx context.Context, p *plan.Plan, path string) error {
	if len(p.Refusals) > 0 {
		r.err.Print("rackhand: a plan with refusals is not saved\n")
		return nil
	}
	data, err := r.engine.SavePlan(ctx, new(render.PlanDocument(*p)))
	if err != nil {
		return err
	}
	// A slip such as --out inventory.yaml must not cost the file.
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 {
		if _, err := plan.Load(old); err != nil {
			return usagef("--out: %s exists and is not a saved plan; choose another name, or remove it", path)
		}
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return usagef("--out: %w", err)
	}
	r.err.Print("Saved. To run it: rackhand apply --from " + command.Quote(path) + "\n")
	return nil
}

// checkFrom refuses whatever would make a saved plan's run differ from what was saved.
func checkFrom(cmd *cobra.Command, from string, names []string) (err error) {
	refused := []string{"label", "all", "except", "skip-failed", "force", "watch", "offline", "out"}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(refused, f.Name) {
			err = usagef("--%s can't go with --from, which runs the plan as it was saved", f.Name)
		}
	})
	if from == "" {
		return usagef("--from names no file") // an unset shell variable must not come to mean a plain apply
	}
	if len(names) > 0 {
		return usagef("--from takes no nodes; it runs the plan as it was saved")
	}
	return err
}

// planFor plans the request or, given --from, the one in that file.
func (r *runner) planFor(ctx context.Context, req plan.Request, from string) (*plan.Plan, error) {
	if from == "" {
		return r.engine.Plan(ctx, req)
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return nil, usagef("--from: %w", err)
	}
	p, err := r.engine.LoadPlan(ctx, data)
	if _, bad := errors.AsType[*ops.UsageError](err); bad {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return p, err
}
