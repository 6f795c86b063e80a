package execute

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// The plan checked all that these guards check, but minutes may have passed since.

// electionGrace is how long a guard waits for a cluster that looks unwell, as it does just after a change.
const electionGrace = 8 * time.Second

// checkMayStop runs before a step that stops the machine, and again immediately before each command that does.
func checkMayStop(ctx context.Context, s *step) error {
	for _, name := range clustersAtStake(s) {
		if _, err := (membership{s, name}).checkQuorum(ctx, false); err != nil {
			return err
		}
	}
	if takesOut(s.Binding.Doing) {
		return checkOutOfPools(ctx, s)
	}
	return nil
}

// takesOut reports the states in which a node leaves its pools before it is stopped.
func takesOut(doing fleet.State) bool {
	return doing == fleet.Leaving || doing == fleet.Rebooting || doing == fleet.Updating
}

// checkMayChange runs before each step of the user's, which may restart any service on the node.
func checkMayChange(ctx context.Context, s *step) error {
	if err := checkIfJustWithdrawn(ctx, s); err != nil || !s.Binding.InService {
		return err
	}
	for _, name := range clustersAtStake(s) {
		m := membership{s, name}
		if s.inv.Clusters[name] != nil {
			snap, err := s.observer.Observe(ctx, nil, observe.Services)
			if err != nil {
				return err
			}
			goingDown := func(other fleet.Member) bool { return cluster.GoingDown(snap.Node(other.Node), false) }
			if self := m.memberIn(snap); self != nil && cluster.MayDisturb(snap.Cluster(name).ClusterView, *self, goingDown) {
				continue
			}
		}
		if _, err := m.checkQuorum(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

// clustersAtStake are those in which the plan saw the node vote, and the one that it may have joined by hand since.
func clustersAtStake(s *step) []string {
	names, own := s.Binding.Clusters, s.node.Cluster
	mayVote := own != nil && s.node.Member.Role != inventory.Worker && s.record.get().Installer == nil
	if !mayVote || slices.Contains(names, own.Name) {
		return names
	}
	if record := s.clusters.get(own.Name); record == nil || record.ID == "" || record.Ending {
		return names
	}
	return append(slices.Clone(names), own.Name)
}

// beforeStop is the last thing before a command that stops the machine. The wait for --stagger may have been long.
func beforeStop(ctx context.Context, s *step) error {
	if err := s.pacer.wait(ctx); err != nil {
		return err
	}
	if err := checkBMC(ctx, s); err != nil {
		return err
	}
	if err := checkMayStop(ctx, s); err != nil {
		return err
	}
	if s.link.broke() {
		return errDisconnected
	}
	return nil
}

// checkStillOff keeps a step that was safe because the machine was off from resetting one that has been powered on
// since.
func checkStillOff(ctx context.Context, s *step) error {
	if s.Risk != plan.Safe || s.machine.up || s.node.BMC == nil || s.seen.Seen.Power != fleet.PowerOff {
		return nil
	}
	power, err := s.bmc().Power(ctx)
	if err == nil && power != fleet.PowerOff {
		return fmt.Errorf(
			"it has been powered on since the plan was made. To restart it all the same: rackhand retry %s", s.Node)
	}
	return err
}

// checkOutOfPools makes sure that no pool sends the node traffic. A reload may have put it back since it was withdrawn.
func checkOutOfPools(ctx context.Context, s *step) error {
	if s.node == nil || s.Binding.Forces(plan.GuardPools) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.inv.Pools)) {
		if err := inPool(s, name).checkOut(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkIfJustWithdrawn is checkOutOfPools for the first workflow step after a withdrawal,
// which may stop the node's service.
func checkIfJustWithdrawn(ctx context.Context, s *step) error {
	for _, earlier := range slices.Backward(s.earlier) {
		if earlier.Binding.Kind != "" {
			return nil
		}
		if earlier.Action == plan.ActPoolRemove && takesOut(earlier.Binding.Doing) && earlier.Risk != plan.Safe {
			return checkOutOfPools(ctx, s)
		}
	}
	return nil
}
