package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// recentHistory is where the latest run on a plan's nodes is looked for first.
const recentHistory = 1000

// SavePlan gives the contents of a file from which LoadPlan can make the plan again.
func (e *Engine) SavePlan(ctx context.Context, p *plan.Plan) ([]byte, error) {
	if p.Request.Offline {
		return nil, usage(errors.New("an offline plan can't be run, so it is not saved; plan again without --offline"))
	}
	state, err := e.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	last, err := e.lastRun(ctx, p.Nodes())
	if err != nil {
		return nil, err
	}
	return p.Save(state.ID, last.Run)
}

// LoadPlan plans a saved request again, and refuses it if it is stale. The result still has to be confirmed.
func (e *Engine) LoadPlan(ctx context.Context, data []byte) (*plan.Plan, error) {
	saved, err := plan.Load(data)
	if err != nil {
		return nil, usage(err)
	}
	if why := saved.Approval.Stale(&plan.Plan{Hash: e.inv.Hash}); why != "" {
		return nil, stale(why)
	}
	state, err := e.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	if saved.StoreID != "" && saved.StoreID != state.ID {
		return nil, stale("it was made against another store, " + fleet.Clean(saved.Store))
	}
	if err := e.checkUnrun(ctx, saved); err != nil {
		return nil, err
	}
	p, err := e.Plan(ctx, saved.Request)
	if err != nil {
		return nil, err
	}
	if why := saved.Approval.Stale(p); why != "" {
		return nil, stale(why)
	}
	p.From = &saved
	return p, nil
}

// checkUnrun is needed as planning again doesn't show that a reboot, say, has been done already.
func (e *Engine) checkUnrun(ctx context.Context, saved plan.Saved) error {
	last, err := e.lastRun(ctx, saved.Approval.Nodes())
	if err == nil && last.Run != saved.LastRun && last.Run != "" {
		return stale(last.Who + " has run " + last.Command + " on " + last.Node)
	}
	return err
}

// lastRun is the latest start of a step on any of the nodes, if there was one. A shell, a console or exec is no run.
func (e *Engine) lastRun(ctx context.Context, nodes []string) (fleet.Entry, error) {
	if len(nodes) == 0 {
		return fleet.Entry{}, nil
	}
	for limit := recentHistory; ; limit *= 8 {
		entries, err := e.store.History(ctx, nodes, limit)
		for _, entry := range slices.Backward(entries) {
			if entry.Outcome == "started" && entry.Run != "" {
				return entry, nil
			}
		}
		if len(entries) < limit {
			return fleet.Entry{}, err
		}
	}
}
