package execute

import (
	"context"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// silence is how long a host that was powered off gets to prove otherwise.
const silence = 2 * time.Second

// recordTurns saves which nodes a rolling run is for, so that --resume finds those that it didn't finish.
func (r *run) recordTurns(workers []*worker) {
	var change store.Change
	for _, w := range workers {
		// A lone rebuild needs no turn, as its record says how far it came.
		if w.steps[0].Wave > 0 && (r.Plan.Request.Verb == plan.Reboot || len(r.Plan.Waves) > 1 || len(r.Plan.Waves[0].Nodes) > 1) {
			w.record.Turn = &fleet.Turn{Verb: string(r.Plan.Request.Verb)}
			change.Nodes = append(change.Nodes, w.record.Clone())
		} else if turn := w.record.Turn; turn != nil && w.seen() != nil && w.seen().HadTurn() {
			turn.Had = true // saved with its first step, which may end what showed it
		}
	}
	if len(change.Nodes) > 0 {
		_ = r.save(change) // a failure halts the run
	}
}

func (w *worker) noteTurnHad() {
	if turn := w.record.Turn; turn != nil && turn.Verb == string(w.Plan.Request.Verb) {
		turn.Had = true
	}
}

func (w *worker) countFailure() {
	w.failedMu.Lock()
	defer w.failedMu.Unlock()
	w.failed = append(w.failed, w.name)
}

// wavesStoppedBy names the failure that keeps the node's wave from starting, if there is one.
func (w *worker) wavesStoppedBy() (culprit string) {
	w.failedMu.Lock()
	defer w.failedMu.Unlock()
	// In a resumed run, the nodes that were left out of service come before the first wave.
	req := w.Plan.Request
	if (w.step.Wave > 1 || w.step.Wave == 1 && req.Resume) && len(w.failed) > req.MaxFailures {
		return w.failed[req.MaxFailures]
	}
	return ""
}

// A restart is how far that step has come, so that an outage of the jump host repeats none of it.
type restart struct {
	begun, off bool
	bootID     string // of the system that is to end, if known
	ranOn      bool   // that system answered while the power was off
}

func (w *worker) restart(ctx context.Context) error {
	r := &w.restarting
	if !r.begun {
		if err := w.beginRestart(ctx); err != nil {
			return err
		}
	}
	if w.node.BMC == nil {
		err := w.rebootOverSSH(ctx, r.bootID)
		if err == nil {
			w.noteTurnHad()
		} else if !w.cycled && ctx.Err() == nil {
			r.begun = false
			w.noteTold(false, "")
		}
		return err
	}
	if !r.off {
		if err := w.powerDown(ctx); err != nil {
			return err
		}
		r.off = true
		w.locked(w.noteTurnHad)
		if err := w.saveRecord(); err != nil {
			return err
		}
		r.ranOn = r.bootID != "" && !w.seenStopped(ctx, r.bootID)
	}
	if err := w.mustSwitch(ctx, bmc.On, fleet.PowerOn); err != nil {
		return err
	}
	if w.up = true; r.ranOn {
		return fmt.Errorf("the host at %s kept running while BMC %s was off, so that BMC is another machine's; correct the inventory",
			w.node.Address, w.seen().Want.BMC)
	}
	return nil
}

// beginRestart saves which boot is to end, so that a later run can tell whether it has (R3).
func (w *worker) beginRestart(ctx context.Context) error {
	if err := w.handOver(ctx); err != nil {
		return err
	}
	// The plan's look at the node may be hours old by this wave.
	var before fleet.Host
	if w.seen().Want.SSH {
		var err error
		if before, err = w.Observer.Facts(ctx, w.node); err != nil && (w.node.BMC == nil || w.cutOff()) {
			return err
		}
	}
	w.restarting = restart{begun: true, bootID: before.BootID}
	w.noteTold(true, before.BootID)
	return w.saveRecord()
}

func (w *worker) noteTold(told bool, bootID string) {
	w.locked(func() {
		if turn := w.record.Turn; turn != nil && turn.Verb == string(plan.Reboot) {
			turn.Told, turn.Boot = told, bootID
		}
	})
}

// seenStopped reports whether the system with that boot ID has stopped answering.
func (w *worker) seenStopped(ctx context.Context, bootID string) bool {
	stopped, _ := poll(ctx, w.node.Timeouts.SSH, func() (bool, error) {
		bounded, cancel := context.WithTimeout(ctx, silence)
		defer cancel()
		host, err := w.Observer.Facts(bounded, w.node)
		return err != nil || host.BootID != bootID, nil
	})
	w.host().Drop()
	return stopped
}

func (w *worker) handOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Drain)
	defer cancel()
	for _, name := range w.step.Binding.Clusters {
		driver, leads := w.Drivers.Clusters[name].(cluster.Leader)
		if m := w.seen().Place(name).Member; leads && m.Healthy && !w.step.Binding.Forces(plan.GuardQuorum) {
			if err := driver.HandOver(ctx, w.Observer.Known(name, w.clusterRecord(name)), m.ID, w.say); err != nil {
				return err
			}
		}
	}
	return nil
}
