package execute

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// adopt records the node as built by the workflow as it stands, so that the next plan is empty.
func (w *worker) adopt(ctx context.Context) error {
	seen, r := w.seen(), &w.record
	if seen.Seen.SSH.OK {
		if err := w.claim(ctx, seen.Seen.Host); err != nil {
			return err
		}
	}
	if r.Phase == fleet.PhaseNew || seen.State == fleet.Unmanaged {
		*r = fleet.Record{Name: w.name, Phase: fleet.PhaseProvisioned, Provision: fleet.Run{ID: w.Stamp.Run}, Pools: slices.Clone(seen.Pools)}
		if w.node.Workflow != nil {
			for _, s := range w.node.Workflow.Provision {
				r.Provision.Steps = append(r.Provision.Steps, fleet.StepRun{Key: s.Key, Title: w.Observer.Tidy(s.Title), Outcome: fleet.Done})
			}
		}
	}
	r.Address, r.BMC = seen.Want.Address, seen.Want.BMC
	if seen.Seen.BMC.OK {
		r.Identity = seen.Seen.Identity
		r.Verified, _ = r.Identity.Compare(seen.Seen.Host.Identity)
	}
	for _, name := range w.step.Binding.Clusters {
		place := seen.Place(name)
		if !place.Cluster.Answered { // it is the same cluster's record under its former name
			if err := w.dropCluster(name); err != nil {
				return err
			}
			continue
		}
		if name == seen.Want.Cluster || seen.Place(seen.Want.Cluster) == nil {
			if r.Seat = (&fleet.Seat{Cluster: name}); !place.Member.Learner {
				r.Seat.MemberID = place.Member.ID
			}
		}
		if err := w.saveView(name, place.Cluster.ClusterView); err != nil {
			return err
		}
	}
	// Stale data on a node that was taken out of a running cluster is now ours to set aside.
	if c := w.Snapshot.Cluster(seen.Want.Cluster); r.Seat == nil && c != nil && c.Answered && seen.Seen.Data && seen.Seen.Serves == "" {
		r.Seat = &fleet.Seat{Cluster: c.Name}
	}
	return nil
}

func (w *worker) forget(context.Context) error {
	w.forgotten = true
	for _, name := range w.step.Binding.Clusters {
		if w.othersSeated(name) {
			continue
		}
		if err := w.dropCluster(name); err != nil {
			return err
		}
	}
	return nil
}

// othersSeated reports whether a record that this run doesn't drop has a seat in the cluster.
func (w *worker) othersSeated(cluster string) bool {
	dropped := w.Plan.Nodes()
	seated := func(r fleet.Record) bool {
		return r.Seat != nil && r.Seat.Cluster == cluster && !r.Seat.Left && !slices.Contains(dropped, r.Name)
	}
	return slices.ContainsFunc(w.Snapshot.Orphans, seated) ||
		slices.ContainsFunc(w.Snapshot.Nodes, func(n *fleet.Node) bool { return seated(n.Record) })
}

func (w *worker) trust(context.Context) error {
	if w.record.HostKey != "" {
		w.record.HostKey = w.step.Binding.Subject
	}
	return w.host().Trust(w.step.Binding.Subject)
}
