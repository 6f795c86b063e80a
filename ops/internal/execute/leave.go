package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

func (w *worker) leave(ctx context.Context) error {
	name := w.step.Binding.Subject
	member, err := w.guardQuorum(ctx, name, true)
	if err != nil {
		return err
	}
	if member != nil {
		bounded, cancel := context.WithTimeout(ctx, w.drainTimeout())
		defer cancel()
		known := w.known()
		known.Check = func(ctx context.Context) error {
			_, err := w.guardQuorum(ctx, name, true)
			return cmp.Or(err, w.checkOutOfPools(ctx))
		}
		if err := w.driver().Remove(bounded, known, member.ID, w.say); err != nil {
			return err
		}
	}
	if w.vacate(name); w.record.Drained == name {
		w.record.Drained = ""
	}
	view := w.look(ctx, name)
	if w.clusterRecord(name) == nil {
		return nil
	}
	return w.saveCluster(name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		if view.Answered {
			r.Members = observe.Peers(view)
		}
		r.Members = slices.DeleteFunc(slices.Clone(r.Members), func(p fleet.Peer) bool { return member != nil && p.ID == member.ID })
		return &r
	})
}

func (w *worker) vacate(name string) {
	if seat := w.record.Seat; seat != nil && seat.Cluster != name && w.node != nil && seat.Cluster == w.seen().Want.Cluster {
		return // a record has one seat, and that is in the node's own cluster
	}
	if w.record.Seat == nil || w.record.Seat.Cluster != name {
		w.record.Seat = &fleet.Seat{Cluster: name}
	}
	w.record.Seat.Left = true
}

// checkMayEnd keeps a cluster alive that has gained a member since the plan counted them.
func (w *worker) checkMayEnd(ctx context.Context) error {
	name := w.step.Binding.Subject
	ending := func() bool {
		record := w.clusterRecord(name)
		return record == nil || record.Ending
	}
	planned := w.Snapshot.Cluster(name)
	if ending() || w.Inventory.Clusters[name] == nil {
		return w.checkOutOfPools(ctx)
	}
	view := w.look(ctx, name)
	if planned.Answered && !view.Answered && !ending() {
		return fault.Errorf(fault.Transient, "cluster %s has stopped answering, so its members can't be counted again", name)
	}
	for _, m := range view.Members {
		if !slices.ContainsFunc(planned.Members, func(known fleet.Member) bool { return known.ID == m.ID }) {
			return fault.Errorf(fault.Transient, "%s has joined cluster %s since the plan was made, so it is not ended", m.Label(), name)
		}
	}
	return w.checkOutOfPools(ctx)
}

// endCluster gives up the node's seat with no vote. The cluster's record goes with the last seat.
func (w *worker) endCluster(context.Context) error {
	name := w.step.Binding.Subject
	own := w.seen().Place(name).Member.ID
	w.vacate(name)
	return w.saveCluster(name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		if !r.Ending && r.ID != "" {
			r.Ending, r.Members = true, observe.Peers(w.Snapshot.Cluster(name).ClusterView)
		}
		if r.Members = slices.DeleteFunc(slices.Clone(r.Members), func(p fleet.Peer) bool { return p.ID == own }); len(r.Members) == 0 {
			return nil
		}
		return &r
	})
}

func (w *worker) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Health)
	defer cancel()
	name := w.step.Binding.Subject
	record := w.clusterRecord(name)
	if record != nil && record.ID != "" && w.Inventory.Clusters[name].Driver == "etcd" {
		if err := w.checkOwnMember(ctx, record.ID); err != nil {
			return err
		}
	}
	if err := w.stopService(ctx); err != nil {
		return err
	}
	if w.vacate(name); w.record.Seat.Cluster == name {
		w.record.Seat.Stopped = true
	}
	if record != nil && record.ID == "" && record.Founder == w.name {
		return w.dropCluster(name) // nobody else ever joined, so another node may found it
	}
	return nil
}

// checkOwnMember makes sure that what runs on the node, if anything, is of the cluster with that ID.
func (w *worker) checkOwnMember(ctx context.Context, clusterID string) error {
	var (
		id   string
		last error
	)
	// A member that has just been removed drops connections while it exits.
	known, err := poll(ctx, electionGrace, func() (bool, error) {
		id, last = w.driver().Serves(ctx, w.node.Member.Address)
		return last == nil, nil
	})
	switch {
	case err != nil:
		return err
	case !known:
		return fmt.Errorf("can't tell which cluster's member it runs (%w); stop that by hand, then: rackhand retry %s", last, w.name)
	case id != "" && id != clusterID:
		return fmt.Errorf("it runs a member of another cluster (%s), which is not rackhand's to stop", id)
	}
	return nil
}

// stopService forgives a stop command that fails because a removed member has exited by itself.
func (w *worker) stopService(ctx context.Context) error {
	err := w.driver().Stop(ctx, w.member())
	if _, failed := errors.AsType[*ssh.ExitError](err); failed {
		if id, askErr := w.driver().Serves(ctx, w.node.Member.Address); id == "" && askErr == nil {
			w.say("the stop command failed, but nothing is running")
			return nil
		}
	}
	return err
}
