package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// The plan checked all this too, but minutes may have passed since.

// electionGrace is how long a guard waits for a cluster that looks unwell, as it does just after a change.
const electionGrace = 8 * time.Second

// lookAgain observes the clusters and pools, and the power of the voters, which tells a silent member
// from a stopped one.
func (w *worker) lookAgain(ctx context.Context) (*fleet.Snapshot, error) {
	var self []*inventory.Node
	if w.node != nil && w.seen().Seen.BMC.OK {
		self = append(self, w.node)
	}
	return w.Observer.Observe(ctx, self, observe.Services|observe.BMC)
}

// guardQuorum is R7 under the cluster's lock. It returns the node's member, or nil if it is none.
func (w *worker) guardQuorum(ctx context.Context, cluster string, remove bool) (*fleet.Member, error) {
	var (
		member  *fleet.Member
		refusal error
	)
	_, err := poll(ctx, electionGrace, func() (bool, error) {
		snap, err := w.lookAgain(ctx)
		if err != nil {
			return false, err
		}
		c := snap.Cluster(cluster)
		member, refusal = w.memberOf(snap, c), nil
		switch {
		case remove && !c.Answered:
			refusal = fmt.Errorf("cluster %s doesn't answer", cluster)
		case member != nil && !w.step.Binding.Forces(plan.GuardQuorum):
			refusal = plan.CheckQuorum(snap, cluster, member.ID, remove)
		}
		return refusal == nil, nil
	})
	if err != nil {
		return nil, err
	}
	return member, fault.As(fault.Transient, refusal)
}

func (w *worker) memberOf(snap *fleet.Snapshot, c *fleet.Cluster) *fleet.Member {
	if id := w.step.Binding.MemberID; id != "" {
		if i := slices.IndexFunc(c.Members, func(m fleet.Member) bool { return m.ID == id }); i >= 0 {
			return &c.Members[i]
		}
	} else if place := snap.Node(w.name).Place(c.Name); place != nil {
		return place.Member
	}
	return nil
}

// checkMayStop runs before a step that stops the machine, and again immediately before each command that does.
func (w *worker) checkMayStop(ctx context.Context) error {
	for _, cluster := range w.clustersAtStake() {
		if _, err := w.guardQuorum(ctx, cluster, false); err != nil {
			return err
		}
	}
	if w.step.Binding.Doing == fleet.Leaving {
		return w.checkOutOfPools(ctx)
	}
	return nil
}

// clustersAtStake are those in which the plan saw the node vote, and the one that it may have joined by hand since.
func (w *worker) clustersAtStake() []string {
	names, own := w.step.Binding.Clusters, w.node.Cluster
	if own == nil || w.node.Member.Role == inventory.Worker || w.record.Installer != nil || slices.Contains(names, own.Name) {
		return names
	}
	if record := w.clusterRecord(own.Name); record == nil || record.ID == "" || record.Ending {
		return names
	}
	return append(slices.Clone(names), own.Name)
}

// beforeStop is the last thing before a command that stops the machine. The wait for its turn may have been long.
func (w *worker) beforeStop(ctx context.Context) error {
	if err := w.stagger(ctx); err != nil {
		return err
	}
	if err := w.checkBMC(ctx); err != nil {
		return err
	}
	if err := w.checkMayStop(ctx); err != nil {
		return err
	}
	if w.cutOff() {
		return errCutOff
	}
	return nil
}

// checkStillOff keeps a step that was safe because the machine was off from resetting one that has been powered on since.
func (w *worker) checkStillOff(ctx context.Context) error {
	if w.step.Risk != plan.Safe || w.up || w.node.BMC == nil || w.seen().Seen.Power != fleet.PowerOff {
		return nil
	}
	power, err := w.bmc().Power(ctx)
	if err == nil && power != fleet.PowerOff {
		return fmt.Errorf("it has been powered on since the plan was made. To restart it all the same: rackhand retry %s", w.name)
	}
	return err
}

// checkBeforeNetboot holds R5 for a node that was in service. One that never was may be listed all the same.
func (w *worker) checkBeforeNetboot(ctx context.Context) error {
	if err := w.checkStillOff(ctx); err != nil || w.seen().Record.Phase != fleet.PhaseProvisioned {
		return err
	}
	return w.checkOutOfPools(ctx)
}
