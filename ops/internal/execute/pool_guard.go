package execute

import (
	"cmp"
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
	// fewWitnesses is how many of a pool's other nodes are asked at first. One that serves is enough.
	fewWitnesses = 3
)

// A poolGuard makes the live checks of one node's pools. If it can't find out, it says no.
type poolGuard struct{ w *worker }

func (g poolGuard) grace() time.Duration { return min(poolGrace, g.w.node.Timeouts.Drain) }

// read lists a pool, and tries again for a while if that fails.
func (g poolGuard) read(ctx context.Context, name string) ([]fleet.PoolEntry, error) {
	var entries []fleet.PoolEntry
	var last error
	_, err := poll(ctx, g.grace(), func() (bool, error) {
		entries, last = g.w.Observer.Pool(ctx, name)
		return last == nil || fault.KindOf(last) == fault.Rejected, nil
	})
	if last != nil {
		return nil, fault.As(fault.Transient, last)
	}
	return entries, err
}

// withdrawal takes a node's entries out of a pool, whose lock is held.
type withdrawal func(ctx context.Context, d pool.Driver, own []fleet.PoolEntry) error

// withdraw runs take once another entry is seen to serve in the node's place, if one has to.
// The nodes are asked first, and then the pool under its lock, so that a slow node holds up nobody else.
func (g poolGuard) withdraw(ctx context.Context, take withdrawal) error {
	w, name := g.w, g.w.step.Binding.Subject
	unguarded := w.step.Binding.MayEmpty || w.step.Binding.Forces(plan.GuardPools)
	var (
		relief  []fleet.PoolEntry
		refusal error
		last    bool // no other entry is in, so there is none to wait for
	)
	// attempt withdraws the node if it may go. With cleared, that is known to leave the pool no worse off.
	attempt := func(cleared bool) (done bool, err error) {
		err = w.changePool(ctx, func(ctx context.Context, d pool.Driver) error {
			entries, err := g.read(ctx, name)
			if err != nil {
				return err
			}
			own := w.ownEntries(entries)
			last = countIn(entries) == countIn(own)
			// A repair never empties a pool, even of an entry that serves nothing.
			mayGo := cleared && !(last && w.repairsPool()) || stillServes(entries, relief)
			if !unguarded && countIn(own) > 0 && !mayGo {
				return nil
			}
			done = true
			return take(ctx, d, own)
		})
		return done, err
	}
	if done, err := attempt(false); done || err != nil {
		return err
	}
	var began time.Time
	for round := 0; ; round++ {
		snap, err := w.Observer.Observe(ctx, g.witnesses(name, round == 0), observe.Status)
		if err != nil {
			return err
		}
		relief, refusal = plan.CheckPool(w.Snapshot, snap, name, w.name)
		if refusal == nil {
			if done, err := attempt(len(relief) == 0); done || err != nil {
				return err
			}
			refusal = fmt.Errorf("no other entry is left to serve pool %s", name)
		}
		if round == 0 {
			began = time.Now()
			continue
		}
		if last || time.Since(began) >= g.grace() {
			return fault.Errorf(fault.Transient, "it was not withdrawn: %w (--force pools overrides this)", refusal)
		}
		w.say("waiting for another entry to serve pool " + name)
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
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

// stillServes reports whether the pool has one of the entries of relief, and thinks no worse of it than before.
func stillServes(entries, relief []fleet.PoolEntry) bool {
	before := make(map[fleet.PoolEntry]bool, len(relief))
	for _, e := range relief {
		e.Node = "" // only a snapshot's entries have it
		before[e] = true
	}
	return slices.ContainsFunc(entries, func(e fleet.PoolEntry) bool { return before[e] })
}

// witnesses are the nodes to ask about a pool: all that may be in it, or a few others that the run leaves alone.
func (g poolGuard) witnesses(name string, few bool) []*inventory.Node {
	w := g.w
	if !few {
		return slices.DeleteFunc(slices.Clone(w.Inventory.Nodes), func(n *inventory.Node) bool {
			seen := w.Snapshot.Node(n.Name)
			return n != w.node && !slices.Contains(seen.Want.Pools, name) && !slices.Contains(seen.Pools, name)
		})
	}
	var spared, worked []*inventory.Node
	for _, n := range w.Snapshot.Nodes {
		switch {
		case n.Name == w.name || !slices.Contains(n.Pools, name) || n.Ailment() != "":
		case w.results[n.Name+"/1"] == nil: // it has no first step
			spared = append(spared, w.Inventory.Node(n.Name))
		default:
			worked = append(worked, w.Inventory.Node(n.Name))
		}
	}
	nodes := append(spared, worked...)
	return nodes[:min(len(nodes), fewWitnesses)]
}

// awaitServing waits until the pool, if it checks its entries, has seen the node pass.
func (g poolGuard) awaitServing(ctx context.Context) error {
	w, name := g.w, g.w.step.Binding.Subject
	var why error
	up, err := poll(ctx, w.node.Timeouts.Health, func() (bool, error) {
		entries, err := w.Observer.Pool(ctx, name)
		why = cmp.Or(err, notServing(w.ownEntries(entries)))
		if why != nil {
			w.say(fmt.Sprintf("waiting for pool %s to see it up: %v", name, why))
		}
		return why == nil, nil
	})
	if err != nil || up {
		return err
	}
	return fault.Errorf(fault.Transient, "pool %s has not seen it up after %s (timeouts.health): %w", name, w.node.Timeouts.Health, why)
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

// checkOut fails unless the pool is seen to send the node nothing, if it is one of the node's.
func (g poolGuard) checkOut(ctx context.Context, name string) error {
	w := g.w
	withdrawn := slices.ContainsFunc(w.steps, func(s plan.Step) bool {
		return s.Action == plan.ActPoolRemove && s.Binding.Subject == name
	})
	if !withdrawn && !slices.Contains(w.node.Pools, w.Inventory.Pools[name]) {
		return nil
	}
	read, mayBeGone := g.read, g.mayBeGone(name)
	if mayBeGone {
		read = w.Observer.Pool
	}
	entries, err := read(ctx, name)
	if err != nil && (!mayBeGone || ctx.Err() != nil) {
		return fault.Errorf(fault.Transient, "it was not stopped, since pool %s may be sending it traffic again: %w; "+
			"run the command again, with --force pools if the pool stays silent", name, err)
	}
	if slices.ContainsFunc(w.ownEntries(entries), isIn) {
		return fault.Errorf(fault.Transient, "pool %s sends it traffic again, as after a reload; the next apply withdraws it once more", name)
	}
	return nil
}

// mayBeGone reports whether silence is to be expected of a pool: this run tears down the node that it lives
// on, or it was silent already, and the plan found that an earlier run had withdrawn the node.
func (g poolGuard) mayBeGone(name string) bool {
	if g.w.Snapshot.Pool(name).Problem != nil {
		return true
	}
	host := g.w.Inventory.Pools[name].On
	return host != "" && slices.ContainsFunc(g.w.Plan.Steps, func(s plan.Step) bool {
		return s.Node == host && (s.Binding.Teardown || s.Binding.Settles == fleet.HoldTeardown)
	})
}
