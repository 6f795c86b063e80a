package execute

import (
	"context"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// checkMachine is R10: the host that answers must be this node's, and no other store's.
func (w *worker) checkMachine(ctx context.Context, host fleet.Host, inInstaller bool) error {
	if host.Mark != "" && host.Mark != w.Snapshot.StoreID {
		return w.markedByAnother()
	}
	forced := w.step.Binding.Forces(plan.GuardIdentity)
	agree, differ := w.record.Identity.Compare(host.Identity)
	if differ && !agree && !forced {
		return fmt.Errorf("its BMC is %s, but the host at %s is %s; correct the inventory, then: rackhand forget %s",
			w.record.Identity, w.node.Address, host.Identity, w.name)
	}
	seen := w.seen().Seen
	seen.Host, seen.SSH, seen.InInstaller = host, fleet.Probe{OK: !inInstaller}, inInstaller
	seen.Host.SameKey = !inInstaller && w.Observer.SameKey(ctx, w.node, w.record)
	now := w.Snapshot.Recheck(w.record, seen)
	switch {
	case forced:
	case now.RecordedAs != "" && w.neverWorkedOn():
		w.forgotten = true
		return fmt.Errorf("%w: its machine is on record as %s. Correct the inventory or, if it was renamed: rackhand adopt %s", errUnmanaged, now.RecordedAs, w.name)
	case now.WrongMachine != "":
		return fmt.Errorf("%s; correct the inventory or, if the hardware was replaced: rackhand adopt %s", now.WrongMachine, w.name)
	}
	w.locked(func() {
		w.record.Verified = agree
		if !inInstaller {
			w.record.Address = w.node.Address
		}
	})
	return nil
}

// neverWorkedOn reports whether the record says no more than that the node was about to be built.
func (w *worker) neverWorkedOn() bool {
	r := &w.record
	before := w.seen().Record.Phase
	built := before == fleet.PhaseProvisioned || before == fleet.PhaseRetired
	return !built && len(r.Provision.Steps) == 0 && r.Seat == nil && len(r.Holds) == 0
}

func (w *worker) markedByAnother() error {
	w.forgotten = w.neverWorkedOn()
	return fmt.Errorf("%w: it bears the mark of another store. To take it over as it is: rackhand adopt %s", errUnmanaged, w.name)
}

// claim pins the host's key, and marks it as this node. With take, it replaces another store's mark.
func (w *worker) claim(ctx context.Context, host fleet.Host, take bool) error {
	if err := w.host().Pin(); err != nil {
		return err
	}
	if host.Mark == w.Snapshot.StoreID && host.MarkedAs == w.name {
		return nil
	}
	owner, err := w.host().Mark(ctx, w.Snapshot.StoreID, take)
	if err == nil && owner != w.Snapshot.StoreID {
		return w.markedByAnother()
	}
	return err
}

// checkBMC makes sure that the BMC's address still leads to the machine that the plan saw.
func (w *worker) checkBMC(ctx context.Context) error {
	planned := w.seen().Seen.Identity
	if w.node.BMC == nil || planned == (fleet.Identity{}) {
		return nil
	}
	now, err := w.bmc().Identity(ctx)
	if _, differ := planned.Compare(now.Usable()); err == nil && differ {
		return fmt.Errorf("BMC %s was %s when the plan was made, but is %s now; check its address", w.seen().Want.BMC, planned, now.Usable())
	}
	return err
}
