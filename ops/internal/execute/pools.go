package execute

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/pool"
	"github.com/rackhand/rackhand/ops/internal/pool/roster"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// strangerTimeout bounds the removal of a member that has no node, and so no time-outs of its own.
const strangerTimeout = 2 * time.Minute

func (w *worker) drainTimeout() time.Duration {
	if w.node == nil {
		return strangerTimeout
	}
	return w.node.Timeouts.Drain
}

// notePool puts the pool on the record before it is touched, so that no crash leaves traffic unaccounted for.
func (w *worker) notePool() {
	if name := w.step.Binding.Subject; !slices.Contains(w.record.Pools, name) && !w.repairsPool() {
		w.record.Pools = append(w.record.Pools, name)
	}
}

// repairsPool reports a withdrawal of a node that isn't serving, so that there is no traffic to wait for.
func (w *worker) repairsPool() bool {
	return w.step.Action == plan.ActPoolRemove && w.step.Risk == plan.Safe
}

func (w *worker) isOwn(e fleet.PoolEntry) bool {
	return fleet.SameHost(e.Address, w.node.Member.Address) ||
		roster.Roster(w.Inventory.Nodes).Owns(pool.Server{Name: w.name, Address: w.node.Address}, e)
}

// changePool reads and changes a pool with nobody in between, in this process or another.
func (w *worker) changePool(ctx context.Context, change func(pool.Driver) error) error {
	name := w.step.Binding.Subject
	release, err := take(ctx, w.exclusive["pool/"+name])
	if err != nil {
		return err
	}
	defer release()
	var lease *store.Lease
	var lockErr error
	got, err := poll(ctx, w.node.Timeouts.Drain, func() (bool, error) {
		lease, lockErr = w.Lease.Lock(ctx, w.Holder, []store.Key{store.PoolKey(name)})
		if _, locked := errors.AsType[*store.LockedError](lockErr); locked {
			return false, nil
		}
		return true, lockErr
	})
	if err != nil {
		return err
	}
	if !got {
		return fault.As(fault.Passing, lockErr)
	}
	defer func() { _ = lease.Release() }() // a row left behind dies with the process
	return change(w.Drivers.Pools[name])
}

func (w *worker) enterPool(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Drain)
	defer cancel()
	return w.changePool(ctx, func(d pool.Driver) error { return d.Add(ctx, pool.Server{Name: w.name, Address: w.node.Address}) })
}

func (w *worker) leavePool(ctx context.Context) error {
	name := w.step.Binding.Subject
	servers := []pool.Server{{Name: w.name, Address: w.node.Address}}
	bounded, cancel := context.WithTimeout(ctx, w.node.Timeouts.Drain)
	defer cancel()
	err := w.changePool(bounded, func(d pool.Driver) error {
		entries, err := d.List(bounded)
		if err != nil {
			return err
		}
		var own, others bool
		for _, e := range entries {
			if s := (pool.Server{Name: w.name, Address: e.Address}); w.isOwn(e) && e.Address != "" && !slices.Contains(servers, s) {
				servers = append(servers, s) // it is in under another address
			}
			own, others = own || e.In && w.isOwn(e), others || e.In && !w.isOwn(e)
		}
		if own && !others && !w.step.Binding.MayEmpty && !w.step.Binding.Forces(plan.GuardPools) {
			return fault.Errorf(fault.Passing, "it is the last in pool %s, which is never emptied by implication", name)
		}
		return each(servers, func(s pool.Server) error { return d.Withdraw(bounded, s) })
	})
	if err == nil {
		w.freeSlot()
		err = w.awaitQuiet(ctx, servers)
	}
	if err == nil {
		w.record.Pools = slices.DeleteFunc(w.record.Pools, func(p string) bool { return p == name })
	}
	return err
}

func (w *worker) awaitQuiet(ctx context.Context, servers []pool.Server) error {
	name := w.step.Binding.Subject
	if w.repairsPool() {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, w.node.Timeouts.Drain+w.Inventory.Pools[name].TTL)
	defer cancel()
	err := each(servers, func(s pool.Server) error { return w.Drivers.Pools[name].Settle(bounded, s, w.say) })
	if err == nil || ctx.Err() != nil || bounded.Err() == nil {
		return err
	}
	if w.step.Binding.Forces(plan.GuardDrain) {
		w.say("--force drain: going on, though its traffic has not ended")
		return nil
	}
	return fault.Errorf(fault.Passing, "traffic from pool %s has not ended after %s (--force drain goes on regardless): %w", name, w.node.Timeouts.Drain, err)
}

func each(servers []pool.Server, do func(pool.Server) error) error {
	for _, s := range servers {
		if err := do(s); err != nil {
			return err
		}
	}
	return nil
}

// checkOutOfPools is R5: a reload may have put the node back since it was withdrawn.
func (w *worker) checkOutOfPools(ctx context.Context) error {
	if w.node == nil || w.step.Binding.Forces(plan.GuardPools) {
		return nil
	}
	for name, p := range w.Inventory.Pools {
		withdrawn := slices.ContainsFunc(w.steps, func(s plan.Step) bool { return s.Action == plan.ActPoolRemove && s.Binding.Subject == name })
		if !withdrawn && !slices.Contains(w.node.Pools, p) {
			continue
		}
		// The plan saw the pool answer. If it can't be read now, it is sending nothing anywhere new.
		entries, _ := w.Observer.Pool(ctx, name)
		if slices.ContainsFunc(entries, func(e fleet.PoolEntry) bool { return e.In && w.isOwn(e) }) {
			return fault.Errorf(fault.Passing, "pool %s sends it traffic again, as after a reload; the next apply withdraws it once more", name)
		}
	}
	return nil
}
