package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/plan"
)

// preview is the flags with which a command only says what it would do.
type preview struct {
	plan, offline, detailed bool
	out                     string
}

func (p *preview) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.plan, "plan", false, "print what would be done, and change nothing")
	cmd.Flags().BoolVar(&p.offline, "offline", false, "with --plan: go by the inventory and the store alone")
	cmd.Flags().BoolVar(&p.detailed, "detailed-exitcode", false, "with --plan: exit 2 when there are steps")
	cmd.Flags().StringVar(&p.out, "out", "", "with --plan: save the plan in `FILE`, for apply --from")
}

func (p *preview) check() error {
	switch {
	case p.offline && !p.plan:
		return usagef("--offline needs --plan")
	case p.out != "" && !p.plan:
		return usagef("--out needs --plan")
	case p.out != "" && p.offline:
		return usagef("an offline plan can't be run, so --out can't go with --offline")
	case p.detailed && !p.plan:
		return usagef("--detailed-exitcode needs --plan")
	}
	return nil
}

// registerUnsaved is register for a command that doesn't go through the planner, so that apply --from can't run it.
func (p *preview) registerUnsaved(cmd *cobra.Command) {
	p.register(cmd)
	cmd.Flags().Lookup("out").Usage = "refused: this command's plan can't be saved in a `FILE` for apply --from"
}

func (p *preview) checkUnsaved(name string) error {
	if p.out != "" {
		return usagef("apply --from can't run %s, so --out can't save its plan. To keep a copy, use: --plan --json >%s",
			name, command.Quote(p.out))
	}
	return p.check()
}

// change is the flags of a command that changes things.
type change struct {
	request *command.Flags
	preview
	yes     bool
	confirm []string
	// Only apply has these.
	from  string
	watch bool
}

// changeFlags are those that register adds, besides --plan.
var changeFlags = []string{
	"label", "all", "except", "offline", "detailed-exitcode", "out", "yes", "confirm", "skip-failed", "force",
}

// plainApply has the flags that all commands that change things share, and no others.
var plainApply = command.Command{Verb: plan.Apply}

func (c *change) register(cmd *cobra.Command, of command.Command) {
	flags := cmd.Flags()
	c.request = of.Register(flags)
	c.preview.register(cmd)
	flags.BoolVarP(&c.yes, "yes", "y", false, "confirm a plan that has no destructive step")
	flags.Var((*command.Repeated)(&c.confirm), "confirm",
		"confirm a destructive plan, by naming exactly the `NODES` with destructive steps")
}

func (c *change) toRequest(names []string) (plan.Request, error) {
	req, err := c.request.Request(names)
	switch {
	case c.watch && c.plan:
		return req, usagef("--watch changes things, so it can't go with --plan")
	case err != nil:
		return req, &ops.UsageError{Err: err}
	}
	req.Offline = c.offline
	return req, c.check()
}

func (c *change) consent() (ops.Consent, error) {
	names, err := inventory.Expand(c.confirm...)
	switch {
	case err != nil:
		return ops.Consent{}, usagef("--confirm: %w", err)
	case len(c.confirm) > 0 && len(names) == 0:
		return ops.Consent{}, usagef("--confirm names no node")
	}
	return ops.Consent{Yes: c.yes, Nodes: names}, nil
}

var errReadOnly = refusef("refused: rackhand is read-only; --plan shows what this would do")

// run plans a request and, unless that was all that was asked, confirms and applies it.
func (c *change) run(ctx context.Context, a *app, names []string) error {
	req, err := c.toRequest(names)
	if err != nil {
		return err
	}
	consent, err := c.consent()
	if err != nil {
		return err
	}
	if err := a.open(); err != nil {
		return err
	}
	a.warnOfUnmatched(req.Select)
	r := &runner{a.printer, a.lifetimes, a.asker(), a.engine, a.options.ReadOnly}
	if c.plan {
		return r.showPlan(ctx, req, c)
	}
	report := &reporter{
		printer: a.printer, flags: &a.globalFlags, engine: a.engine, interrupt: a.interrupt,
		findings: req.Verb == plan.Discover,
	}
	err = r.carryOut(a.work, req, consent, c, report)
	if refused, ok := errors.AsType[*ops.RefusedError](err); ok {
		report.refused(refused)
	}
	return err
}

// A runner takes a request from its plan, through the question, to the end of its run.
type runner struct {
	*printer
	*lifetimes
	asker    asker
	engine   *ops.Engine
	readOnly bool
}

func (r *runner) showPlan(ctx context.Context, req plan.Request, c *change) error {
	p, err := r.planFor(ctx, req, c.from)
	if err != nil {
		return err
	}
	if r.json {
		err = r.out.Document(render.PlanDocument(*p))
	} else {
		r.out.Print(render.Plan(r.out.Palette, p,
			r.engine.Inventory().Path) + render.PlanClosing(r.out.Palette, p, true))
	}
	r.warnOfSuspended(ctx, p)
	r.warnOfUnusedForce(p)
	if err == nil && c.out != "" {
		err = r.savePlan(ctx, p, c.out)
	}
	switch {
	case err != nil:
		return err
	case len(p.Refusals) > 0:
		return exitRefused
	case c.detailed && len(p.Steps) > 0:
		return exitAttention
	}
	return nil
}

// carryOut outlasts a hang-up, unless it has to ask: --yes has confirmed even what is still being planned.
func (r *runner) carryOut(
	ctx context.Context, req plan.Request, consent ops.Consent, c *change, report *reporter,
) error {
	watch := c.watch
	if r.readOnly {
		return errReadOnly
	}
	// The choice is settled now, since the run may change the states that it goes by.
	var watched []string
	if sel := req.Select; watch && (!sel.Empty() || len(sel.Except) > 0) {
		sel.All = sel.All || sel.Empty()
		var err error
		if watched, err = r.engine.Select(ctx, sel); err != nil {
			return err
		} else if len(watched) == 0 {
			return usagef("no node matches, so there is nothing to watch")
		}
	}
	p, err := r.planFor(ctx, req, c.from)
	if err != nil {
		return err
	}
	report.findings = p.Request.Verb == plan.Discover
	report.found.Written = p.Request.Argument == "write"
	r.warnOfSuspended(ctx, p)
	r.warnOfUnusedForce(p)
	if len(p.Refusals) > 0 {
		return &ops.RefusedError{Reason: "refused; nothing was changed", Refusals: p.Refusals}
	}
	if consent, err = r.confirm(p, consent, watch); err != nil {
		return err
	}
	r.busy.Store(true)
	err = r.apply(ctx, p, consent, report)
	if !watch || ctx.Err() != nil || err != nil && !errors.Is(err, exitFailed) {
		return err
	}
	report.notice("watching for drift; Ctrl-C ends it")
	tuneForWatching()
	r.engine.Watch(r.audience, ops.WatchOptions{Repair: true, Nodes: watched, Event: report.event, Work: ctx})
	return exitInterrupted
}

func (r *runner) apply(ctx context.Context, p *plan.Plan, consent ops.Consent, report *reporter) error {
	if len(p.Steps)+len(p.Stopped)+len(p.Skipped) == 0 && !r.json {
		report.verdicts().Print("Nothing to do.\n")
		return nil
	}
	if r.json {
		for _, note := range slices.Concat(p.Warnings, p.Notes) {
			report.notice(note)
		}
	}
	summary, err := r.engine.Apply(ctx, p, consent, report.event)
	if err == nil && !summary.OK() {
		return exitFailed
	}
	return err
}
