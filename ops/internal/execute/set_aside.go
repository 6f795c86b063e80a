package execute

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// setAside ends the danger of a member that holds data from before a recovery. Its service may start at boot, so if
// it is off, it is powered on only while no other such member runs, and it is not left on with that data.
type setAside struct {
	recovery
	noCheck
	noIntent
}

func (a setAside) mayPower() bool { return a.Risk != plan.Safe && a.node.BMC != nil }

func (a setAside) run(ctx context.Context) error {
	a.releaseSlot() // it may wait for the same step of another node
	a.failureVisible = true
	release, err := a.wake(ctx)
	defer release()
	if err == nil {
		err = a.clear(ctx)
	}
	if err != nil && a.mayPower() && ctx.Err() == nil && !errors.Is(err, errUnmanaged) {
		return a.powerOffAfter(ctx, err)
	}
	return err
}

// powerOffAfter leaves a node on only if its member is seen to be stopped.
func (a setAside) powerOffAfter(ctx context.Context, cause error) error {
	x, err := a.examine(ctx, []*inventory.Node{a.node})
	if err != nil {
		return cause
	}
	if now := x.snap.Node(a.Node); plan.CheckDown(now, false) == nil || now.WrongMachine != "" {
		return cause
	}
	if err := a.cutPower(ctx); err != nil {
		return fmt.Errorf("%w; it may run on its old data, and could not be powered off: %s", cause, err.Error())
	}
	return fmt.Errorf("%w; it is powered off, since it still has its old data", cause)
}

// wake powers the node on if it is off. release lets the next node do that.
func (a setAside) wake(ctx context.Context) (release func(), err error) {
	release = func() {}
	if !a.mayPower() {
		return release, nil
	}
	hung := slices.ContainsFunc(a.later, func(s plan.Step) bool { return s.Action == plan.ActPowerCycle })
	if hung && !a.seen.Seen.SSH.OK {
		if err := a.cutPower(ctx); err != nil {
			return release, err
		}
	}
	// The power is read again and again, since a node that comes on by itself must not wait for its turn.
	off := false
	err = poll(ctx, math.MaxInt64, func() (bool, error) {
		state, err := a.bmc().Power(ctx)
		if off = err == nil && state == fleet.PowerOff; !off {
			return true, nil // with a silent BMC, SSH may still answer
		}
		select {
		case a.shared.waking <- struct{}{}:
			release = func() { <-a.shared.waking }
			return true, nil
		default:
			a.progress("waiting its turn: old members are powered on one at a time")
			return false, nil
		}
	})
	if err != nil || !off {
		return release, err
	}
	if err := a.awaitOthersDown(ctx); err != nil {
		return release, err
	}
	return release, power{a.step}.on(ctx)
}

func (a setAside) othersWithOldData() []*inventory.Node {
	record := a.onRecord()
	return slices.DeleteFunc(slices.Clone(a.inv.Nodes), func(n *inventory.Node) bool {
		seen := a.snapshot.Node(n.Name)
		old := record.OldMember(seen)
		restored := record.Restoring && seen.Is(record.Member)
		return n == a.node || old == nil || old.SetAside || restored
	})
}

// checkDown asks no evidence of a node that the operator has given up, by forget or by the key absent.
// That doesn't outweigh seeing its member run.
func (a setAside) checkDown(n *inventory.Node, now *fleet.Node) error {
	standing := now.Seen.Standing
	runs := standing.Serves != "" || now.Seen.SSH.OK && !standing.Stopped && standing.Problem == ""
	if givenUp := n.Absent || !now.Record.Exists(); givenUp && !runs {
		return nil
	}
	return plan.CheckDown(now, forcesQuorum(a.plan.Request))
}

func (a setAside) awaitOthersDown(ctx context.Context) error {
	var running error
	err := poll(ctx, a.node.Timeouts.Boot+a.node.Timeouts.Health, func() (bool, error) {
		others := a.othersWithOldData()
		if len(others) == 0 {
			return true, nil
		}
		x, err := a.examine(ctx, others)
		if err != nil {
			return false, err
		}
		for _, n := range others {
			if running = a.checkDown(n, x.snap.Node(n.Name)); running == nil {
				continue
			}
			if !slices.ContainsFunc(a.plan.Steps, func(s plan.Step) bool {
				return s.Node == n.Name && s.Action == plan.ActSetAside
			}) {
				return false, errTimedOut
			}
			a.progress("waiting until " + n.Name + " has stopped")
			return false, nil
		}
		return true, nil
	})
	return onTimeout(err, transientf("it stays off, since two members with old data could serve the old cluster: %w. "+
		"Deal with that one first; --force quorum vouches for one that can't be reached", running))
}

