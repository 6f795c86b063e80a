package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// createCluster starts a cluster of one.
type createCluster struct {
	membership
	noCheck
	noIntent
}

func (a createCluster) preflight(ctx context.Context) error {
	if err := checkConfig(a.membership); err != nil {
		return err
	}
	if err := checkUnused(ctx, a.membership); err != nil {
		return fmt.Errorf("cluster %s is not created: %w", a.cluster, err)
	}
	return nil
}

func (a createCluster) run(ctx context.Context) error {
	limit := a.node.Timeouts.Health
	if creator(a.membership) != nil {
		limit += a.node.Timeouts.Step // kubeadm init pulls the control plane's images
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := a.checkNoneExists(ctx); err != nil {
		return fmt.Errorf("cluster %s is not created: %w", a.cluster, err)
	}
	node, err := asNewMember(a.membership, fleet.ClusterView{})
	if err != nil {
		return err
	}
	node.Left = hasLeft(a.record.get()) // read before the membership is replaced below
	if a.clusters.get(a.cluster) == nil {
		if err := a.begin(ctx); err != nil {
			return err
		}
	}
	view, err := a.driver().Create(ctx, a.clusters.get(a.cluster).Token, node)
	if err != nil {
		return crashIsTransient(err)
	}
	stacked, err := stackedEtcd(ctx, a.membership, true)
	if err != nil {
		return err
	}
	if c := a.node.Cluster.Create; c != nil {
		a.record.update(func(r *fleet.Record) { r.Then = fleet.Run{ID: NewID(), Length: len(c.Then)} })
	}
	return a.markJoined(view, stacked)
}

// begin records who creates the cluster, so that after a crash no other node does.
func (a createCluster) begin(ctx context.Context) error {
	if err := a.clearData(ctx, ""); err != nil {
		return err
	}
	a.record.update(func(r *fleet.Record) { r.Seat = &fleet.Seat{Cluster: a.cluster} })
	return a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		r.Founder, r.Token = a.Node, a.cluster+"-"+NewID()
		return &r
	})
}

// checkNoneExists runs before every attempt: no other node of the cluster may run a member, or hold one's data.
func (a createCluster) checkNoneExists(ctx context.Context) error {
	if err := checkUnused(ctx, a.membership); err != nil {
		return err
	}
	inspect := slices.Clone(a.Binding.Inspect)
	if a.clusters.get(a.cluster) == nil {
		inspect = append(inspect, a.Node) // once the creation is on record, what this node holds is ours
	}
	for _, name := range append(inspect, a.succeededBefore...) {
		if err := a.checkEmpty(ctx, a.inv.Node(name)); err != nil {
			return err
		}
	}
	// A node that could not be inspected may have come up since.
	view := a.observe(ctx)
	self := a.self(view)
	other := func(m fleet.Member) bool { return (self == nil || m.ID != self.ID) && !a.wasRemoved(m) }
	if view.Answered && slices.ContainsFunc(view.Members, other) {
		return fmt.Errorf("it is running already. To take it over: rackhand adopt -l cluster=%s", a.cluster)
	}
	return ctx.Err()
}

func hasLeft(r fleet.Record) bool { return r.Seat != nil && r.Seat.Left }

// wasRemoved reports whether the member is a node that rackhand took out, and whose service may have started again.
func (a createCluster) wasRemoved(m fleet.Member) bool {
	return slices.ContainsFunc(a.inv.Nodes, func(n *inventory.Node) bool {
		record := a.snapshot.Node(n.Name).Record
		return hasLeft(record) && observe.MemberKey(n, record, a.cluster).Find([]fleet.Member{m}) != nil
	})
}

func (a createCluster) checkEmpty(ctx context.Context, n *inventory.Node) error {
	if hasLeft(a.snapshot.Node(n.Name).Record) {
		return nil // what it holds is of a cluster that it left, and is set aside when it joins
	}
	hasData, err := a.driver().HasData(ctx, a.observer.Member(n))
	if err != nil {
		return fmt.Errorf("%s: %w", n.Name, err)
	}
	if hasData {
		return errors.New(plan.ForeignData(n))
	}
	running, err := a.driver().Serves(ctx, n.Member.Address)
	if running != "" {
		return fmt.Errorf("%s runs a member of cluster %s. To take that over: rackhand adopt -l cluster=%s",
			n.Name, running, a.cluster)
	}
	return err
}
