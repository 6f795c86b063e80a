package execute

import (
	"context"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/plan"
)

func (w *worker) drainer() (cluster.Drainer, error) {
	if d, ok := w.driver().(cluster.Drainer); ok {
		return d, nil
	}
	return nil, fmt.Errorf("cluster %s has no way to drain a member", w.step.Binding.Subject)
}

// noteDrain is saved first, so that no crash leaves a node cordoned with nothing to show for it.
func (w *worker) noteDrain() { w.record.Drained = w.step.Binding.Subject }

// placed is the node under the name that the step's cluster has for it.
func (w *worker) placed() cluster.Node {
	node := w.member()
	if place := w.seen().Place(w.step.Binding.Subject); place != nil && place.Member.Name != "" {
		node.Name = place.Member.Name
	}
	return node
}

func (w *worker) drain(ctx context.Context) error {
	d, err := w.drainer()
	if err != nil {
		return err
	}
	forced := w.step.Binding.Forces(plan.GuardDrain)
	view := w.look(ctx, w.step.Binding.Subject)
	self := w.self(w.step.Binding.Subject, view)
	how := cluster.Draining{Dead: view.Answered && self != nil && !self.Healthy, Lose: forced}
	if how.Dead && !forced && w.deletesNext() {
		return fault.Errorf(fault.Transient, "it has died since the plan was made, and its pods may still run; the next apply stops it first")
	}
	bounded, cancel := context.WithTimeout(ctx, w.node.Timeouts.Drain)
	defer cancel()
	err = d.Drain(bounded, w.known(), w.placed(), how)
	if err != nil && forced && ctx.Err() == nil && (bounded.Err() != nil || fault.KindOf(err) == fault.Transient) {
		w.say(fmt.Sprintf("--force drain: going on, though %v", err))
		return nil
	}
	return err
}

// deletesNext reports whether the node's Node is to be deleted on the strength of this step alone.
func (w *worker) deletesNext() bool {
	name := w.step.Binding.Subject
	later := w.steps[slices.IndexFunc(w.steps, func(s plan.Step) bool { return s.ID == w.step.ID }):]
	return w.Inventory.Clusters[name].Driver == "kubernetes" &&
		slices.ContainsFunc(later, func(s plan.Step) bool { return s.Action == plan.ActLeave && s.Binding.Subject == name })
}

// checkStillDead keeps a fence or a reset, planned in place of a drain, off a node that has come back and has work.
func (w *worker) checkStillDead(ctx context.Context) error {
	if !w.deletesNext() || w.step.Binding.Forces(plan.GuardDrain) {
		return nil
	}
	view, err := w.awaitAnswer(ctx, w.step.Binding.Subject)
	if self := w.self(w.step.Binding.Subject, view); err == nil && self != nil && self.Healthy {
		return fault.Errorf(fault.Transient, "it is ready again since the plan was made; the next apply drains it first")
	}
	return err
}

func (w *worker) checkMayFence(ctx context.Context) error {
	if err := w.checkStillDead(ctx); err != nil {
		return err
	}
	return w.checkMayStop(ctx)
}

// checkUnstacked keeps a reset, which would end the node's etcd member, from getting round the quorum guard (R7).
func (w *worker) checkUnstacked(ctx context.Context) error {
	etcd := w.node.Cluster.Etcd
	if etcd == "" || w.node.Member.Role == inventory.Worker {
		return nil
	}
	view, err := w.awaitAnswer(ctx, etcd)
	if err == nil && w.self(etcd, view) != nil {
		return fmt.Errorf("it is still a member of %s; first: rackhand leave %s", etcd, w.name)
	}
	return err
}

func (w *worker) undrain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Drain)
	defer cancel()
	if d, ok := w.driver().(cluster.Drainer); ok {
		if err := d.Undrain(ctx, w.known(), w.placed()); err != nil {
			return err
		}
	}
	w.record.Drained = ""
	return nil
}
