package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/plan"
)

// A poolMember is a step's node together with one pool, which it may or may not be in.
type poolMember struct {
	*step
	pool string
}

func inPool(s *step, name string) poolMember { return poolMember{s, name} }

func (p poolMember) driver() pool.Driver { return p.drivers.Pools[p.pool] }

// server is the node as a pool's driver takes it.
func (p poolMember) server() pool.Server { return pool.Server{Name: p.Node, Address: p.node.Address} }

// ownEntries picks the node's entries from the pool's list.
func (p poolMember) ownEntries(entries []fleet.PoolEntry) []fleet.PoolEntry {
	nodes, member := roster.Roster(p.inv.Nodes), pool.Server{Name: p.Node, Address: p.node.Member.Address}
	return slices.DeleteFunc(slices.Clone(entries), func(e fleet.PoolEntry) bool {
		return !nodes.Owns(p.server(), e) && !nodes.Owns(member, e)
	})
}

func (p poolMember) locked(ctx context.Context, change func(context.Context) error) error {
	return p.poolLocks.with(ctx, p.pool, p.node.Timeouts.Drain, change)
}

// enterPool puts the node in a pool.
type enterPool struct{ poolMember }

// check keeps a node that is yet to create its cluster out of the pool of one that has appeared since the plan.
func (a enterPool) check(ctx context.Context) error {
	if !a.Binding.Early {
		return nil
	}
	return checkUnused(ctx, membership{a.step, a.node.Cluster.Name})
}

// intend puts the pool on the record before it is touched, so that no crash leaves traffic unaccounted for.
func (a enterPool) intend(r *fleet.Record) { r.AddPool(a.snapshot.Pool(a.pool)) }

func (a enterPool) run(ctx context.Context) error {
	err := a.locked(ctx, func(ctx context.Context) error { return a.driver().Add(ctx, a.server()) })
	if err != nil || !a.Binding.MustServe {
		return err
	}
	a.releaseSlot()
	return a.awaitServing(ctx)
}

// awaitServing waits until the pool, if it checks its entries, has seen the node pass.
func (a enterPool) awaitServing(ctx context.Context) error {
	var why error
	limit := a.node.Timeouts.Health
	err := poll(ctx, limit, func() (bool, error) {
		entries, err := a.observer.Pool(ctx, a.pool)
		why = cmp.Or(err, notServing(a.ownEntries(entries)))
		if why != nil {
			a.progress(fmt.Sprintf("waiting for pool %s to see it up: %v", a.pool, why))
		}
		return why == nil, nil
	})
	return onTimeout(err, transientf("pool %s has not seen it up after %s (timeouts.health): %w", a.pool, limit, why))
}

// notServing says why none of a node's entries is known to get traffic, or returns nil if one is.
func notServing(own []fleet.PoolEntry) error {
	why := "it is out of the pool again"
	for _, e := range own {
		switch {
		case !e.In:
		case e.Health == fleet.EntryDown:
			why = "it fails the pool's health check"
		case e.Health == fleet.EntryDisabled:
			why = "it has weight 0, or is disabled in the pool"
		case e.Health == fleet.EntryUnsure:
			why = "it is yet to pass the pool's health check"
		default:
			return nil
		}
	}
	return fault.Errorf(fault.Transient, "%s", why)
}

// leavePool withdraws the node from a pool, and waits until its traffic has ended.
type leavePool struct {
	poolMember
	noCheck
}

// isRepair reports the withdrawal of a node that isn't serving, so that there is no traffic to wait for.
func (a leavePool) isRepair() bool { return a.Risk == plan.Safe }

// intend keeps the pool on the record until the traffic has ended, so that an interrupted wait is waited again.
func (a leavePool) intend(r *fleet.Record) {
	if !a.isRepair() {
		r.AddPool(a.snapshot.Pool(a.pool))
	}
}

func (a leavePool) run(ctx context.Context) error {
	servers, err := a.withdrawWhenSpare(ctx)
	if err != nil {
		return err
	}
	a.releaseSlot()
	if !a.isRepair() {
		if err := a.awaitQuiet(ctx, servers); err != nil {
			return err
		}
	}
	a.record.update(func(r *fleet.Record) { r.DropPool(a.pool) })
	return nil
}

// withdraw takes the node's entries out of the pool, whose lock is held, and returns them as the driver knows them.
func (a leavePool) withdraw(ctx context.Context, own []fleet.PoolEntry) ([]pool.Server, error) {
	servers := []pool.Server{a.server()}
	for _, e := range own {
		if s := (pool.Server{Name: a.Node, Address: e.Address}); e.Address != "" && !slices.Contains(servers, s) {
			servers = append(servers, s) // it is in under another address
		}
	}
	for _, s := range servers {
		if err := a.driver().Withdraw(ctx, s); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

func (a leavePool) awaitQuiet(ctx context.Context, servers []pool.Server) (err error) {
	limit := a.node.Timeouts.Drain
	bounded, cancel := context.WithTimeout(ctx, limit+a.inv.Pools[a.pool].TTL)
	defer cancel()
	for _, s := range servers {
		if err = a.driver().Settle(bounded, s, a.progress); err != nil {
			break
		}
	}
	if err == nil || ctx.Err() != nil || bounded.Err() == nil {
		return err
	}
	if a.Binding.Forces(plan.GuardDrain) {
		a.progress("--force drain: going on, though its traffic has not ended")
		return nil
	}
	return transientf(
		"traffic from pool %s has not ended after %s (timeouts.drain; --force drain goes on regardless): %w",
		a.pool, limit, err)
}
