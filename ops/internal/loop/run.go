package loop

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// Outcome is how a run went.
type Outcome struct {
	Summary *fleet.Summary
	// Plan is the one that was made under the locks, and Done are its steps that succeeded.
	Plan *plan.Plan
	Done []plan.Step
}

// Run carries out a plan that was confirmed. It takes the locks and plans again, and refuses if anything is now needed
// that was not in that plan. After an error, nothing has changed. emit may be nil.
func (l *Loop) Run(ctx context.Context, approved *plan.Plan, emit func(fleet.Event)) (Outcome, error) {
	outcome, err := l.lockAndRun(ctx, approved, emit)
	// The locks are free by now, so whoever hears of the run may work on its nodes.
	if err == nil && l.Ended != nil && (len(approved.Steps) > 0 || !outcome.Summary.OK()) {
		l.Ended(outcome.Summary)
	}
	return outcome, err
}

func (l *Loop) lockAndRun(ctx context.Context, approved *plan.Plan, emit func(fleet.Event)) (Outcome, error) {
	stamp := l.Stamp(execute.NewID(), l.sanitize(command.Title(approved.Request)))
	holder := fleet.Holder{
		Who: l.Who + "@" + l.Where, PID: os.Getpid(), Command: stamp.Command, Since: time.Now(), Run: stamp.Run,
	}
	var (
		cfg   = execute.Config{Inventory: l.Inventory, Plan: approved, Store: l.Store}
		lease *store.Lease
		err   error
	)
	if len(approved.Steps) == 0 {
		cfg.Snapshot, err = l.Observer.Observe(ctx, nil, 0)
	} else {
		lease, err = l.Store.Lock(ctx, holder, lockKeys(approved))
	}
	if err == nil && lease != nil {
		defer func() { _ = lease.Release() }() // a row left behind dies with the process
		cfg, err = l.planAgain(ctx, approved)
	}
	if err != nil {
		if _, refused := errors.AsType[*Refusal](err); !refused && ctx.Err() == nil {
			err = &Refusal{Reason: "refused: " + l.sanitize(err.Error())}
		}
		return Outcome{}, err
	}

	cfg.Lease, cfg.Holder, cfg.Stamp, cfg.Emit = lease, holder, stamp, emit
	found := newFindings(cfg)
	if writesFindings(approved.Request) {
		cfg.Emit = found.collecting(emit)
	}
	began := time.Now()
	ctx, stopWatching := watchForCancel(ctx, lease)
	defer stopWatching()
	result := execute.Run(ctx, cfg)

	summary := l.summarize(ctx, cfg, result)
	if writesFindings(approved.Request) {
		found.write(summary, cfg.Emit)
	}
	summary.Seconds = time.Since(began).Seconds()
	if emit != nil {
		emit(fleet.Event{Type: fleet.RunEnded, Time: time.Now(), Summary: summary})
	}
	return Outcome{Summary: summary, Plan: cfg.Plan, Done: result.Done}, nil
}

func (l *Loop) planAgain(ctx context.Context, approved *plan.Plan) (cfg execute.Config, err error) {
	if l.Inventory.Changed() {
		return cfg, Stale("the inventory has changed")
	}
	if approved.From != nil { // somebody else may have run it during the prompt
		if err := l.CheckNotRun(ctx, *approved.From); err != nil {
			return cfg, err
		}
	}
	scope, err := plan.Scope(l.Inventory, approved.Request)
	if err != nil {
		return cfg, err
	}
	held := lockKeys(approved)
	if cfg, err = l.plan(ctx, approved.Request, scope, held); err != nil {
		return cfg, err
	}
	p := cfg.Plan
	if len(p.Refusals) > 0 {
		return cfg, Refused(p)
	}
	if why := approved.Approval().Stale(p); why != "" {
		return cfg, Stale(why)
	}
	holds := make(map[store.Key]bool, len(held))
	for _, key := range held {
		holds[key] = true
	}
	for _, key := range lockKeys(p) {
		if !holds[key] {
			return cfg, Stale("it now concerns " + key.String())
		}
	}
	return cfg, nil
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
