package execute

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// adopt records the node as it is, so that the next plan is empty.
func (w *worker) adopt(ctx context.Context) error {
	seen, r := w.seen(), &w.record
	former := w.step.Binding.Subject
	if seen.Seen.SSH.OK {
		if err := w.claim(ctx, seen.Seen.Host, true); err != nil {
			return err
		}
	}
	switch {
	case former != "":
		*r = w.Snapshot.Record(former).Clone()
		r.Name, r.FormerNames, w.formerName = w.name, append(r.FormerNames, former), former
	case r.Phase == fleet.PhaseNew || seen.State == fleet.Unmanaged:
		w.recordAsBuilt()
	}
	r.Address, r.BMC = seen.Want.Address, seen.Want.BMC
	if seen.Seen.BMC.OK {
		r.Identity = seen.Seen.Identity
		agree, _ := r.Identity.Compare(seen.Seen.Host.Identity)
		r.Verified = agree || former != "" && r.Verified
	}
	for _, name := range w.step.Binding.Clusters {
		if err := w.adoptCluster(name); err != nil {
			return err
		}
	}
	// Stale data on a node that was taken out of a running cluster is now ours to set aside.
	c := w.Snapshot.Cluster(seen.Want.Cluster)
	if former == "" && r.Seat == nil && c != nil && c.Answered && seen.Seen.Data && seen.Seen.Serves == "" {
		r.Seat = &fleet.Seat{Cluster: c.Name}
	}
	return nil
}

// recordAsBuilt takes the node to have run the workflow as it stands. What an operator took out stays out.
func (w *worker) recordAsBuilt() {
	old := w.record
	w.record = fleet.Record{
		Name: w.name, Phase: fleet.PhaseProvisioned, Provision: fleet.Run{ID: w.Stamp.Run}, Pools: slices.Clone(w.seen().Pools),
		FormerNames: old.FormerNames, Drained: old.Drained,
	}
	// Another store may have built a retired machine again, or switched it on.
	w.record.Holds = slices.DeleteFunc(old.Holds, func(h fleet.Hold) bool { return h.Kind == fleet.HoldTeardown || h.Kind == fleet.HoldOff })
	if w.seen().Seen.SSH.OK {
		w.record.HostKey, w.record.Disk = old.HostKey, old.Disk // the login has just proved that key
	}
	if w.node.Workflow == nil {
		return
	}
	for _, s := range w.node.Workflow.Provision {
		done := fleet.StepRun{Key: s.Key, Title: w.Observer.Sanitize(s.Title), Outcome: fleet.Done}
		w.record.Provision.Steps = append(w.record.Provision.Steps, done)
	}
}

func (w *worker) adoptCluster(name string) error {
	seen := w.seen()
	place := seen.Place(name)
	switch {
	case w.Inventory.Clusters[name] == nil: // it is the same cluster's record under its former name
		return w.dropCluster(name)
	case place == nil || !place.Cluster.Answered: // the node began to found it under its former name
		return w.saveCluster(name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
			r.Founder = w.name
			return &r
		})
	}
	ended := w.formerName != "" && w.record.Seat != nil && w.record.Seat.Left
	if ended {
		return nil // its teardown goes on from where it stopped
	}
	if name == seen.Want.Cluster || seen.Place(seen.Want.Cluster) == nil {
		w.record.Seat = &fleet.Seat{Cluster: name}
		if !place.Member.Learner {
			w.record.Seat.MemberID = place.Member.ID
		}
	}
	return w.saveView(name, place.Cluster.ClusterView)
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
