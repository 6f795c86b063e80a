package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

type execFlags struct {
	choice
	preview
	yes bool
}

func (a *app) execCommand() *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use:   "exec NODES -- COMMAND",
		Short: "Run a command on nodes, in parallel over SSH",
		Long: `Run a command on nodes, in parallel over SSH. Each line of output starts with "NAME: ".
The words after -- are joined with spaces and given to the node's sh, as ssh does.`,
		Example: "  rackhand exec 'w[01-04]' -- uptime\n  rackhand exec -l rack=a1 -- 'dmesg | tail -n 3'",
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || strings.TrimSpace(strings.Join(args[dash:], "")) == "" {
				return usagef("exec needs a command after --, as in: rackhand exec w01 -- uptime")
			}
			sel, err := f.selector(args[:dash])
			if err != nil {
				return err
			}
			return a.exec(a.work, &f, sel, strings.Join(args[dash:], " "))
		},
	}
	f.choice.register(cmd)
	f.registerUnsaved(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "don't ask, as it otherwise does at a terminal for --all and -l")
	return cmd
}

func (a *app) exec(ctx context.Context, f *execFlags, sel inventory.Selector, script string) error {
	switch err := f.checkUnsaved("exec"); {
	case err != nil:
		return err
	case sel.Empty():
		return usagef("exec needs node names, -l KEY=VALUE or --all")
	}
	if err := a.open(); err != nil {
		return err
	}
	if err := checkSelector(a, "exec", sel, f.offline); err != nil {
		return err
	}
	if a.options.ReadOnly && !f.plan {
		return errReadOnly
	}
	names, err := a.engine.Select(ctx, sel)
	if err != nil {
		return err
	}
	inv := a.engine.Inventory()
	shown := fleet.Clean(inv.Redact(script))
	intent := fmt.Sprintf("Run on %s (%s of %s):\n  %s\n", fleet.Fold(names),
		view.Count(len(names), "node"), inv.Name, shown)
	switch {
	case f.plan && a.json:
		err = a.out.Document(execPlan(inv, a.engine.StoreName(), names, shown))
	case len(names) == 0:
		a.err.Print("No node matches. Nothing to do.\n")
		return nil
	case f.plan:
		a.out.Print(intent)
	case a.attended() && !f.yes && (sel.All || len(sel.Labels) > 0):
		a.err.Print(intent)
		err = a.askYes("Go ahead?")
	}
	switch {
	case err != nil:
		return err
	case !f.plan:
		return a.execOn(ctx, names, script)
	case f.detailed && len(names) > 0:
		return exitAttention
	}
	return nil
}

// execPlan gives exec the shape of other plans. What a command risks is unknown, so it isn't called safe.
func execPlan(inv *inventory.Inventory, store string, names []string, script string) plan.Plan {
	p := plan.Plan{Version: output.JSONVersion, Inventory: inv.Name, Hash: inv.Hash, Store: store}
	for _, name := range names {
		p.Steps = append(p.Steps, plan.Step{
			ID: name + "/exec", Node: name, Action: "exec", Risk: plan.Disruptive, Summary: script,
		})
	}
	return render.PlanDocument(p)
}

type execJSON struct {
	Type   string    `json:"type"` // output or exit
	Time   time.Time `json:"time"`
	Node   string    `json:"node"`
	Stream string    `json:"stream,omitempty"`
	Status *int      `json:"status,omitempty"`
	Text   string    `json:"text"`
}

// execOn prints without the spool: the output is the result, so a slow reader must get all of it.
func (a *app) execOn(ctx context.Context, names []string, script string) error {
	a.busy.Store(true)
	failed := map[string]bool{}
	err := a.engine.Exec(ctx, names, script, func(e ops.ExecEvent) {
		event, to := execJSON{Type: "output", Time: time.Now(), Node: e.Node, Stream: "stdout", Text: e.Line}, a.out
		switch {
		case e.Ended:
			event.Type, event.Stream, event.Status, to = "exit", "", &e.Status, a.err
			if e.Problem != nil {
				event.Text, failed[e.Node] = e.Problem.Reason, true
			}
		case e.Stderr:
			event.Stream, to = "stderr", a.err
		}
		if a.json {
			a.out.Print(output.JSONLine(event))
		} else if !e.Ended || e.Problem != nil {
			to.Print(e.Node + ": " + event.Text + "\n")
		}
	})
	if err != nil || len(failed) == 0 {
		return err
	}
	if len(names) > 1 {
		which := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !failed[name] })
		a.err.Printf("rackhand: failed on %d of %d nodes: %s\n", len(failed), len(names), fleet.Fold(which))
	}
	return exitFailed
}
