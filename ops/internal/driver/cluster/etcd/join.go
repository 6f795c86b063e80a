package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A join takes one node from wherever an earlier attempt left it to being a healthy voter.
type join struct {
	*driver
	known   cluster.Known
	node    cluster.Node
	listed  bool // the cluster may hold an entry for the node
	started bool // this join ran the start command
}

func (d *driver) Join(ctx context.Context, known cluster.Known, node cluster.Node) error {
	select {
	case d.joining <- struct{}{}:
		defer func() { <-d.joining }()
	case <-ctx.Done():
		return fault.Errorf(fault.Transient, "waiting for another node to join etcd: %w", dial.Stopped(ctx))
	}
	j := &join{driver: d, known: known, node: node}
	err := j.run(ctx)
	if err == nil || !j.listed || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	// A learner that stayed would keep every other node out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), portTimeout)
	defer cancel()
	if left := j.removeLearner(ctx); left != nil {
		return fault.Errorf(fault.KindOf(err), "%w; its learner may still be listed: %s", err, left.Error())
	}
	return err
}

func (j *join) run(ctx context.Context) error {
	var seen *clusterStatus
	var m *member
	var running bool
	err := retry(ctx, j.node.Progress, func() (err error) {
		if seen, m, err = j.find(ctx); err != nil {
			return err
		}
		running, err = j.runningInCluster(ctx, j.known.ID, j.node.Address)
		if err != nil || m != nil {
			return err
		}
		_, err = j.checkCanAdd(ctx, seen) // now, so that a refusal leaves the node as it is
		return err
	})
	if err != nil {
		return err
	}
	if m != nil && m.Learner && !running {
		// A member gets its name when it first starts. With a name and no data, or data and no name,
		// the entry doesn't belong to the data on the disk.
		has, err := j.HasData(ctx, j.node)
		if err != nil {
			return err
		}
		if has != (m.Name != "") {
			if err := j.Remove(ctx, j.known, m.ID, j.node.Progress); err != nil {
				return err
			}
			m = nil
		}
	}
	if m == nil {
		if err := j.prepareNode(ctx, running); err != nil {
			return err
		}
		if seen, m, err = j.add(ctx); err != nil {
			return err
		}
		running = false
	}
	if !running {
		j.started = true
		if m.Name != "" {
			err = j.Start(ctx, j.known, j.node)
		} else {
			err = j.launch(ctx, j.node, bootstrap{
				"existing", j.known.Token, initialCluster(seen.members, m, j.node.Name),
			})
		}
		if err != nil {
			return err
		}
	}
	return j.promote(ctx)
}

func (j *join) find(ctx context.Context) (*clusterStatus, *member, error) {
	seen, err := j.refresh(ctx, &j.known)
	if err != nil {
		return nil, nil, err
	}
	m := j.memberOf(ctx, seen, j.node)
	j.listed = j.listed || m != nil
	return seen, m, nil
}

// prepareNode stops and resets a node that is not a member.
// Started on old data, etcd would use its old member ID and exit.
func (j *join) prepareNode(ctx context.Context, running bool) error {
	if running {
		// Only a process that answers for this cluster, and so was removed from it, may be stopped.
		id, err := j.Serves(ctx, j.node.Address)
		if err != nil {
			return fmt.Errorf("something that is not a member listens on etcd's port: %w", err)
		}
		if id != j.known.ID {
			if running, err = j.running(ctx, j.node.Address); err != nil {
				return err
			}
			if running {
				return fault.Errorf(fault.Permanent, "an etcd that is not a member runs at %s; stop it first",
					j.node.Address)
			}
		} else if err := j.Stop(ctx, j.node); err != nil {
			return err
		}
	}
	has, err := j.HasData(ctx, j.node)
	if err != nil || !has {
		return err
	}
	return j.Reset(ctx, j.node)
}

// checkCanAdd checks that the node can be added as a learner, and returns the member to ask.
func (j *join) checkCanAdd(ctx context.Context, seen *clusterStatus) (*member, error) {
	if twin := seen.find(func(o *member) bool { return o.Name == j.node.Name }); twin != nil {
		return nil, fault.Errorf(fault.Permanent,
			"etcd has a member named %s already, at %s (ID %s); it must leave first",
			twin.Name, twin.Address, twin.ID)
	}
	via, err := seen.changeTarget(nil)
	if err != nil {
		return nil, err
	}
	return via, j.checkLearners(ctx, seen, via)
}

