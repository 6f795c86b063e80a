package execute

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// adopt records the node as it is, so that the next plan is empty.
// Its subject is the node's former name, if it was renamed.
type adopt struct {
	*step
	noCheck
	noIntent
}

func (a adopt) renamed() bool { return a.Binding.Subject != "" }

func (a adopt) run(ctx context.Context) error {
	seen := a.seen.Seen
	if !seen.SSH.OK {
		return a.writeRecords()
	}
	// Another store's mark is all that keeps apply from building the node as new, so it stays until there is a record.
	if seen.Host.Mark != "" && seen.Host.Mark != a.snapshot.StoreID {
		if err := a.writeRecords(); err != nil {
			return err
		}
		if err := a.record.save(); err != nil {
			return err
		}
		return markHost(ctx, a.step, seen.Host, true)
	}
	if err := markHost(ctx, a.step, seen.Host, true); err != nil {
		return err
	}
	return a.writeRecords()
}

func (a adopt) writeRecords() error {
	seen := a.seen.Seen
	switch {
	case a.renamed():
		a.record.moveFrom(a.snapshot.Record(a.Binding.Subject))
	case a.record.get().Phase == fleet.PhaseNew || a.seen.State == fleet.Unmanaged:
		a.record.update(a.recordAsBuilt)
	}
	a.record.update(func(r *fleet.Record) {
		r.Address, r.BMC = a.seen.Want.Address, a.seen.Want.BMC
		if seen.BMC.OK {
			agree, _ := seen.Identity.Compare(seen.Host.Identity)
			r.Identity, r.Verified = seen.Identity, agree || a.renamed() && r.Verified
		}
	})
	for _, name := range a.Binding.Clusters {
		if err := a.adoptCluster(name); err != nil {
			return err
		}
	}
	// Old data on a node that was taken out of a running cluster is now ours to set aside.
	c := a.snapshot.Cluster(a.seen.Want.Cluster)
	holdsOldData := c != nil && c.Answered && seen.Data && seen.Serves == ""
	if holdsOldData && !a.renamed() && a.record.get().Seat == nil {
		a.record.update(func(r *fleet.Record) { r.Seat = &fleet.Seat{Cluster: c.Name} })
	}
	return nil
}

// recordAsBuilt takes the node to have run the workflow as it stands. A drained node stays drained.
func (a adopt) recordAsBuilt(r *fleet.Record) {
	old := *r
	*r = fleet.Record{
		Name: old.Name, Phase: fleet.PhaseProvisioned, Provision: fleet.Run{ID: a.stamp.Run},
		Pools:       slices.Clone(a.seen.Pools),
		FormerNames: old.FormerNames, Drained: old.Drained, Holds: old.Holds,
		Note: old.Note, Password: old.Password, BMCPin: old.BMCPin, SecretFiles: old.SecretFiles,
	}
	// Another store may have built a retired machine again, or switched it on.
	liftHolds(r, fleet.HoldTeardown, fleet.HoldOff)
	if a.seen.Seen.SSH.OK {
		r.HostKey, r.Disk, r.Mirror = old.HostKey, old.Disk, old.Mirror // the login has just proved that key
	}
	if a.node.Workflow == nil {
		return
	}
	for _, def := range a.node.Workflow.Provision {
		done := fleet.StepRun{Key: def.Key, Title: a.text.Sanitize(def.Title), Outcome: fleet.Done}
		r.Provision.Steps = append(r.Provision.Steps, done)
	}
}

func (a adopt) adoptCluster(name string) error {
	place, seat := a.seen.Place(name), a.record.get().Seat
	switch {
	case a.inv.Clusters[name] == nil: // it is the same cluster's record under its former name
		if err := a.passOnRecovery(name); err != nil {
			return err
		}
		return a.clusters.drop(a.record, name)
	case place == nil || !place.Cluster.Answered: // the node began to create it under its former name
		return a.clusters.save(a.record, name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
			r.Founder = a.Node
			return &r
		})
	case a.renamed() && seat != nil && seat.Left:
		return nil // its teardown goes on from where it stopped
	}
	if own := a.seen.Want.Cluster; name == own || a.seen.Place(own) == nil {
		seat = &fleet.Seat{Cluster: name}
		if !place.Member.Learner {
			seat.MemberID = place.Member.ID
		}
		a.record.update(func(r *fleet.Record) { r.Seat = seat })
	}
	return a.clusters.saveView(a.record, name, place.Cluster.ClusterView)
}

// passOnRecovery keeps a renamed cluster from forgetting which nodes hold its data from before a recovery.
func (a adopt) passOnRecovery(former string) error {
	old := a.clusters.get(former)
	if old == nil || old.Recovery == nil {
		return nil
	}
	for _, c := range a.snapshot.Clusters {
		if c.Answered && c.ID == old.ID {
			return a.clusters.save(a.record, c.Name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
				r.ID, r.Members, r.Recovery = c.ID, observe.Peers(c.ClusterView), old.Recovery
				return &r
			})
		}
	}
	return nil
}

// trust pins the host key that the plan showed.
type trust struct {
	*step
	noCheck
	noIntent
}

func (a trust) run(context.Context) error {
	key := a.Binding.Subject
	a.record.update(func(r *fleet.Record) {
		if r.HostKey != "" {
			r.HostKey = key
		}
	})
	return a.host().Trust(key)
}
