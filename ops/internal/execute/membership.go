package execute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// A membership is a step's node together with one cluster, which it may or may not be in.
type membership struct {
	*step
	cluster string
}

// inCluster is for a step whose subject is a cluster.
func inCluster(s *step) membership { return membership{s, s.Binding.Subject} }

func (m membership) driver() cluster.Driver { return m.drivers.Clusters[m.cluster] }

func (m membership) traits() cluster.Traits { return cluster.TraitsOf(m.inv.Clusters[m.cluster]) }

func (m membership) known() cluster.Known {
	return m.observer.Known(m.cluster, m.clusters.get(m.cluster))
}

func (m membership) observe(ctx context.Context) fleet.ClusterView {
	return m.observer.Cluster(ctx, m.cluster, m.clusters.get(m.cluster))
}

// asMember is the node as a cluster's driver takes it.
func (m membership) asMember() cluster.Node {
	node := m.observer.Member(m.node)
	node.Progress = m.progress
	if seat := m.record.get().Seat; seat != nil && m.node.Cluster != nil && seat.Cluster == m.node.Cluster.Name {
		node.ID = seat.MemberID
	}
	record := m.clusters.get(m.cluster)
	node.Ended = record != nil && (record.Ending || record.ID == "" && record.Founder == m.Node) ||
		slices.ContainsFunc(m.earlier, func(s plan.Step) bool {
			return s.Action == plan.ActEnd && s.Binding.Subject == m.cluster
		})
	node.Run = func(ctx context.Context, script string, env map[string]string) error {
		return m.host().RunOnce(ctx, NewID(), m.command(script, env))
	}
	return node
}

// self is the node's own member, or nil.
func (m membership) self(view fleet.ClusterView) *fleet.Member {
	return observe.MemberKey(m.node, m.record.get(), m.cluster).Find(view.Members)
}

func (m membership) awaitAnswer(ctx context.Context) (view fleet.ClusterView, err error) {
	err = poll(ctx, m.node.Timeouts.Health, func() (bool, error) {
		view = m.observe(ctx)
		return view.Answered, nil
	})
	if err != nil {
		return view, transientf("cluster %s doesn't answer", m.cluster)
	}
	return view, nil
}

// health says whether the node is a healthy member.
func (m membership) health(ctx context.Context) fleet.Check {
	view := m.observe(ctx)
	switch self := m.self(view); {
	case self != nil && self.Healthy:
		if checker, ok := m.driver().(cluster.SelfChecker); ok {
			if err := checker.CheckSelf(ctx, m.asMember()); err != nil {
				return fleet.Check{Reason: err.Error()}
			}
		}
		return fleet.Check{OK: true}
	case self != nil && self.Reason != "":
		return fleet.Check{Reason: self.Reason, Hopeless: self.Foreign}
	case view.Answered && self == nil:
		return fleet.Check{Reason: "missing from cluster " + m.cluster, Hopeless: true}
	}
	return fleet.Check{Reason: "cluster " + m.cluster + " doesn't answer"}
}

// checkQuorum fails if the cluster can't spare the node now. It returns the node's member, or nil if it is none.
func (m membership) checkQuorum(ctx context.Context, remove bool) (member *fleet.Member, err error) {
	// The node's own power tells a silent member from a stopped one.
	var self []*inventory.Node
	if m.node != nil && m.seen.Seen.BMC.OK {
		self = append(self, m.node)
	}
	var refusal error
	err = poll(ctx, electionGrace, func() (bool, error) {
		snap, err := m.observer.Observe(ctx, self, observe.Services|observe.BMC)
		if err != nil {
			return false, err
		}
		member, refusal = m.memberIn(snap), nil
		switch {
		case remove && !snap.Cluster(m.cluster).Answered:
			refusal = fmt.Errorf("cluster %s doesn't answer", m.cluster)
		case member != nil && !m.Binding.Forces(plan.GuardQuorum):
			refusal = plan.CheckQuorum(snap, m.cluster, member.ID, remove)
		}
		return refusal == nil, nil
	})
	return member, onTimeout(err, fault.As(fault.Transient, refusal))
}

