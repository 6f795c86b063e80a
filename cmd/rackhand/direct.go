package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// direct is what exec and copy share, which reach nodes with no planner: choosing nodes, --plan, and the question.
type direct struct {
	choice
	preview
	yes bool
}

func (d *direct) register(cmd *cobra.Command) {
	d.choice.register(cmd)
	d.registerUnsaved(cmd)
	cmd.Flags().BoolVarP(&d.yes, "yes", "y", false, "don't ask, as it otherwise does at a terminal for --all and -l")
}

// A directJob is what is to be done on each node.
type directJob struct {
	command string
	lead    string // the words before the nodes, as in "Run on"
	summary string
	risk    plan.Risk
	// run reports each node that fails.
	run func(names []string, failed func(node string)) error
}

func (d *direct) carryOut(ctx context.Context, a *app, words []string, job directJob) error {
	sel, err := d.selector(words)
	if err != nil {
		return err
	}
	switch err := d.checkUnsaved(job.command); {
	case err != nil:
		return err
	case sel.Empty():
		return usagef("%s needs node names, -l KEY=VALUE or --all", job.command)
	}
	if err := a.open(); err != nil {
		return err
	}
	if err := a.checkSelector(job.command, sel, d.offline); err != nil {
		return err
	}
	if a.options.ReadOnly && !d.plan {
		return errReadOnly
	}
	names, retired, err := a.engine.SelectUnretired(ctx, sel)
	if err != nil {
		return err
	}
	if len(retired) > 0 {
		a.err.Printf("rackhand: left out, as retired: %s. To reach a retired node, name it\n", fleet.Fold(retired))
	}
	inv := a.engine.Inventory()
	job.summary = fleet.Clean(inv.Redact(job.summary))
	intent := fmt.Sprintf("%s %s (%s of %s):\n  %s\n", job.lead, fleet.Fold(names),
		view.Count(len(names), "node"), inv.Name, job.summary)
	switch {
	case d.plan && a.json:
		err = a.out.Document(job.plan(a, names, retired))
	case len(names) == 0:
		a.err.Print("No node matches. Nothing to do.\n")
		return nil
	case d.plan:
		a.out.Print(intent)
	case a.asker().attended() && !d.yes && (sel.All || len(sel.Labels) > 0):
		a.err.Print(intent)
		err = a.asker().askYes("Go ahead?")
	}
	switch {
	case err != nil:
		return err
	case !d.plan:
		return job.runOn(a, names)
	case d.detailed && len(names) > 0:
		return exitAttention
	}
	return nil
}

// plan gives the job the shape of other plans.
func (job directJob) plan(a *app, names, retired []string) plan.Plan {
	inv := a.engine.Inventory()
	p := plan.Plan{Version: output.JSONVersion, Inventory: inv.Name, Hash: inv.Hash, Store: a.engine.StoreName()}
	for _, name := range names {
		p.Steps = append(p.Steps, plan.Step{
			ID: name + "/" + job.command, Node: name, Action: plan.Action(job.command), Risk: job.risk,
			Summary: job.summary,
		})
	}
	for _, name := range retired {
		p.Skipped = append(p.Skipped, plan.Refusal{Node: name, Reason: "it is retired"})
	}
	return render.PlanDocument(p)
}

func (job directJob) runOn(a *app, names []string) error {
	failed := map[string]bool{}
	err := job.run(names, func(node string) { failed[node] = true })
	if err != nil || len(failed) == 0 {
		return err
	}
	if len(names) > 1 {
		which := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !failed[name] })
		a.err.Printf("rackhand: failed on %d of %d nodes: %s\n", len(failed), len(names), fleet.Fold(which))
	}
	return exitFailed
}
