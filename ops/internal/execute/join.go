package execute

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// joinCluster makes the node a full member.
type joinCluster struct {
	membership
	noCheck
	noIntent
}

func (a joinCluster) preflight(context.Context) error { return checkConfig(a.membership) }

func (a joinCluster) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
	defer cancel()
	// A join command outlives the rackhand that began it. It must end before the node is judged, or a member
	// that it has just made would be reset. A node's commands take turns, so any command waits for it.
	if a.traits().JoinsOnce && joinIsOpen(a.membership) {
		if err := a.asMember().Run(ctx, "true", nil); err != nil {
			return err
		}
	}
	view, err := a.awaitAnswer(ctx)
	if err != nil {
		return err
	}
	if err := undoHalfJoin(ctx, a, view); err != nil {
		return err
	}
	if a.self(view) == nil {
		if err := a.checkNotInStackedEtcd(ctx); err != nil {
			return err
		}
		if err := a.clearData(ctx, view.ID); err != nil {
			return err
		}
	}
	if err := a.save(func(r *fleet.Record) { r.Seat = &fleet.Seat{Cluster: a.cluster} }); err != nil {
		return err
	}
	node, err := asNewMember(a.membership, view)
	if err != nil {
		return err
	}
	if err := a.driver().Join(ctx, a.known(), node); err != nil {
		return crashIsTransient(err)
	}
	// The member that answers may be a moment behind the promotion. If it stays so, markJoined fails.
	err = poll(ctx, electionGrace, func() (bool, error) {
		view = a.observe(ctx)
		self := a.self(view)
		return view.Answered && self != nil && !self.Learner, nil
	})
	if err != nil && !errors.Is(err, errTimedOut) {
		return err
	}
	stacked, err := stackedEtcd(ctx, a.membership, false)
	if err != nil {
		return err
	}
	return a.markJoined(view, stacked)
}

// checkNotInStackedEtcd keeps a reset, which would end the node's etcd member too, from getting round the quorum guard.
func (a joinCluster) checkNotInStackedEtcd(ctx context.Context) error {
	etcd := membership{a.step, a.node.Cluster.Etcd}
	if etcd.cluster == "" || a.node.Member.Role == inventory.Worker {
		return nil
	}
	view, err := etcd.awaitAnswer(ctx)
	if err == nil && etcd.self(view) != nil {
		return fmt.Errorf("it is still a member of %s; first: rackhand leave %s", etcd.cluster, a.Node)
	}
	return err
}

// startMember starts a member that is stopped, on its own data.
type startMember struct {
	membership
	noCheck
	noIntent
}

func (a startMember) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
	defer cancel()
	node := a.asMember()
	// If it can't be told whether the member runs, its data is checked all the same.
	if running, _ := a.driver().Serves(ctx, node.Address); running == "" && a.traits().NeedsItsData {
		hasData, err := a.driver().HasData(ctx, node)
		if err != nil {
			return err
		}
		if !hasData {
			// A voter that forgets its votes can break consensus.
			return fmt.Errorf(
				"it is a member, but its data is gone. To add it afresh: rackhand leave %[1]s, then rackhand join %[1]s",
				a.Node)
		}
	}
	return crashIsTransient(a.driver().Start(ctx, a.known(), node))
}
