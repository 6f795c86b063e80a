package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// stopLimit is how long cancel waits for a run to let go of its nodes.
const stopLimit = time.Minute

type cancelFlags struct {
	choice
	preview
	yes bool
}

func (a *app) cancelCommand() *cobra.Command {
	var f cancelFlags
	cmd := &cobra.Command{
		Use:   "cancel NODES",
		Short: "Stop the runs that hold nodes, whoever started them",
		Long: `Stop the runs that hold nodes, whoever started them, and wait until they have stopped.
A run stops as on Ctrl-C: on all its nodes, not only those named. apply then finishes the job.`,
		Example: "  rackhand cancel w03\n  rackhand cancel --all --plan",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := f.selector(args)
			if err != nil {
				return err
			}
			return a.cancel(cmd.Context(), &f, sel)
		},
	}
	f.choice.register(cmd)
	f.preview.register(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "don't ask")
	return cmd
}

func (a *app) cancel(ctx context.Context, f *cancelFlags, sel inventory.Selector) error {
	switch err := f.check(); {
	case err != nil:
		return err
	case sel.Empty():
		return usagef("cancel needs node names, -l KEY=VALUE or --all")
	case f.offline && sel.Live():
		return usagef("cancel can't choose nodes by their state with --offline")
	case a.options.ReadOnly && !f.plan:
		return errReadOnly
	}
	claims, err := a.claimsOn(ctx, sel)
	if err != nil {
		return err
	}
	var intent string
	for _, c := range claims {
		intent += fmt.Sprintf("Cancel %s\n  It holds %s.\n", fleet.Clean(c.String()), fleet.Fold(c.Nodes))
	}
	switch {
	case f.plan && a.json:
		err = a.out.document(cancelPlan(a.engine.Inventory(), claims))
	case len(claims) == 0:
		a.err.print("No run holds those nodes. Nothing to do.\n")
	case f.plan:
		a.out.print(intent)
	default:
		a.err.print(intent)
		return a.stopRuns(ctx, claims, f.yes)
	}
	if err == nil && f.detailed && len(claims) > 0 {
		return exitAttention
	}
	return err
}

// claimsOn opens the engine, and lists the runs that hold any of the chosen nodes.
func (a *app) claimsOn(ctx context.Context, sel inventory.Selector) ([]fleet.Claim, error) {
	if err := a.open(); err != nil {
		return nil, err
	}
	names, err := a.engine.Select(ctx, sel)
	if err != nil {
		return nil, err
	}
	claims, err := a.engine.Claims(ctx)
	return slices.DeleteFunc(claims, func(c fleet.Claim) bool {
		return !slices.ContainsFunc(c.Nodes, func(name string) bool { return slices.Contains(names, name) })
	}), err
}

func cancelPlan(inv *inventory.Inventory, claims []fleet.Claim) plan.Plan {
	p := plan.Plan{Version: jsonVersion, Inventory: inv.Name, Hash: inv.Hash, Store: inv.Store}
	for _, c := range claims {
		for _, name := range c.Nodes {
			p.Steps = append(p.Steps, plan.Step{ID: name + "/cancel", Node: name, Action: "cancel", Risk: plan.Disruptive, Summary: "cancel " + c.String()})
		}
	}
	return planDocument(p)
}

// stopRuns cancels the runs that were shown, and none that has taken their nodes since.
func (a *app) stopRuns(ctx context.Context, claims []fleet.Claim, yes bool) error {
	if !yes && !a.attended() {
		return refusef("not confirmed: cancel needs --yes")
	} else if !yes {
		if err := a.askYes("Go ahead?"); err != nil {
			return err
		}
	}
	outcomes := make([]string, len(claims))
	for i, c := range claims {
		switch found, err := a.engine.Cancel(a.work, c.Run); {
		case err != nil && i == 0 && !found:
			return err
		case err != nil:
			a.err.printf("rackhand: %v\n", err)
			return exitFailed
		case found:
			outcomes[i] = "Stopped: "
		default:
			outcomes[i] = "Had ended already: "
		}
	}
	limited, stop := context.WithTimeout(ctx, stopLimit)
	defer stop()
	for i, c := range claims {
		if err := a.awaitEnd(limited, c.Run); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			a.err.printf("rackhand: %s was asked to stop, but not seen to: %v\n", fleet.Clean(c.String()), err)
			return exitFailed
		}
		if text := outcomes[i] + fleet.Clean(c.String()); a.json {
			a.out.print(jsonLine(fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: text}))
		} else {
			a.out.print(text + "\n")
		}
	}
	return nil
}

func (a *app) awaitEnd(ctx context.Context, run string) error {
	for {
		claims, err := a.engine.Claims(ctx)
		if ctx.Err() != nil {
			return fmt.Errorf("it still holds nodes after %s. If its process is suspended, resume or end that", stopLimit)
		}
		if err != nil || !slices.ContainsFunc(claims, func(c fleet.Claim) bool { return c.Run == run }) {
			return err
		}
		time.Sleep(followPeriod)
	}
}
