package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// stopLimit is how long cancel waits for a run to let go of its nodes.
const stopLimit = time.Minute

// quietWait is how long it does so before it says what it is waiting for.
const quietWait = 3 * time.Second

type cancelFlags struct {
	choice
	preview
	yes bool
}

func cancelCommand(a *app) *cobra.Command {
	var f cancelFlags
	cmd := &cobra.Command{
		Use:   "cancel NODES",
		Short: "Stop the runs that have locked nodes, whoever started them",
		Long: `Stop the runs that have locked nodes, whoever started them, and wait until they have stopped.
A run stops as on Ctrl-C: on all its nodes, not only those named. apply then finishes the job.`,
		Example: "  rackhand cancel w03\n  rackhand cancel --all --plan",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := f.selector(args)
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), a, sel)
		},
	}
	f.choice.register(cmd)
	f.registerUnsaved(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "don't ask")
	return cmd
}

func (f *cancelFlags) run(ctx context.Context, a *app, sel inventory.Selector) error {
	switch err := f.checkUnsaved("cancel"); {
	case err != nil:
		return err
	case sel.Empty():
		return usagef("cancel needs node names, -l KEY=VALUE or --all")
	case a.options.ReadOnly && !f.plan:
		return errReadOnly
	}
	claims, err := a.claimsOn(ctx, sel, f.offline)
	if err != nil {
		return err
	}
	var intent string
	for _, c := range claims {
		intent += fmt.Sprintf("Cancel %s\n  It holds %s.\n", fleet.Clean(c.String()), fleet.Fold(c.Nodes))
		if c.Suspended != "" {
			intent += "  Its process is suspended.\n"
		}
	}
	switch {
	case f.plan && a.json:
		err = a.out.Document(cancelPlan(a.engine.Inventory(), a.engine.StoreName(), claims))
	case len(claims) == 0:
		a.err.Print("No run holds those nodes. Nothing to do.\n")
	case f.plan:
		a.out.Print(intent)
	default:
		a.err.Print(intent)
		return canceller{a.printer, a.asker(), a.engine, a.work}.stopRuns(ctx, claims, f.yes)
	}
	if err == nil && f.detailed && len(claims) > 0 {
		return exitAttention
	}
	return err
}

// claimsOn opens the engine, and lists the runs that have locked any of the chosen nodes.
func (a *app) claimsOn(ctx context.Context, sel inventory.Selector, offline bool) ([]fleet.Claim, error) {
	if err := a.open(); err != nil {
		return nil, err
	}
	if err := a.checkSelector("cancel", sel, offline); err != nil {
		return nil, err
	}
	names, err := a.engine.Select(ctx, sel)
	if err != nil {
		return nil, err
	}
	claims, err := a.engine.Claims(ctx)
	return slices.DeleteFunc(claims, func(c fleet.Claim) bool { return !holdsAny(c, names) }), err
}

func cancelPlan(inv *inventory.Inventory, store string, claims []fleet.Claim) plan.Plan {
	p := plan.Plan{Version: output.JSONVersion, Inventory: inv.Name, Hash: inv.Hash, Store: store}
	for _, c := range claims {
		for _, name := range c.Nodes {
			p.Steps = append(p.Steps, plan.Step{
				ID: name + "/cancel", Node: name, Action: "cancel", Risk: plan.Disruptive,
				Summary: "cancel " + c.String(),
			})
		}
	}
	return render.PlanDocument(p)
}

// A canceller asks runs to stop, and waits until they have.
type canceller struct {
	*printer
	asker  asker
	engine *ops.Engine
	work   context.Context // see lifetimes
}

// stopRuns cancels the runs that were shown, and none that has taken their nodes since.
func (k canceller) stopRuns(ctx context.Context, claims []fleet.Claim, yes bool) error {
	if !yes && !k.asker.attended() {
		return refusef("not confirmed: cancel needs --yes")
	} else if !yes {
		if err := k.asker.askYes("Go ahead?"); err != nil {
			return err
		}
	}
	var outcome error
	var asked []fleet.Claim
	for i, c := range claims {
		found, err := k.engine.Cancel(k.work, c.Run)
		switch {
		case err != nil && i == 0 && !found:
			return err
		case err != nil: // the other runs can still be stopped
			k.err.Printf("rackhand: %v\n", err)
			outcome = exitFailed
		case found:
			asked = append(asked, c)
		default:
			k.printEnded("Had ended already: ", c)
		}
	}
	limited, stop := context.WithTimeout(ctx, stopLimit)
	defer stop()
	for _, c := range asked {
		err := k.awaitEnd(limited, c)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			k.err.Printf("rackhand: %s was asked to stop, but not seen to: %v\n", fleet.Clean(c.String()), err)
			outcome = exitFailed
		default:
			k.printEnded("Stopped: ", c)
		}
	}
	return outcome
}

func (k canceller) printEnded(how string, c fleet.Claim) {
	text := how + fleet.Clean(c.String())
	if k.json {
		k.out.Print(output.JSONLine(fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: text}))
	} else {
		k.out.Print(text + "\n")
	}
}

func (k canceller) awaitEnd(ctx context.Context, claim fleet.Claim) error {
	start, told := time.Now(), false
	for {
		// It looks even after the limit, which an earlier run may have used up.
		claims, err := k.engine.Claims(k.work)
		i := slices.IndexFunc(claims, func(c fleet.Claim) bool { return c.Run == claim.Run })
		switch {
		case err != nil || i < 0:
			return err
		case claims[i].Suspended != "":
			return errors.New(claims[i].Suspended)
		case ctx.Err() != nil:
			return fmt.Errorf("it still holds nodes after %s. If its process is suspended, resume or end that",
				stopLimit)
		case !told && time.Since(start) > quietWait:
			// On another machine, a suspended process looks like a slow one.
			k.err.Printf("Waiting for %s. If that process is suspended, resume or end it.\n",
				fleet.Clean(claim.String()))
			told = true
		}
		time.Sleep(followPeriod)
	}
}
