package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// Plan observes what the request concerns, checks what its steps will use, and plans it. It changes nothing.
func (e *Engine) Plan(ctx context.Context, req plan.Request) (*plan.Plan, error) {
	req.Reason = e.observer.Sanitize(req.Reason) // plans are printed and saved
	scope, err := plan.Scope(e.inv, req)
	if err != nil {
		return nil, usage(err)
	}
	if req.Unattended == nil && !req.Offline {
		e.resetAuth(scope)
	}
	p, _, err := e.plan(ctx, req, scope)
	if err == nil {
		e.noteAgent(p)
	}
	return p, err
}

// resetAuth gives rejected logins one more try, since an operator has asked for something.
func (e *Engine) resetAuth(nodes []*inventory.Node) {
	e.drivers.Link.ResetAuth()
	for _, n := range nodes {
		if n.BMC != nil {
			e.drivers.BMC(n).ResetAuth()
		}
		if n.Address != "" {
			e.drivers.SSH.Host(n).ResetAuth()
		}
	}
}

func (e *Engine) plan(ctx context.Context, req plan.Request, scope []*inventory.Node, own ...store.Key) (*plan.Plan, *fleet.Snapshot, error) {
	if req.Offline {
		scope = nil
	}
	snap, err := e.observer.Observe(ctx, scope, depthFor(req), own...)
	if err != nil {
		return nil, nil, err
	}
	p, err := plan.Make(e.inv, snap, req)
	if err == nil && !req.Offline && !e.observer.CheckUses(ctx, snap, e.uses(p)) {
		p, err = plan.Make(e.inv, snap, req)
	}
	if err = cmp.Or(ctx.Err(), usage(err)); err != nil {
		return nil, nil, err
	}
	for i := range p.Steps {
		p.Steps[i].Summary = e.inv.Redact(p.Steps[i].Summary)
	}
	return p, snap, nil
}

// uses lists, by node, the workflow steps and profiles that the plan needs. For a node that is refused
// that is all of them, so that every problem shows at once.
func (e *Engine) uses(p *plan.Plan) map[string][]observe.Use {
	uses := map[string][]observe.Use{}
	for _, s := range p.Steps {
		switch n, key := e.inv.Node(s.Node), s.Binding.Subject; s.Action {
		case plan.ActDrain:
			uses[s.Node] = append(uses[s.Node], observe.Use{Key: string(plan.ActDrain) + " " + key, Drain: key})
		case plan.ActStop:
			if c := e.inv.Clusters[key]; c != nil && c.Driver == "kubernetes" {
				uses[s.Node] = append(uses[s.Node], observe.Use{Key: string(plan.ActDrain) + " " + key, Drain: key})
			}
		case plan.ActDiscover:
			step := inventory.Step{Kind: inventory.StepNetboot, Profile: e.inv.Netboot.Profiles[key]}
			uses[s.Node] = append(uses[s.Node], observe.Use{Key: key, Step: step, Discover: true})
		case plan.ActUpload, plan.ActNetboot, plan.ActWriteImage:
			steps := n.Workflow.Provision
			if s.Binding.Teardown {
				steps = n.Workflow.Teardown
			}
			i := slices.IndexFunc(steps, func(step inventory.Step) bool { return step.Key == key })
			uses[s.Node] = append(uses[s.Node], observe.Use{Key: key, Step: steps[i]})
		}
	}
	for _, r := range p.Refusals {
		if n := e.inv.Node(r.Node); n != nil && n.Workflow != nil && uses[r.Node] == nil && p.Request.Verb.Builds() {
			for _, step := range n.Workflow.Provision {
				uses[r.Node] = append(uses[r.Node], observe.Use{Key: step.Key, Step: step})
			}
		}
	}
	return uses
}

// depthFor checks only what the request's steps can use (R1).
func depthFor(req plan.Request) observe.Depth {
	switch {
	case req.Offline:
		return 0
	case req.Verb == plan.Trust && !req.Select.Live():
		return observe.HostKey
	case req.Verb == plan.Trust:
		return observe.Status | observe.HostKey
	case req.Verb == plan.Discover:
		return observe.Status | observe.Preflight | observe.Survey
	case req.Select.Live():
	case req.Verb == plan.Identify:
		return observe.BMC
	case req.Verb == plan.Forget:
		return observe.Services
	case req.Verb == plan.PowerOn, req.Verb == plan.Boot:
		return observe.BMC | observe.Services
	case req.Verb == plan.PowerOff, req.Verb == plan.PowerSoft, req.Verb == plan.PowerCycle:
		return observe.BMC | observe.Host | observe.Services
	case req.Verb == plan.Drain:
		return observe.Status // the health checks say who is left to serve
	}
	return observe.Status | observe.Preflight
}
