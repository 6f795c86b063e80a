package loop

import (
	"context"
	"fmt"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

const everything = observe.Status | observe.Preflight

// depths says what each verb observes: only what its steps can use, so that a repair isn't blocked by what it repairs.
var depths = map[plan.Verb]observe.Depth{
	plan.Apply: everything, plan.Retry: everything, plan.Provision: everything,
	plan.Join: everything, plan.Reboot: everything,
	plan.Leave: everything, plan.Teardown: everything, plan.Adopt: everything,

	plan.Drain:    observe.Status, // the health checks say who is left to serve
	plan.Discover: everything | observe.Survey,
	plan.Forget:   observe.Services,
	plan.Trust:    observe.HostKey,

	plan.Identify:   observe.BMC,
	plan.Boot:       observe.BMC | observe.Services,
	plan.PowerOn:    observe.BMC | observe.Services,
	plan.PowerOff:   observe.BMC | observe.Services | observe.Host,
	plan.PowerSoft:  observe.BMC | observe.Services | observe.Host,
	plan.PowerCycle: observe.BMC | observe.Services | observe.Host,
}

func depthFor(req plan.Request) (observe.Depth, error) {
	depth, known := depths[req.Verb]
	switch {
	case !known:
		return 0, fmt.Errorf("rackhand doesn't know what to observe for %q", req.Verb)
	case req.Offline:
		return 0, nil
	case req.Select.Live():
		depth |= observe.Status // the selector goes by the nodes' states
	}
	return depth, nil
}

// Plan observes what the request concerns, checks what its steps will use, and plans it. It changes nothing.
func (l *Loop) Plan(ctx context.Context, req plan.Request) (*plan.Plan, error) {
	req.Reason = l.sanitize(req.Reason) // plans are printed and saved
	req.CommandLine = command.Line(req)
	scope, err := plan.Scope(l.Inventory, req)
	if err != nil {
		return nil, &BadRequest{err}
	}
	if req.Unattended == nil && !req.Offline {
		l.resetAuth(scope)
	}
	p, _, err := l.plan(ctx, req, scope, nil)
	return p, err
}

// resetAuth gives rejected logins one more try, since an operator has asked for something.
func (l *Loop) resetAuth(nodes []*inventory.Node) {
	l.Drivers.Link.ResetAuth()
	for _, n := range nodes {
		if n.BMC != nil {
			l.Drivers.BMC(n).ResetAuth()
		}
		if n.Address != "" {
			l.Drivers.SSH.Host(n).ResetAuth()
		}
	}
}

// plan observes the nodes of the scope. The locks in held are the caller's, and so refuse nothing.
func (l *Loop) plan(
	ctx context.Context, req plan.Request, scope []*inventory.Node, held []store.Key,
) (*plan.Plan, *fleet.Snapshot, error) {
	depth, err := depthFor(req)
	if err != nil {
		return nil, nil, &BadRequest{err}
	}
	if req.Offline {
		scope = nil
	}
	snap, err := l.Observer.Observe(ctx, scope, depth, held...)
	if err != nil {
		return nil, nil, err
	}
	p, err := plan.Make(l.Inventory, snap, req)
	// Preflight notes in the snapshot what the steps lack, so that a second plan refuses their nodes.
	if err == nil && !req.Offline && !execute.Preflight(ctx, l.executeConfig(p, snap), req.Verb.Builds()) {
		p, err = plan.Make(l.Inventory, snap, req)
	}
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	if err != nil {
		return nil, nil, &BadRequest{err}
	}
	for i := range p.Steps {
		p.Steps[i].Summary = l.Inventory.Redact(p.Steps[i].Summary)
	}
	return p, snap, nil
}