func (j *join) add(ctx context.Context) (seen *clusterStatus, m *member, err error) {
	began := time.Now()
	err = retry(ctx, j.node.Progress, func() (err error) {
		if seen, m, err = j.find(ctx); err != nil {
			return err
		}
		if m != nil {
			return j.checkLearnerListed(ctx, seen, m)
		}
		via, err := j.checkCanAdd(ctx, seen)
		if err != nil {
			return err
		}
		j.listed = true
		err = j.change(ctx, via.Endpoint, seen.id, func(ctx context.Context, l *connection) error {
			request := &pb.MemberAddRequest{PeerURLs: []string{j.url(j.peerEndpoint(j.node.Address))}, IsLearner: true}
			_, err := pb.NewClusterClient(l).MemberAdd(ctx, request)
			return err
		})
		if other := seen.find(func(o *member) bool {
			return o.Learner
		}); other != nil && errors.Is(err, rpctypes.ErrTooManyLearners) {
			err = fault.Errorf(fault.Transient,
				"etcd takes one learner at a time, and has one at %s (ID %s), which must join or leave first",
				other.Address, other.ID)
			if time.Since(began) > j.portTimeout {
				return noRetry{err}
			}
			return err
		}
		if err != nil {
			return fmt.Errorf("adding a learner: %w", err)
		}
		report(j.node.Progress, "added to etcd as a learner")
		return fault.Errorf(fault.Transient, "the learner is not listed yet")
	})
	return seen, m, err
}

// checkLearnerListed checks that every live voter lists the learner. A starting member compares its settings
// with the list of any one of them, and exits if they differ.
func (j *join) checkLearnerListed(ctx context.Context, seen *clusterStatus, learner *member) error {
	for _, m := range seen.members {
		if !m.Healthy || m.Learner {
			continue
		}
		list, err := j.list(ctx, m.Endpoint, seen.id)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(list, func(e *pb.Member) bool { return e.ID == learner.id }) {
			return fault.Errorf(fault.Transient, "%s has not heard of the learner yet", m.Label())
		}
	}
	return nil
}

func (j *join) promote(ctx context.Context) error {
	alive := j.startupCheck(j.node)
	return retry(ctx, j.node.Progress, func() error {
		if err := alive(ctx); err != nil {
			return err
		}
		seen, m, err := j.find(ctx)
		switch {
		case err != nil:
			return err
		case m == nil && !seen.source.leads():
			return fault.Errorf(fault.Transient, "etcd does not list the member")
		case m == nil:
			return fault.Errorf(fault.Permanent, "the member was removed from etcd while it joined")
		case !m.Healthy:
			return m.healthError()
		case !m.Learner && !m.reply.status.IsLearner:
			return nil
		case m.Learner:
			via, err := seen.changeTarget(m)
			if err != nil {
				return err
			}
			err = j.change(ctx, via.Endpoint, seen.id, func(ctx context.Context, l *connection) error {
				_, err := pb.NewClusterClient(l).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: m.id})
				return err
			})
			if err != nil {
				return fmt.Errorf("promoting the learner: %w", err)
			}
			report(j.node.Progress, "promoted to an etcd voter")
		}
		return fault.Errorf(fault.Transient, "the member has not heard of its promotion yet")
	})
}

// removeLearner removes the node's learner, and never a voter.
func (j *join) removeLearner(ctx context.Context) error {
	voter := false
	err := retry(ctx, nil, func() error {
		seen, m, err := j.find(ctx)
		switch {
		case err != nil:
			return err
		case m == nil && !seen.source.hasLeader():
			return fault.Errorf(fault.Transient, "no member that has a leader confirms that it has gone")
		case m == nil:
			return nil
		case !m.Learner:
			voter = true
			return nil
		}
		if err := j.removeMember(ctx, seen, m); err != nil {
			return err
		}
		report(j.node.Progress, "removed the learner again")
		return fault.Errorf(fault.Transient, "the learner's removal is not confirmed yet")
	})
	if err == nil && j.started && !voter {
		// Left enabled, the service would come back at the next boot.
		if err := j.Stop(ctx, j.node); err != nil {
			report(j.node.Progress, "could not stop etcd: "+err.Error())
		}
	}
	return err
}

// healthError says why a member is not healthy, as a fault of the right kind.
func (m *member) healthError() error {
	switch {
	case m.reply.err != nil:
		return m.reply.err
	case m.Foreign:
		return fault.Errorf(fault.Permanent, "%s", m.Reason)
	}
	return fault.Errorf(fault.Transient, "%s", m.Reason)
}
