package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

const (
	// poolGrace is how long a guard waits for a pool that is slow, or whose health checks lag behind a node.
	poolGrace = 30 * time.Second
	// firstAsked is how many of a pool's other nodes are asked at first. One that serves is enough.
	firstAsked = 3
)

func (p poolMember) grace() time.Duration { return min(poolGrace, p.node.Timeouts.Drain) }

// read lists the pool, and tries again for a while if that fails.
func (p poolMember) read(ctx context.Context) (entries []fleet.PoolEntry, err error) {
	var last error
	err = poll(ctx, p.grace(), func() (bool, error) {
		entries, last = p.observer.Pool(ctx, p.pool)
		return last == nil || fault.KindOf(last) == fault.Rejected, nil
	})
	if last != nil {
		return nil, fault.As(fault.Transient, last)
	}
	return entries, err
}

// checkOut fails unless the pool is seen to send the node nothing, if it is one of the node's.
func (p poolMember) checkOut(ctx context.Context) error {
	withdrawn := slices.ContainsFunc(slices.Concat(p.earlier, p.later), func(s plan.Step) bool {
		return s.Action == plan.ActPoolRemove && s.Binding.Subject == p.pool
	})
	if !withdrawn && !slices.Contains(p.node.Pools, p.inv.Pools[p.pool]) {
		return nil
	}
	var (
		entries []fleet.PoolEntry
		err     error
	)
	if p.mayBeGone() {
		entries, _ = p.observer.Pool(ctx, p.pool)
		err = ctx.Err()
	} else {
		entries, err = p.read(ctx)
	}
	if err != nil {
		return transientf("it was not stopped, since pool %s may be sending it traffic again: %w; "+
			"run the command again, with --force pools if the pool stays silent", p.pool, err)
	}
	if countIn(p.ownEntries(entries)) > 0 {
		return transientf(
			"pool %s sends it traffic again, as after a reload; the next apply withdraws it once more", p.pool)
	}
	return nil
}

// mayBeGone reports whether silence is to be expected of the pool: this run tears down the node that it lives
// on, or it was silent already, and the plan found that an earlier run had withdrawn the node.
func (p poolMember) mayBeGone() bool {
	if p.snapshot.Pool(p.pool).Problem != nil {
		return true
	}
	host := p.inv.Pools[p.pool].On
	return host != "" && slices.ContainsFunc(p.plan.Steps, func(s plan.Step) bool {
		return s.Node == host && (s.Binding.Teardown || s.Binding.Settles == fleet.HoldTeardown)
	})
}

// withdrawWhenSpare withdraws the node once another entry is seen to serve in its place, if one has to.
// The nodes are asked first, and then the pool under its lock, so that a slow node holds up nobody else.
func (a leavePool) withdrawWhenSpare(ctx context.Context) ([]pool.Server, error) {
	attempt, err := a.tryWithdraw(ctx, nil, false)
	if attempt.servers != nil || err != nil {
		return attempt.servers, err
	}
	var began time.Time
	for round := 0; ; round++ {
		snap, err := a.observer.Observe(ctx, a.nodesToAsk(round == 0), observe.Status)
		if err != nil {
			return nil, err
		}
		standIns, refusal := plan.CheckPool(a.snapshot, snap, a.pool, a.Node)
		if refusal == nil {
			attempt, err = a.tryWithdraw(ctx, standIns, len(standIns) == 0)
			if attempt.servers != nil || err != nil {
				return attempt.servers, err
			}
			refusal = fmt.Errorf("no other entry is left to serve pool %s", a.pool)
		}
		if round == 0 {
			began = time.Now()
			continue
		}
		if attempt.alone || time.Since(began) >= a.grace() {
			return nil, transientf("it was not withdrawn: %w (--force pools overrides this)", refusal)
		}
		a.progress("waiting for another entry to serve pool " + a.pool)
		if err := sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// A withdrawal is the result of one try.
type withdrawal struct {
	servers []pool.Server // nil if the node was left in
	alone   bool          // no other entry is in, so there is none to wait for
}

// tryWithdraw withdraws the node if one of the stand-ins still serves, or if the node is known to serve nothing.
func (a leavePool) tryWithdraw(
	ctx context.Context, standIns []fleet.PoolEntry, servesNothing bool,
) (w withdrawal, err error) {
	unguarded := a.Binding.MayEmpty || a.Binding.Forces(plan.GuardPools)
	err = a.locked(ctx, func(ctx context.Context) error {
		entries, err := a.read(ctx)
		if err != nil {
			return err
		}
		own := a.ownEntries(entries)
		w.alone = countIn(entries) == countIn(own)
		// A repair never empties a pool, even of an entry that serves nothing.
		emptiesByRepair := w.alone && a.isRepair()
		spare := servesNothing && !emptiesByRepair || stillServes(entries, standIns)
		if unguarded || countIn(own) == 0 || spare {
			w.servers, err = a.withdraw(ctx, own)
		}
		return err
	})
	return w, err
}

// nodesToAsk are all that may be in the pool or, with few, some others that are likely to serve.
func (a leavePool) nodesToAsk(few bool) []*inventory.Node {
	if !few {
		return slices.DeleteFunc(slices.Clone(a.inv.Nodes), func(n *inventory.Node) bool {
			seen := a.snapshot.Node(n.Name)
			return n != a.node && !slices.Contains(seen.Want.Pools, a.pool) && !slices.Contains(seen.Pools, a.pool)
		})
	}
	var leftAlone, workedOn []*inventory.Node
	for _, n := range a.snapshot.Nodes {
		switch {
		case n.Name == a.Node || !slices.Contains(n.Pools, a.pool) || n.Ailment() != "":
		case a.hasSteps[n.Name]:
			workedOn = append(workedOn, a.inv.Node(n.Name))
		default:
			leftAlone = append(leftAlone, a.inv.Node(n.Name))
		}
	}
	nodes := append(leftAlone, workedOn...)
	return nodes[:min(len(nodes), firstAsked)]
}

func countIn(entries []fleet.PoolEntry) int {
	count := 0
	for _, e := range entries {
		if e.In {
			count++
		}
	}
	return count
}

// stillServes reports whether the pool has one of the stand-ins, and thinks no worse of it than before.
func stillServes(entries, standIns []fleet.PoolEntry) bool {
	before := make(map[fleet.PoolEntry]bool, len(standIns))
	for _, e := range standIns {
		e.Node = "" // only a snapshot's entries have it
		before[e] = true
	}
	return slices.ContainsFunc(entries, func(e fleet.PoolEntry) bool { return before[e] })
}