func (a setAside) clear(ctx context.Context) error {
	host, err := a.awaitLogin(ctx)
	if err != nil {
		return err
	}
	a.machine.up, a.machine.systemRuns = true, true
	if err := checkMachine(ctx, a.step, host, false); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
	defer cancel()
	known := a.known()
	// Somebody may have added it to the new cluster by hand.
	if a.onRecord().Restoring || known.ID == "" || a.recoverer().Probe(ctx, known, a.target()).Serves != known.ID {
		if a.isStacked() {
			if err := a.save(func(r *fleet.Record) { r.Halted = a.cluster }); err != nil {
				return err
			}
		}
		if err := a.recoverer().SetAside(ctx, a.target()); err != nil {
			return err
		}
	}
	closesLater := slices.ContainsFunc(a.later, func(s plan.Step) bool { return s.Action == plan.ActRecovered })
	return a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		switch {
		case r.Recovery == nil: // this run has ended the cluster, and dropped its record
			return nil
		case closesLater || r.Recovery.Restoring:
			r.Recovery = withSetAside(r.Recovery, a.seen)
		default:
			r.Recovery = withoutOld(r.Recovery, a.seen)
		}
		return &r
	})
}

// awaitLogin doesn't wait for a node that is serving the old cluster already, if its power can be cut.
func (a setAside) awaitLogin(ctx context.Context) (host fleet.Host, err error) {
	var last error
	limit := a.node.Timeouts.Boot
	err = poll(ctx, limit, func() (bool, error) {
		if host, last = a.facts(ctx); !transient(last) {
			return true, last
		}
		known := a.known()
		if now := a.recoverer().Probe(ctx, known, a.target()); a.mayPower() && now.HasLeader && now.Serves != known.ID {
			if host, last = a.facts(ctx); last != nil { // it may have come up between the two questions
				return false, transientf("it serves the old cluster, and doesn't answer over SSH")
			}
			return true, nil
		}
		return false, nil
	})
	return host, onTimeout(err, fmt.Errorf("no SSH within %s (timeouts.boot): %w", limit, last))
}

func withSetAside(r *fleet.Recovery, n *fleet.Node) *fleet.Recovery {
	next := *r
	next.Old = slices.Clone(r.Old)
	if old := next.OldMember(n); old != nil {
		old.SetAside = true
	}
	return &next
}

func withoutOld(r *fleet.Recovery, n *fleet.Node) *fleet.Recovery {
	next := *r
	next.Old = slices.DeleteFunc(slices.Clone(r.Old), func(o fleet.OldMember) bool { return n.Is(o.Peer) })
	return &next
}

// rejoin starts the static pod of a stacked etcd's member, which joins first if it is none.
type rejoin struct {
	recovery
	noCheck
	noIntent
}

func (a rejoin) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
	defer cancel()
	known := a.known()
	if view := a.observe(ctx); view.Answered {
		known.Members = observe.Peers(view)
	}
	if err := a.recoverer().Rejoin(ctx, known, a.target()); err != nil {
		return crashIsTransient(err)
	}
	a.record.update(func(r *fleet.Record) { r.Halted = "" })
	if view := a.observe(ctx); view.Answered {
		return a.clusters.saveView(a.record, a.cluster, view)
	}
	return nil
}

// recovered takes the node off the list of those that a recovery has yet to bring back.
type recovered struct {
	recovery
	noCheck
	noIntent
}

func (a recovered) run(context.Context) error {
	if len(a.later) == 0 {
		// In the same commit, or a crash would leave work that recover no longer knows of.
		a.record.update(func(r *fleet.Record) { endWork(a.step, r) })
	}
	return a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		r.Recovery = withoutOld(r.Recovery, a.seen)
		return &r
	})
}
