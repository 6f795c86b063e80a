package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// haltMember makes sure that the node's member doesn't run: over SSH if it can, and else through the BMC.
type haltMember struct {
	recovery
	now *fleet.Node
}

func (a *haltMember) check(ctx context.Context) (err error) {
	var x examiner
	switch {
	case a.onRecord().Restoring: // the old cluster has been given up, even if it has quorum again
		x, err = a.examine(ctx, []*inventory.Node{a.node})
	case a.shared.backup != nil:
		x, err = a.checkStillLost(ctx, a.shared.backup.Revision)
	default:
		x, err = a.checkStillLost(ctx, 0)
	}
	if err != nil {
		return err
	}
	a.now = x.snap.Node(a.Node)
	if why := a.now.WrongMachine; why != "" && !a.Binding.Forces(plan.GuardIdentity) {
		return fmt.Errorf("%s; correct the inventory", why)
	}
	return nil
}

func (a *haltMember) intend(r *fleet.Record) {
	if a.isStacked() && a.now.Seen.SSH.OK {
		r.Halted = a.cluster
	}
}

func (a *haltMember) run(ctx context.Context) error {
	if a.now.Seen.SSH.OK {
		ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
		defer cancel()
		return a.recoverer().Halt(ctx, a.target())
	}
	err := plan.CheckDown(a.now, a.Binding.Forces(plan.GuardQuorum))
	if err != nil && a.now.Seen.BMC.OK {
		return a.cutPower(ctx)
	}
	return err
}

// cutPower has no quorum guard, since the member's cluster has been given up.
func (r recovery) cutPower(ctx context.Context) error {
	if err := checkBMC(ctx, r.step); err != nil {
		return err
	}
	if r.link.broke() {
		return errDisconnected // its silence is no reason to cut the power
	}
	if state, err := r.bmc().Power(ctx); err != nil || state == fleet.PowerOff {
		return err
	}
	r.progress("cutting the power")
	if err := r.bmc().SetPower(ctx, bmc.Off); err != nil {
		return err
	}
	r.ownHost().Drop()
	r.machine.up, r.machine.systemRuns = false, false
	p := power{r.step}
	return onTimeout(p.await(ctx, fleet.PowerOff), p.unchanged(fleet.PowerOff))
}

// restoreMember makes the node the one member of a new cluster, which holds the snapshot's keys.
type restoreMember struct {
	recovery
	noCheck
	noIntent
}

func (a restoreMember) run(ctx context.Context) error {
	next, err := a.stage(ctx)
	if err != nil {
		return err
	}
	x, err := a.checkOthersDown(ctx)
	if err != nil {
		return err
	}
	old := a.snapshot.Cluster(a.cluster)
	if next.Token != a.onRecord().Token {
		if err := a.giveUp(x.snap.Cluster(a.cluster), next); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Health)
	defer cancel()
	view, err := a.recoverer().Restore(ctx, a.target(), next.Token)
	if err != nil {
		return crashIsTransient(err)
	}
	if view.ID == old.ID {
		return fmt.Errorf("etcd has started on its old data; the cluster's start command must use its data_dir")
	}
	return a.pin(view)
}

// stage prepares the restored data beside the node's own, so that a snapshot which its tool rejects costs nothing.
func (a restoreMember) stage(ctx context.Context) (next fleet.Recovery, err error) {
	next = a.onRecord()
	resumed := next.Restoring && a.seen.Is(next.Member) && next.Sum == a.Binding.Content
	path := cmp.Or(a.plan.Request.From, next.File)
	if !resumed {
		next.Restoring, next.Token, next.Member = true, a.cluster+"-"+NewID(), a.peerOf(a.seen)
		next.Sum = a.Binding.Content
		if next.Sum == "" {
			path, next.Sum = a.shared.path, a.shared.backup.Sum
		}
		next.File = path
	}
	file, unusable := a.recoverer().Verify(path)
	if unusable == nil && file.Sum != next.Sum {
		unusable = fmt.Errorf("it has changed since the plan was made")
	}
	if unusable != nil {
		// The node may have it from an earlier run.
		if !resumed || a.recoverer().Stage(ctx, a.target(), next.Token, "") != nil {
			return next, fmt.Errorf("%s: %w", path, unusable)
		}
		return next, nil
	}
	return next, a.within(ctx, a.node.Timeouts.Step, "timeouts.step", func(ctx context.Context) error {
		return a.recoverer().Stage(ctx, a.target(), next.Token, path)
	})
}

func (a restoreMember) peerOf(n *fleet.Node) fleet.Peer {
	return fleet.Peer{Name: n.Name, Address: n.Want.MemberAddress}
}

// halted are the steps that have stopped the other members.
func (a restoreMember) halted() []plan.Step {
	return slices.DeleteFunc(slices.Clone(a.plan.Steps), func(s plan.Step) bool {
		return s.Action != plan.ActHalt || s.Node == a.Node
	})
}

// checkOthersDown is the last look before the old cluster is given up. Sending the snapshot may have taken long.
func (a restoreMember) checkOthersDown(ctx context.Context) (x examiner, err error) {
	switch {
	case a.onRecord().Restoring:
		x, _, err = a.examineAll(ctx)
	case a.shared.backup != nil:
		// The survivor ran on after its backup, and a moment of quorum is enough for a write.
		x, err = a.checkStillLost(ctx, a.shared.backup.Revision, a.shared.source)
	default:
		x, err = a.checkStillLost(ctx, 0)
	}
	if err != nil {
		return x, err
	}
	for _, s := range a.halted() {
		if err := plan.CheckDown(x.snap.Node(s.Node), s.Binding.Forces(plan.GuardQuorum)); err != nil {
			return x, transientf("nothing is restored, since a member has come back: %w; plan again", err)
		}
	}
	return x, nil
}

// giveUp records that the old cluster is never to run again, and which nodes hold its data.
func (a restoreMember) giveUp(old *fleet.Cluster, next fleet.Recovery) error {
	next.Old = []fleet.OldMember{{Peer: next.Member}}
	for _, s := range a.halted() {
		next.Old = append(next.Old, fleet.OldMember{Peer: a.peerOf(a.snapshot.Node(s.Node))})
	}
	planned := a.snapshot.Cluster(a.cluster)
	next.FormerIDs = slices.Clone(next.FormerIDs)
	for _, m := range slices.Concat(planned.Members, old.Members) {
		if !slices.Contains(next.FormerIDs, m.ID) {
			next.FormerIDs = append(next.FormerIDs, m.ID)
		}
	}
	return a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		r.ID, r.Members, r.Recovery = planned.ID, observe.Peers(planned.ClusterView), &next
		return &r
	})
}

// pin makes the restored cluster the only one that rackhand believes.
func (a restoreMember) pin(view fleet.ClusterView) error {
	a.record.update(func(r *fleet.Record) {
		r.Halted = ""
		if !a.isStacked() {
			r.Seat = &fleet.Seat{Cluster: a.cluster, MemberID: view.Members[0].ID}
		}
	})
	return a.clusters.save(a.record, a.cluster, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		r.Recovery = withSetAside(r.Recovery, a.seen)
		r.Recovery.Restoring = false
		r.ID, r.Token, r.Founder, r.Members = view.ID, r.Recovery.Token, a.Node, observe.Peers(view)
		return &r
	})
}
