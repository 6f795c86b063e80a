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

func (w *worker) found(ctx context.Context) error {
	name := w.step.Binding.Subject
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Health)
	defer cancel()
	if err := w.checkUnfounded(ctx); err != nil {
		return fmt.Errorf("cluster %s is not founded: %w", name, err)
	}
	node := w.member()
	node.Left = w.record.Seat != nil && w.record.Seat.Left // read before the seat is replaced below
	if w.clusterRecord(name) == nil {
		if err := w.clearData(ctx, ""); err != nil {
			return err
		}
		w.record.Seat = &fleet.Seat{Cluster: name}
		err := w.saveCluster(name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
			r.Founder, r.Token = w.name, name+"-"+NewID()
			return &r
		})
		if err != nil {
			return err
		}
	}
	view, err := w.driver().Create(ctx, w.clusterRecord(name).Token, node)
	if err != nil {
		return crashMayPass(err)
	}
	return w.seat(view)
}

// checkUnfounded is R7, before every attempt: no other node of the cluster runs a member or holds its data.
func (w *worker) checkUnfounded(ctx context.Context) error {
	name := w.step.Binding.Subject
	inspect := slices.Clone(w.step.Binding.Inspect)
	if w.clusterRecord(name) == nil {
		inspect = append(inspect, w.name) // once the founding is on record, what this node holds is ours
	}
	for _, id := range w.step.Behind {
		if res := w.results[id]; res.ok {
			inspect = append(inspect, res.node)
		}
	}
	for _, node := range inspect {
		if err := w.checkBlank(ctx, w.Inventory.Node(node)); err != nil {
			return err
		}
	}
	// A node that could not be inspected may have come up since.
	view := w.look(ctx, name)
	own := w.self(name, view)
	foreign := func(m fleet.Member) bool { return (own == nil || m.ID != own.ID) && !w.hasLeft(name, m) }
	if view.Answered && slices.ContainsFunc(view.Members, foreign) {
		return fmt.Errorf("it is running already. To take it over: rackhand adopt -l cluster=%s", name)
	}
	return ctx.Err()
}

// hasLeft reports whether the member is a node that rackhand took out of the cluster, and whose service may have started again.
func (w *worker) hasLeft(cluster string, m fleet.Member) bool {
	return slices.ContainsFunc(w.Inventory.Nodes, func(n *inventory.Node) bool {
		record := w.Snapshot.Node(n.Name).Record
		return record.Seat != nil && record.Seat.Left && observe.MemberKey(n, record, cluster).Find([]fleet.Member{m}) != nil
	})
}

func (w *worker) checkBlank(ctx context.Context, n *inventory.Node) error {
	if seat := w.Snapshot.Node(n.Name).Record.Seat; seat != nil && seat.Left {
		return nil // what it holds is of a cluster that it left, and is set aside when it joins
	}
	data, err := w.driver().HasData(ctx, w.Observer.Member(n))
	if err != nil {
		return fmt.Errorf("%s: %w", n.Name, err)
	}
	if data {
		return errors.New(plan.ForeignData(n))
	}
	id, err := w.driver().Serves(ctx, n.Member.Address)
	if id != "" {
		return fmt.Errorf("%s runs a member of cluster %s. To take that over: rackhand adopt -l cluster=%s", n.Name, id, n.Cluster.Name)
	}
	return err
}
