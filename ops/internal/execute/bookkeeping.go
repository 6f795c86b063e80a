package execute

import (
	"context"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// The actions of this file change only the record.

// prepare begins a pass through the workflow. It is saved before the node is touched.
type prepare struct {
	*step
	noCheck
	noRun
}

func (a prepare) intend(r *fleet.Record) {
	afresh := r.Phase == fleet.PhaseRetired || a.Binding.Forces(plan.GuardIdentity)
	if afresh || r.Identity == (fleet.Identity{}) {
		r.Identity, r.Verified = a.seen.Seen.Identity, false
	}
	// Otherwise a changed address is recorded only once the host there has proved to be the same.
	if afresh || r.Address == "" || a.node.Workflow.Installs() {
		r.Address = a.seen.Want.Address
	}
	r.Phase, r.Holds, r.BMC = fleet.PhaseProvisioning, nil, a.seen.Want.BMC
	r.Provision = fleet.Run{ID: a.stamp.Run, Length: len(a.seen.Want.Steps), MayErase: a.Binding.MayErase}
	r.Teardown, r.Configure, r.Task = fleet.Run{}, fleet.Run{}, fleet.Run{}
	noteTakenOut(a.step, r)
}

// hold has nothing of its own to do: any step takes the hold that its binding names.
type hold struct {
	noCheck
	noIntent
	noRun
}

// release lifts the hold that is its subject or, with none, all of the node's holds.
type release struct {
	*step
	noCheck
	noRun
}

func (a release) intend(r *fleet.Record) {
	if a.Binding.Subject == "" {
		r.Holds = nil
	}
	liftHolds(r, fleet.HoldKind(a.Binding.Subject))
}

// note leaves its subject as the node's note or, with none, removes that.
type note struct {
	*step
	noCheck
	noRun
}

func (a note) intend(r *fleet.Record) {
	r.Note = nil
	if text := a.text.Sanitize(a.Binding.Subject); text != "" {
		r.Note = &fleet.Note{Text: text, Who: a.stamp.Who, When: time.Now()}
	}
}

// settle closes the record of work that has no other step left.
type settle struct {
	*step
	noCheck
	noRun
}

func (a settle) intend(r *fleet.Record) {
	r.Fault = nil
	r.DropPool(a.Binding.DropPool)
}

// forget deletes the node's record, and a cluster's with that of its last member.
type forget struct {
	*step
	noCheck
	noIntent
}

func (a forget) run(context.Context) error {
	a.record.drop()
	for _, name := range a.Binding.Clusters {
		if a.otherMembersStay(name) {
			continue
		}
		if err := a.clusters.drop(a.record, name); err != nil {
			return err
		}
	}
	return nil
}

// otherMembersStay reports whether a record that this run doesn't drop is a member of the cluster.
func (a forget) otherMembersStay(cluster string) bool {
	dropped := a.plan.Nodes()
	stays := func(r fleet.Record) bool {
		return r.Seat != nil && r.Seat.Cluster == cluster && !r.Seat.Left && !slices.Contains(dropped, r.Name)
	}
	return slices.ContainsFunc(a.snapshot.Orphans, stays) ||
		slices.ContainsFunc(a.snapshot.Nodes, func(n *fleet.Node) bool { return stays(n.Record) })
}
