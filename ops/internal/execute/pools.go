package execute

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
	"github.com/rackhand/rackhand/ops/internal/fault"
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
	if !w.repairsPool() {
		w.record.AddPool(w.Snapshot.Pool(w.step.Binding.Subject))
	}
}

func (w *worker) dropPool() { w.record.DropPool(w.step.Binding.DropPool) }

// repairsPool reports a withdrawal of a node that isn't serving, so that there is no traffic to wait for.
func (w *worker) repairsPool() bool {
	return w.step.Action == plan.ActPoolRemove && w.step.Risk == plan.Safe
}

// server is the node as a pool's driver takes it.
func (w *worker) server() pool.Server { return pool.Server{Name: w.name, Address: w.node.Address} }

// ownEntries picks the node's entries from a pool's list.
func (w *worker) ownEntries(entries []fleet.PoolEntry) []fleet.PoolEntry {
	nodes, member := roster.Roster(w.Inventory.Nodes), pool.Server{Name: w.name, Address: w.node.Member.Address}
	return slices.DeleteFunc(slices.Clone(entries), func(e fleet.PoolEntry) bool {
		return !nodes.Owns(w.server(), e) && !nodes.Owns(member, e)
	})
}

func isIn(e fleet.PoolEntry) bool { return e.In }

// changePool reads and changes a pool with nobody in between, in this process or another.
func (w *worker) changePool(ctx context.Context, change func(context.Context, pool.Driver) error) error {
	name, limit := w.step.Binding.Subject, w.node.Timeouts.Drain
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	release, err := take(ctx, w.exclusive["pool/"+name])
	if err != nil {
		return fault.Errorf(fault.Transient, "pool %s was busy with other nodes for %s (timeouts.drain)", name, limit)
	}
	defer release()
	var lease *store.Lease
	var holder error
	got, err := poll(ctx, limit, func() (bool, error) {
		var err error
		lease, err = w.Lease.Lock(ctx, w.Holder, []store.Key{store.PoolKey(name)})
		if _, locked := errors.AsType[*store.LockedError](err); locked {
			holder = err
			return false, nil
		}
		return err == nil, err
	})
	if !got && holder != nil && (err == nil || ctx.Err() != nil) {
		return fault.Errorf(fault.Transient, "pool %s was busy for %s (timeouts.drain): %w", name, limit, holder)
	}
	if err != nil {
		return err
	}
	defer func() { _ = lease.Release() }() // a row left behind dies with the process
	return change(ctx, w.Drivers.Pools[name])
}

func (w *worker) enterPool(ctx context.Context) error {
	err := w.changePool(ctx, func(ctx context.Context, d pool.Driver) error { return d.Add(ctx, w.server()) })
	if err != nil || !w.step.Binding.MustServe {
		return err
	}
	w.freeSlot()
	return poolGuard{w}.awaitServing(ctx)
}

func (w *worker) leavePool(ctx context.Context) error {
	servers := []pool.Server{w.server()}
	err := poolGuard{w}.withdraw(ctx, func(ctx context.Context, d pool.Driver, own []fleet.PoolEntry) error {
		for _, e := range own {
			if s := (pool.Server{Name: w.name, Address: e.Address}); e.Address != "" && !slices.Contains(servers, s) {
				servers = append(servers, s) // it is in under another address
			}
		}
		return each(servers, func(s pool.Server) error { return d.Withdraw(ctx, s) })
	})
	if err != nil {
		return err
	}
	w.freeSlot()
	if err := w.awaitQuiet(ctx, servers); err != nil {
		return err
	}
	w.record.DropPool(w.step.Binding.Subject)
	return nil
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
	return fault.Errorf(fault.Transient, "traffic from pool %s has not ended after %s (--force drain goes on regardless): %w", name, w.node.Timeouts.Drain, err)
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
	for _, name := range slices.Sorted(maps.Keys(w.Inventory.Pools)) {
		if err := (poolGuard{w}).checkOut(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// checkBeforeWorkflow holds R5 for the first workflow step after a withdrawal, which may stop the node's service.
func (w *worker) checkBeforeWorkflow(ctx context.Context) error {
	withdrawn := false
	for _, s := range w.steps {
		if s.ID == w.step.ID {
			break
		}
		switch s.Action {
		case plan.ActPoolRemove:
			withdrawn = withdrawn || s.Binding.Doing == fleet.Leaving
		case plan.ActRun, plan.ActUpload, plan.ActNetboot:
			withdrawn = false
		}
	}
	if !withdrawn {
		return nil
	}
	return w.checkOutOfPools(ctx)
}
