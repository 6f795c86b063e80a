package execute

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// maxPreflights bounds the nodes whose files are open at once.
const maxPreflights = 32

// A preflighter is an action that can find out, before the run, that it won't work. It is given no record.
type preflighter interface {
	preflight(ctx context.Context) error
}

// Preflight checks the files, images and services that the plan's steps need, and notes in the snapshot those that
// won't do. It reports whether all will. Images are large, so only the planned steps are checked, except that
// allSteps has a refused node's whole workflow checked, so that every problem shows at once.
func Preflight(ctx context.Context, cfg Config, allSteps bool) bool {
	e := newEnv(ctx, ctx, cfg)
	byNode := map[string][]plan.Step{}
	for _, s := range cfg.Plan.Steps {
		byNode[s.Node] = append(byNode[s.Node], s)
	}
	for _, r := range cfg.Plan.Refusals {
		if n := e.inv.Node(r.Node); allSteps && n != nil && n.Workflow != nil && byNode[r.Node] == nil {
			for _, def := range n.Workflow.Provision {
				byNode[r.Node] = append(byNode[r.Node], plan.Step{
					Node: r.Node, Binding: plan.Binding{Kind: def.Kind, Subject: def.Key},
				})
			}
			for _, def := range n.Workflow.Configure {
				byNode[r.Node] = append(byNode[r.Node], plan.Step{
					Node: r.Node, Binding: plan.Binding{Kind: def.Kind, Subject: def.Key, Configure: true},
				})
			}
		}
	}
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
	)
	slots := make(chan struct{}, maxPreflights)
	for name, steps := range byNode {
		seen := e.snapshot.Node(name)
		if seen == nil {
			continue
		}
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			if !preflightNode(ctx, e, seen, steps) {
				failed.Store(true)
			}
		})
	}
	wg.Wait()
	return !failed.Load()
}

func preflightNode(ctx context.Context, e *env, seen *fleet.Node, steps []plan.Step) (ok bool) {
	if e.snapshot.Link != nil && slices.ContainsFunc(steps, netboots) && !bootsFromMedia(e.inv.Node(seen.Name)) {
		return true // the plan sends the operator to the jump host, so what this machine lacks doesn't matter
	}
	unusable := map[string]string{}
	for _, planned := range steps {
		a, err := newAction(&step{env: e, Step: planned, node: e.inv.Node(seen.Name), seen: seen})
		if p, can := a.(preflighter); can {
			err = p.preflight(ctx)
		}
		if err != nil {
			unusable[preflightKey(planned)] = e.text.Sanitize(err.Error())
		}
	}
	seen.Seen.Unusable = unusable
	return len(unusable) == 0
}

// preflightKey is where the planner looks in Seen.Unusable for the step.
func preflightKey(s plan.Step) string {
	if s.Action == plan.ActDrain || s.Action == plan.ActStop {
		return string(plan.ActDrain) + " " + s.Binding.Subject
	}
	if s.Action == plan.ActFound || s.Action == plan.ActJoin {
		return plan.CreateConfigKey
	}
	return s.Binding.Subject
}