// memberIn is the member that the step is about: the one that its binding names, or else the node's.
func (m membership) memberIn(snap *fleet.Snapshot) *fleet.Member {
	if id := m.Binding.MemberID; id != "" {
		return fleet.MemberKey{ID: id}.Find(snap.Cluster(m.cluster).Members)
	}
	if place := snap.Node(m.Node).Place(m.cluster); place != nil {
		return place.Member
	}
	return nil
}

// markJoined records the node as a full member. The views of stacked clusters are pinned in the same commit.
func (m membership) markJoined(view fleet.ClusterView, stacked map[string]fleet.ClusterView) error {
	self := m.self(view)
	if !view.Answered || self == nil || self.Learner {
		return transientf("cluster %s doesn't list it as a full member", m.cluster)
	}
	m.record.update(func(r *fleet.Record) { r.Seat = &fleet.Seat{Cluster: m.cluster, MemberID: self.ID} })
	views := map[string]fleet.ClusterView{m.cluster: view}
	maps.Copy(views, stacked)
	return m.clusters.saveViews(m.record, views)
}

// markLeft notes that rackhand took the node out of the cluster.
func (m membership) markLeft(r *fleet.Record) {
	r.Halted = ""
	if r.Seat == nil || r.Seat.Cluster != m.cluster {
		if r.Seat != nil && m.node != nil && r.Seat.Cluster == m.seen.Want.Cluster {
			return // a record has room for one membership, and that is in the node's own cluster
		}
		r.Seat = &fleet.Seat{Cluster: m.cluster}
	}
	r.Seat.Left, r.Then = true, fleet.Run{}
}

// clearData sets aside what an earlier membership left behind. It touches only what is known to be ours.
func (m membership) clearData(ctx context.Context, clusterID string) error {
	node, seat := m.asMember(), m.record.get().Seat
	running, err := m.driver().Serves(ctx, node.Address)
	if err != nil {
		return err
	}
	// A member of a cluster that we ended may have been started again by its unit.
	ended := seat != nil && seat.Left && !seat.Stopped
	if running != "" && (seat == nil || running != clusterID && !ended) {
		return fmt.Errorf(
			"it runs a member of cluster %s, and a running member is never reset; stop that first", running)
	}
	hasData, err := m.driver().HasData(ctx, node)
	switch {
	case err != nil:
		return err
	case hasData && seat == nil:
		return errors.New(plan.ForeignData(m.node))
	case !hasData && running == "":
		return nil
	}
	if err := m.stopService(ctx); err != nil {
		return err
	}
	return m.driver().Reset(ctx, node)
}

// stopService forgives a stop command that fails because a removed member has exited by itself.
func (m membership) stopService(ctx context.Context) error {
	node := m.asMember()
	if creator(m) != nil {
		// It says where to ask an unfinished cluster for its members. Without it, the usual port is tried.
		node.Config, _ = m.files.CreateConfig(m.inv.Clusters[m.cluster])
	}
	err := m.driver().Stop(ctx, node)
	if _, failed := errors.AsType[*ssh.ExitError](err); failed {
		if running, askErr := m.driver().Serves(ctx, m.node.Member.Address); running == "" && askErr == nil {
			m.progress("the stop command failed, but nothing is running")
			return nil
		}
	}
	return err
}

// crashIsTransient classes a service that exits after its start as unhealthy, since a crash loop may pass.
func crashIsTransient(err error) error {
	if errors.Is(err, cluster.ErrExited) {
		return fault.As(fault.Transient, err)
	}
	return err
}

// handOverLeadership spares the clusters in which the step's node votes an election.
func handOverLeadership(ctx context.Context, s *step) error {
	ctx, cancel := context.WithTimeout(ctx, s.node.Timeouts.Drain)
	defer cancel()
	for _, name := range s.Binding.Clusters {
		m, member := membership{s, name}, s.seen.Place(name).Member
		leader, ok := m.driver().(cluster.Leader)
		if !ok || !member.Healthy || s.Binding.Forces(plan.GuardQuorum) {
			continue
		}
		if err := leader.HandOver(ctx, m.known(), member.ID, s.progress); err != nil {
			return err
		}
	}
	return nil
}
