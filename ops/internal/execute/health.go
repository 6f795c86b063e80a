package execute

import (
	"context"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// awaitHealth waits until the node passes its checks. Its failure is transient, unless the login itself is refused.
type awaitHealth struct {
	*step
	noCheck
	noIntent
}

func (a awaitHealth) run(ctx context.Context) error {
	if !a.seen.Want.SSH {
		return nil
	}
	a.failureVisible = true
	var worst fleet.Check
	err := poll(ctx, a.node.Timeouts.Health, func() (_ bool, err error) {
		worst, err = a.worstCheck(ctx)
		switch {
		case err != nil || ctx.Err() != nil:
			return false, err
		case worst.Hopeless:
			return false, transientf("%s", worst.Reason)
		case !worst.OK:
			a.progress(worst.Reason)
		}
		return worst.OK, nil
	})
	return onTimeout(err, transientf("%s", worst.Reason))
}

// worstCheck returns the worst of the checks that fail, or one that is OK.
func (a awaitHealth) worstCheck(ctx context.Context) (fleet.Check, error) {
	host, err := a.facts(ctx)
	if transient(err) {
		return fleet.Check{Reason: err.Error()}, nil
	}
	if err != nil {
		return fleet.Check{}, err
	}
	checks := append(observe.Shortages(a.node, host), a.observer.Checks(ctx, a.node)...)
	var clusters []string
	if c := a.node.Cluster; c != nil {
		clusters = append(clusters, c.Name)
		if c.Etcd != "" && a.node.Member.Role != inventory.Worker {
			clusters = append(clusters, c.Etcd)
		}
	}
	for _, name := range append(clusters, a.Binding.AlsoMemberOf...) {
		checks = append(checks, membership{a.step, name}.health(ctx))
	}
	worst := fleet.Check{OK: true}
	for _, c := range checks {
		if c.Hopeless {
			return c, nil
		}
		if worst.OK && !c.OK {
			worst = c
		}
	}
	return worst, nil
}
