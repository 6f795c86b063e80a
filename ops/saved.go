package ops

import (
	"context"
	"errors"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/plan"
)

// SavePlan gives the contents of a file from which LoadPlan can make the plan again.
func (e *Engine) SavePlan(ctx context.Context, p *plan.Plan) ([]byte, error) {
	if p.Request.Offline {
		return nil, usage(errors.New("an offline plan can't be run, so it is not saved; plan again without --offline"))
	}
	state, err := e.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	last, err := e.loop.LastRun(ctx, p.Nodes())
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
		return nil, public(loop.Stale(why))
	}
	state, err := e.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	if saved.StoreID != "" && saved.StoreID != state.ID {
		return nil, public(loop.Stale("it was made against another store, " + fleet.Clean(saved.Store)))
	}
	if err := e.loop.CheckNotRun(ctx, saved); err != nil {
		return nil, public(err)
	}
	p, err := e.Plan(ctx, saved.Request)
	if err != nil {
		return nil, err
	}
	if why := saved.Approval.Stale(p); why != "" {
		return nil, public(loop.Stale(why))
	}
	p.From = &saved
	return p, nil
}
