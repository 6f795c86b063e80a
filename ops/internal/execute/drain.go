package execute

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/plan"
)

// drain moves a member's work to the rest of its cluster.
type drain struct {
	membership
	noCheck
}

func (a drain) preflight(ctx context.Context) error { return checkLosses(ctx, a.membership) }

// intend is saved first, so that no crash leaves a node cordoned with nothing to show for it.
func (a drain) intend(r *fleet.Record) { r.Drained = a.cluster }

func (a drain) run(ctx context.Context) error {
	drainer, ok := a.driver().(cluster.Drainer)
	if !ok {
		return fmt.Errorf("cluster %s has no way to drain a member", a.cluster)
	}
	forced := a.Binding.Forces(plan.GuardDrain)
	view := a.observe(ctx)
	self := a.self(view)
	how := cluster.Draining{Dead: view.Answered && self != nil && !self.Healthy, Lose: forced}
	if how.Dead && !forced && removalRestartsWork(a.membership) {
		return transientf(
			"it has died since the plan was made, and its pods may still run; the next apply stops it first")
	}
	bounded, cancel := context.WithTimeout(ctx, a.node.Timeouts.Drain)
	defer cancel()
	err := drainer.Drain(bounded, a.known(), asListed(a.membership), how)
	if err != nil && forced && ctx.Err() == nil && (bounded.Err() != nil || transient(err)) {
		a.progress(fmt.Sprintf("--force drain: going on, though %v", err))
		return nil
	}
	return err
}

// undrain lets a member take work again.
type undrain struct {
	membership
	noCheck
	noIntent
}

func (a undrain) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Drain)
	defer cancel()
	if drainer, ok := a.driver().(cluster.Drainer); ok {
		if err := drainer.Undrain(ctx, a.known(), asListed(a.membership)); err != nil {
			return err
		}
	}
	a.record.update(func(r *fleet.Record) { r.Drained = "" })
	return nil
}

// fence cuts the power of a dead member, so that none of its work still runs when it is removed.
type fence struct{ *powerDown }

func (a fence) check(ctx context.Context) error {
	if err := checkStillDead(ctx, inCluster(a.step)); err != nil {
		return err
	}
	return a.powerDown.check(ctx)
}

// asListed is the node under the name that the cluster has for it.
func asListed(m membership) cluster.Node {
	node := m.asMember()
	if place := m.seen.Place(m.cluster); place != nil && place.Member.Name != "" {
		node.Name = place.Member.Name
	}
	return node
}

// removalRestartsWork reports whether a later step removes the member, and so starts its work elsewhere,
// trusting this step to have ended it here.
func removalRestartsWork(m membership) bool {
	leaves := func(s plan.Step) bool { return s.Action == plan.ActLeave && s.Binding.Subject == m.cluster }
	return m.traits().FencesDead && slices.ContainsFunc(m.later, leaves)
}

// checkStillDead keeps a fence or a reset, planned in place of a drain, off a node that has come back and has work.
func checkStillDead(ctx context.Context, m membership) error {
	if !removalRestartsWork(m) || m.Binding.Forces(plan.GuardDrain) {
		return nil
	}
	view, err := m.awaitAnswer(ctx)
	if self := m.self(view); err == nil && self != nil && self.Healthy {
		return transientf("it is ready again since the plan was made; the next apply drains it first")
	}
	return err
}

// checkLosses fails if moving the member's work would lose data.
func checkLosses(ctx context.Context, m membership) error {
	drainer, ok := m.driver().(cluster.Drainer)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.node.Timeouts.SSH)
	defer cancel()
	losses, err := drainer.Losses(ctx, m.observer.Member(m.node))
	if err == nil && len(losses) > 0 {
		return fmt.Errorf("a drain would lose %s; move that, or allow it under the cluster's drain key",
			strings.Join(losses, ", "))
	}
	return err
}
