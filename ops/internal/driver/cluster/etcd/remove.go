package etcd

import (
	"context"
	"fmt"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func (d *driver) Remove(ctx context.Context, known cluster.Known, memberID string, progress func(string)) error {
	id, err := strconv.ParseUint(memberID, 16, 64)
	if err != nil {
		return fault.Errorf(fault.Permanent, "%q is not an etcd member ID", memberID)
	}
	// A request that failed may still have taken effect, so each round starts from a new list, and
	// only a list ends the loop.
	return retry(ctx, progress, func() error {
		seen, err := d.refresh(ctx, &known)
		if err != nil {
			return err
		}
		m := seen.find(func(m *member) bool { return m.id == id })
		switch {
		case m == nil && seen.source.memberID() != id && seen.source.hasLeader():
			return nil
		case m == nil:
			return fault.Errorf(fault.Transient, "no member that has a leader confirms that %s has left", memberID)
		case !seen.hasOtherVoter(m):
			return fault.Errorf(fault.Permanent, "%s is etcd's only voter, and cannot be removed", m.Label())
		case m.Leader && m.answered:
			return d.handOver(ctx, seen, m, progress)
		}
		if err := known.Guard(ctx); err != nil {
			return noRetry{err}
		}
		if err := d.removeMember(ctx, seen, m); err != nil {
			return err
		}
		report(progress, fmt.Sprintf("removed etcd member %s (%s)", m.Label(), m.ID))
		return fault.Errorf(fault.Transient, "the removal of %s is not confirmed yet", m.Label())
	})
}

// handOver moves leadership to the healthy voter that is furthest along, which spares the cluster an election.
func (d *driver) handOver(ctx context.Context, seen *clusterStatus, leader *member, progress func(string)) error {
	var successor *member
	for _, m := range seen.members {
		// An alarm makes every member unhealthy, and must not prevent the leader's removal.
		fit := m.Healthy || !leader.Healthy && m.answered && m.reply.hasLeader()
		if m == leader || m.Learner || !fit {
			continue
		}
		if successor == nil || m.reply.status.RaftIndex > successor.reply.status.RaftIndex {
			successor = m
		}
	}
	if successor == nil {
		return fault.Errorf(fault.Transient, "%s leads etcd, and no healthy voter can take over", leader.Label())
	}
	err := d.change(ctx, leader.Endpoint, seen.id, func(ctx context.Context, l *connection) error {
		_, err := pb.NewMaintenanceClient(l).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: successor.id})
		return err
	})
	if err != nil {
		return fmt.Errorf("handing leadership to %s: %w", successor.Label(), err)
	}
	report(progress, "handed etcd's leadership to "+successor.Label())
	return fault.Errorf(fault.Transient, "waiting to see that %s no longer leads", leader.Label())
}

func (d *driver) removeMember(ctx context.Context, seen *clusterStatus, m *member) error {
	via, err := seen.changeTarget(m)
	if err == nil {
		err = d.change(ctx, via.Endpoint, seen.id, func(ctx context.Context, l *connection) error {
			_, err := pb.NewClusterClient(l).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: m.id})
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w", m.Label(), err)
	}
	return nil
}

func (d *driver) HandOver(ctx context.Context, known cluster.Known, memberID string, progress func(string)) error {
	return retry(ctx, progress, func() error {
		seen, err := d.refresh(ctx, &known)
		if err != nil {
			return err
		}
		m := seen.find(func(m *member) bool { return m.ID == memberID })
		if m == nil || !m.Leader || !seen.hasOtherVoter(m) {
			return nil
		}
		if !m.answered {
			// If it is dead, the others soon elect another.
			return fault.Errorf(fault.Transient, "%s leads etcd, and can't be asked to step down: %s",
				m.Label(), m.Reason)
		}
		return d.handOver(ctx, seen, m, progress)
	})
}
