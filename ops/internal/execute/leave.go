package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// unknownMemberTimeout bounds the removal of a member that has no node, and so no time-outs of its own.
const unknownMemberTimeout = 2 * time.Minute

// leaveCluster removes a member.
type leaveCluster struct {
	membership
	noIntent
}

func (a leaveCluster) check(ctx context.Context) error { return checkOutOfPools(ctx, a.step) }

func (a leaveCluster) run(ctx context.Context) error {
	member, err := a.checkQuorum(ctx, true)
	if err != nil {
		return err
	}
	if member != nil {
		if err := a.remove(ctx, member.ID); err != nil {
			return err
		}
	}
	a.record.update(func(r *fleet.Record) {
		a.markLeft(r)
		if r.Drained == a.cluster {
			r.Drained = ""
		}
	})
	view := a.observe(ctx)
	if a.clusters.get(a.cluster) == nil {
		return nil
	}
	return a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		if view.Answered {
			r.Members = observe.Peers(view)
		}
		if member != nil {
			r.Members = withoutPeer(r.Members, member.ID)
		}
		return &r
	})
}

func (a leaveCluster) remove(ctx context.Context, memberID string) error {
	timeout := unknownMemberTimeout
	if a.node != nil {
		timeout = a.node.Timeouts.Drain
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	known := a.known()
	known.Check = func(ctx context.Context) error {
		if err := checkOutOfPools(ctx, a.step); err != nil {
			return err
		}
		_, err := a.checkQuorum(ctx, true)
		return err
	}
	return a.driver().Remove(ctx, known, memberID, a.progress)
}

func withoutPeer(peers []fleet.Peer, id string) []fleet.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p fleet.Peer) bool { return p.ID == id })
}

// endCluster gives up the node's membership without asking the cluster, all of whose members are being torn down.
// The cluster's record goes with the last of them.
type endCluster struct {
	membership
	noIntent
}

// check keeps a cluster alive that has gained a member since the plan counted them.
func (a endCluster) check(ctx context.Context) error {
	ending := func() bool {
		record := a.clusters.get(a.cluster)
		return record == nil || record.Ending
	}
	if ending() || a.inv.Clusters[a.cluster] == nil {
		return checkOutOfPools(ctx, a.step)
	}
	planned, view := a.snapshot.Cluster(a.cluster), a.observe(ctx)
	if planned.Answered && !view.Answered && !ending() {
		return transientf("cluster %s has stopped answering, so its members can't be counted again", a.cluster)
	}
	for _, m := range view.Members {
		if (fleet.MemberKey{ID: m.ID}).Find(planned.Members) == nil {
			return transientf("%s has joined cluster %s since the plan was made, so it is not ended",
				m.Label(), a.cluster)
		}
	}
	return checkOutOfPools(ctx, a.step)
}

func (a endCluster) run(context.Context) error {
	place := a.seen.Place(a.cluster)
	a.record.update(a.markLeft)
	var aside error
	err := a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		if !r.Ending && r.ID != "" {
			r.Ending, r.Members = true, observe.Peers(place.Cluster.ClusterView)
		}
		r.Members = withoutPeer(r.Members, place.Member.ID)
		if len(r.Members) > 0 {
			return &r
		}
		// The files go first, so that no crash leaves them behind with no record.
		if driver := creator(a.membership); driver != nil {
			aside = driver.SetLoginAside()
		}
		return nil
	})
	if aside != nil {
		a.progress(aside.Error() + "; move it away before the cluster is created again")
	}
	return err
}

// stopMember stops the cluster's service on a node that has left it, or that is dead in it and about to leave.
type stopMember struct {
	membership
	noIntent
}

func (a stopMember) preflight(ctx context.Context) error {
	if !a.traits().FencesDead {
		return nil
	}
	return checkLosses(ctx, a.membership) // stopping it ends its work, as a drain would
}

func (a stopMember) check(ctx context.Context) error { return checkStillDead(ctx, a.membership) }

func (a stopMember) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
	defer cancel()
	record := a.clusters.get(a.cluster)
	if record != nil && record.ID != "" && a.traits().HasOwnID {
		if err := a.checkOwnMember(ctx, record.ID); err != nil {
			return err
		}
	}
	if err := a.stopService(ctx); err != nil {
		return err
	}
	a.record.update(func(r *fleet.Record) {
		a.markLeft(r)
		if r.Seat.Cluster == a.cluster {
			r.Seat.Stopped = true
		}
	})
	if record != nil && record.ID == "" && record.Founder == a.Node {
		return a.clusters.drop(a.record, a.cluster) // nobody else ever joined, so another node may create it
	}
	return nil
}

// checkOwnMember makes sure that what runs on the node, if anything, is of the cluster with that ID.
func (a stopMember) checkOwnMember(ctx context.Context, clusterID string) error {
	var (
		running string
		last    error
	)
	// A member that has just been removed drops connections while it exits.
	err := poll(ctx, electionGrace, func() (bool, error) {
		running, last = a.driver().Serves(ctx, a.node.Member.Address)
		return last == nil, nil
	})
	if err == nil && running != "" && running != clusterID {
		return fmt.Errorf("it runs a member of another cluster (%s), which is not rackhand's to stop", running)
	}
	return onTimeout(err, fmt.Errorf(
		"can't tell which cluster's member it runs (%w); stop that by hand, then: rackhand retry %s", last, a.Node))
}
