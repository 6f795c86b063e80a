package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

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

func (p *preview) checkUnsaved(command string) error {
	if p.out != "" {
		return usagef("apply --from can't run %s, so --out can't save its plan. To keep a copy, use: --plan --json >%s",
			command, quote(p.out))
	}
	return p.check()
}

// change is the flags of a command that changes things.
type change struct {
	choice
	preview
	yes, skipFailed bool
	confirm, force  []string

	// Only some commands have the rest.
	reason, from                string
	stagger                     time.Duration
	watch, lampOff, resume      bool
	maxUnavailable, maxFailures int
}

// changeFlags are those that register adds, besides --plan.
var changeFlags = []string{"label", "all", "offline", "detailed-exitcode", "out", "yes", "confirm", "skip-failed", "force"}

func (c *change) register(cmd *cobra.Command) {
	c.maxUnavailable = 1
	c.choice.register(cmd)
	c.preview.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&c.yes, "yes", "y", false, "confirm a plan that has no destructive step")
	flags.StringArrayVar(&c.confirm, "confirm", nil, "confirm a destructive plan, by naming exactly the `NODES` with destructive steps")
	flags.BoolVar(&c.skipFailed, "skip-failed", false, "go on without the nodes that are refused")
	flags.StringArrayVar(&c.force, "force", nil, "override a `GUARD`: quorum, pools, drain or identity")
}

// fill completes a command's request from its flags.
func (c *change) fill(req plan.Request, names []string) (_ plan.Request, err error) {
	switch {
	case c.watch && c.plan:
		return req, usagef("--watch changes things, so it can't go with --plan")
	case c.stagger < 0:
		return req, usagef("--stagger can't be negative")
	case c.maxUnavailable < 1:
		return req, usagef("--max-unavailable must be at least 1")
	case c.maxFailures < 0:
		return req, usagef("--max-failures can't be negative")
	}
	for _, word := range c.force {
		if !slices.Contains(plan.Guards(), plan.Guard(word)) {
			return req, usagef("--force takes quorum, pools, drain or identity; not %q", word)
		}
		req.Force = append(req.Force, plan.Guard(word))
	}
	if c.lampOff {
		req.Argument = "off"
	}
	req.Reason, req.Stagger, req.SkipFailed, req.Offline = c.reason, c.stagger, c.skipFailed, c.offline
	req.MaxUnavailable, req.MaxFailures, req.Resume = c.maxUnavailable, c.maxFailures, c.resume
	req.Select, err = c.selector(names)
	return req, errors.Join(c.check(), err)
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

// change plans a request and, unless that was all that was asked, confirms and applies it.
func (a *app) change(ctx context.Context, c *change, req plan.Request, names []string) error {
	req, err := c.fill(req, names)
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
	if c.plan {
		return a.showPlan(ctx, req, c)
	}
	report := &reporter{app: a, findings: req.Verb == plan.Discover}
	err = a.carryOut(a.work, req, consent, c, report)
	if refused, ok := errors.AsType[*ops.RefusedError](err); ok {
		report.refused(refused)
	}
	return err
}

func (a *app) showPlan(ctx context.Context, req plan.Request, c *change) error {
	p, err := a.planFor(ctx, req, c.from)
	if err != nil {
		return err
	}
	if a.json {
		err = a.out.document(planDocument(*p))
	} else {
		a.out.print(planText(a.out.palette, p, a.engine.Inventory().Path) + planClosing(a.out.palette, p, true))
	}
	a.warnOfSuspended(ctx, p)
	a.warnOfUnusedForce(p)
	if err == nil && c.out != "" {
		err = a.savePlan(ctx, p, c.out)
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
func (a *app) carryOut(ctx context.Context, req plan.Request, consent ops.Consent, c *change, report *reporter) error {
	watch := c.watch
	if a.options.ReadOnly {
		return errReadOnly
	}
	// The choice is settled now, since the run may change the states that it goes by.
	var watched []string
	if watch && !req.Select.Empty() {
		var err error
		if watched, err = a.engine.Select(ctx, req.Select); err != nil {
			return err
		} else if len(watched) == 0 {
			return usagef("no node matches, so there is nothing to watch")
		}
	}
	p, err := a.planFor(ctx, req, c.from)
	if err == nil {
		report.findings = p.Request.Verb == plan.Discover
	}
	if err != nil {
		return err
	}
	a.warnOfSuspended(ctx, p)
	a.warnOfUnusedForce(p)
	if len(p.Refusals) > 0 {
		return &ops.RefusedError{Reason: "refused; nothing was changed", Refusals: p.Refusals}
	}
	if consent, err = a.confirm(p, consent, watch); err != nil {
		return err
	}
	a.busy.Store(true)
	err = a.apply(ctx, p, consent, report)
	if !watch || ctx.Err() != nil || err != nil && !errors.Is(err, exitFailed) {
		return err
	}
	report.notice("watching for drift; Ctrl-C ends it")
	tuneForWatching()
	a.engine.Watch(a.audience, ops.WatchOptions{Repair: true, Nodes: watched, Event: report.event, Work: ctx})
	return exitInterrupted
}

func (a *app) apply(ctx context.Context, p *plan.Plan, consent ops.Consent, report *reporter) error {
	if len(p.Steps)+len(p.Stopped)+len(p.Skipped) == 0 && !a.json {
		report.verdicts().print("Nothing to do.\n")
		return nil
	}
	if a.json {
		for _, note := range slices.Concat(p.Warnings, p.Notes) {
			report.notice(note)
		}
	}
	summary, err := a.engine.Apply(ctx, p, consent, report.event)
	if err == nil && !summary.OK() {
		return exitFailed
	}
	return err
}
