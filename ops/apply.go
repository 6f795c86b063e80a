package ops

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// Apply runs a plan that the operator has seen and answered. It takes the locks and plans again,
// and refuses if anything is now needed that was not confirmed. After an error, nothing has changed;
// what became of the nodes is in the summary. emit may be nil, and must not block for long.
func (e *Engine) Apply(ctx context.Context, p *plan.Plan, consent Consent, emit func(fleet.Event)) (*fleet.Summary, error) {
	switch {
	case e.opts.ReadOnly:
		return nil, errReadOnly
	case p.Request.Offline || p.Request.Unattended != nil:
		return nil, usage(errors.New("such a plan is only for reading; plan again without --offline"))
	case len(p.Refusals) > 0:
		return nil, refusedBy(p)
	}
	if err := consent.Covers(p); err != nil {
		return nil, err
	}
	summary, fresh, done, err := e.run(ctx, p, emit)
	if err == nil {
		e.keepWaiting(fresh, done, summary)
	}
	return summary, err
}

func refusedBy(p *plan.Plan) error {
	return &RefusedError{Reason: "refused; nothing was changed", Refusals: p.Refusals}
}

// run returns the summary, the plan that was run, and its steps that succeeded.
func (e *Engine) run(ctx context.Context, approved *plan.Plan, emit func(fleet.Event)) (*fleet.Summary, *plan.Plan, []plan.Step, error) {
	who, where := operator()
	cfg := execute.Config{
		Inventory: e.inv, Plan: approved, Store: e.store, Observer: e.observer, Drivers: e.drivers, Parallel: e.opts.Parallel,
		Stamp: stamp(execute.NewID(), e.observer.Sanitize(command(approved.Request))), Emit: emit,
	}
	cfg.Holder = fleet.Holder{Who: who + "@" + where, PID: os.Getpid(), Command: cfg.Stamp.Command, Since: time.Now(), Run: cfg.Stamp.Run}
	var err error
	if len(approved.Steps) == 0 {
		cfg.Snapshot, err = e.observer.Observe(ctx, nil, 0)
	} else if cfg.Lease, err = e.store.Lock(ctx, cfg.Holder, lockKeys(approved)); err == nil {
		defer func() { _ = cfg.Lease.Release() }() // a row left behind dies with the process
		cfg.Plan, cfg.Snapshot, err = e.planAgain(ctx, approved)
	}
	if err != nil {
		if _, refused := errors.AsType[*RefusedError](err); !refused && ctx.Err() == nil {
			err = &RefusedError{Reason: "refused: " + e.observer.Sanitize(err.Error())}
		}
		return nil, nil, nil, err
	}
	summary, done := runUntilCancelled(ctx, cfg)
	return summary, cfg.Plan, done, nil
}

func (e *Engine) planAgain(ctx context.Context, approved *plan.Plan) (*plan.Plan, *fleet.Snapshot, error) {
	if e.inv.Changed() {
		return nil, nil, stale("the inventory has changed")
	}
	if approved.From != nil { // somebody else may have run it during the prompt
		if err := e.checkUnrun(ctx, *approved.From); err != nil {
			return nil, nil, err
		}
	}
	scope, err := plan.Scope(e.inv, approved.Request)
	if err != nil {
		return nil, nil, err
	}
	held := lockKeys(approved)
	p, snap, err := e.plan(ctx, approved.Request, scope, held...)
	if err != nil {
		return nil, nil, err
	}
	if len(p.Refusals) > 0 {
		return nil, nil, refusedBy(p)
	}
	if why := approved.Approval().Stale(p); why != "" {
		return nil, nil, stale(why)
	}
	holds := make(map[store.Key]bool, len(held))
	for _, key := range held {
		holds[key] = true
	}
	for _, key := range lockKeys(p) {
		if !holds[key] {
			return nil, nil, stale("it now concerns " + key.String())
		}
	}
	return p, snap, nil
}

func lockKeys(p *plan.Plan) []store.Key {
	var keys []store.Key
	for _, name := range p.Nodes() {
		keys = append(keys, store.NodeKey(name))
	}
	var clusters []string
	for _, s := range p.Steps {
		clusters = append(clusters, s.Binding.Clusters...)
		if s.Action == plan.ActAdopt && s.Binding.Subject != "" {
			keys = append(keys, store.NodeKey(s.Binding.Subject)) // its record moves from that name
		}
	}
	slices.Sort(clusters)
	for _, name := range slices.Compact(clusters) {
		keys = append(keys, store.ClusterKey(name))
	}
	return keys
}

func stamp(run, command string) fleet.Entry {
	who, where := operator()
	return fleet.Entry{Who: who, Where: where, Run: run, Command: command}
}

// command names a request in the history and in locks: what is done to which nodes, without the pace or the reason.
func command(req plan.Request) string {
	if req.Unattended != nil {
		return "apply (unattended)"
	}
	short := plan.Request{Verb: req.Verb, Argument: req.Argument, Select: req.Select, Resume: req.Resume, Force: req.Force}
	if !req.Bulk() {
		short.Select.Names = []string{fleet.Fold(req.Select.Names)}
	}
	return strings.Join(short.Args(), " ")
}
