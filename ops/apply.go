package ops

import (
	"context"
	"errors"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/plan"
)

// Plan observes what the request concerns, checks what its steps will use, and plans it. It changes nothing.
func (e *Engine) Plan(ctx context.Context, req plan.Request) (*plan.Plan, error) {
	p, err := e.loop.Plan(ctx, req)
	if err != nil {
		return nil, public(err)
	}
	e.noteAgent(p)
	return p, nil
}

// Apply runs a plan that the operator has seen and answered. It takes the locks and plans again,
// and refuses if anything is now needed that was not confirmed. After an error, nothing has changed;
// what became of the nodes is in the summary. emit may be nil, and must not block for long.
func (e *Engine) Apply(
	ctx context.Context, p *plan.Plan, consent Consent, emit func(fleet.Event),
) (*fleet.Summary, error) {
	switch {
	case e.opts.ReadOnly:
		return nil, errReadOnly
	case p.Request.Offline || p.Request.Unattended != nil:
		return nil, usage(errors.New("such a plan is only for reading; plan again without --offline"))
	case len(p.Refusals) > 0:
		return nil, public(loop.Refused(p))
	}
	if err := consent.Covers(p); err != nil {
		return nil, err
	}
	run, err := e.loop.Run(ctx, p, emit)
	if err != nil {
		return nil, public(err)
	}
	e.backlog.Add(run)
	return run.Summary, nil
}
