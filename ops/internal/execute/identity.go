package execute

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// errUnmanaged ends work on a node that turned out to be another store's, or another node's machine.
var errUnmanaged = errors.New("unmanaged")

// checkMachine makes sure that the host which answers is this node's, and no other store's.
func checkMachine(ctx context.Context, s *step, host fleet.Host, inInstaller bool) error {
	if host.Mark != "" && host.Mark != s.snapshot.StoreID {
		return markedByAnother(s)
	}
	record, forced := s.record.get(), s.Binding.Forces(plan.GuardIdentity)
	agree, differ := record.Identity.Compare(host.Identity)
	if differ && !agree && !forced {
		return fmt.Errorf("its BMC is %s, but the host at %s is %s; correct the inventory, then: rackhand forget %s",
			record.Identity, s.node.Address, host.Identity, s.Node)
	}
	seen := s.seen.Seen
	seen.Host, seen.SSH, seen.InInstaller = host, fleet.Probe{OK: !inInstaller}, inInstaller
	seen.Host.SameKey = !inInstaller && s.observer.SameKey(ctx, s.node, record)
	now := s.snapshot.Recheck(record, seen)
	switch {
	case forced:
	case now.RecordedAs != "" && neverWorkedOn(s):
		s.record.drop()
		return fmt.Errorf(
			"%w: its machine is on record as %s. Correct the inventory or, if it was renamed: rackhand adopt %s",
			errUnmanaged, now.RecordedAs, s.Node)
	case now.WrongMachine != "":
		return fmt.Errorf("%s; correct the inventory or, if the hardware was replaced: rackhand adopt %s",
			now.WrongMachine, s.Node)
	}
	s.record.update(func(r *fleet.Record) {
		r.Verified = agree
		if !inInstaller {
			r.Address = s.node.Address
		}
	})
	return nil
}

// neverWorkedOn reports whether the record says no more than that the node was about to be built.
func neverWorkedOn(s *step) bool {
	r, before := s.record.get(), s.seen.Record.Phase
	built := before == fleet.PhaseProvisioned || before == fleet.PhaseRetired
	return !built && len(r.Provision.Steps) == 0 && r.Seat == nil && len(r.Holds) == 0
}

func markedByAnother(s *step) error {
	if neverWorkedOn(s) {
		s.record.drop()
	}
	return fmt.Errorf("%w: it is managed by another rackhand store. To take it over as it is: rackhand adopt %s",
		errUnmanaged, s.Node)
}

// markHost pins the host's key, and marks the host as this node. With takeOver, it replaces another store's mark.
func markHost(ctx context.Context, s *step, host fleet.Host, takeOver bool) error {
	if err := s.host().Pin(); err != nil {
		return err
	}
	if host.Mark == s.snapshot.StoreID && host.MarkedAs == s.Node {
		return nil
	}
	owner, err := s.host().Mark(ctx, s.snapshot.StoreID, takeOver)
	if err == nil && owner != s.snapshot.StoreID {
		return markedByAnother(s)
	}
	return err
}

// checkBMC makes sure that the BMC's address still leads to the machine that the plan saw.
func checkBMC(ctx context.Context, s *step) error {
	planned := s.seen.Seen.Identity
	if s.withoutBMC() || planned == (fleet.Identity{}) {
		return nil
	}
	now, err := s.bmc().Identity(ctx)
	if _, differ := planned.Compare(now.Usable()); err == nil && differ {
		return fmt.Errorf("BMC %s was %s when the plan was made, but is %s now; check its address",
			s.seen.Want.BMC, planned, now.Usable())
	}
	return err
}

// pinInstalledKey is the one place where a pinned key changes without the trust command.
func pinInstalledKey(s *step, key string) {
	s.record.update(func(r *fleet.Record) { r.HostKey = key })
	s.ownHost().Drop()
	if err := s.ownHost().Trust(key); err != nil {
		s.progress("its host key is pinned in the store, but ssh won't know it: " + err.Error())
	}
}
