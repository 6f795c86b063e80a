package execute

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
)

// wipe is the workflow step wipe. Its guard runs in each attempt, since it must read the disks.
type wipe struct {
	workflowStep
	noCheck
}

func (k wipe) attempt(ctx context.Context, _ string) error {
	// A secure erase can take a day, so only the step's own time-out bounds it.
	if k.def.WipeMethod != "" && k.def.Timeout == 0 {
		return k.wipeDisks(ctx)
	}
	return k.timed(ctx, k.wipeDisks)
}

func (k wipe) wipeDisks(ctx context.Context) error {
	guard := diskGuard{k.workflowStep}
	disks, err := k.drivers.Disks.List(ctx, k.host())
	if err != nil {
		return err
	}
	if k.def.Wipe != "all" {
		if disks, err = k.systemDisks(disks); err != nil {
			return err
		}
	}
	if len(disks) == 0 {
		return errors.New("found no disk to wipe; check that the in-memory system has the controller's driver")
	}
	erase := k.zeroEnds
	if k.def.WipeMethod != "" {
		secure := newSecureErase(k.workflowStep, disks)
		if err := secure.settle(ctx); err != nil {
			return err
		}
		erase = func(ctx context.Context, _ []fleet.Disk) error { return secure.run(ctx) }
	}
	// If one disk is refused, none is wiped.
	for _, d := range disks {
		if err := guard.checkMayWrite(ctx, d); err != nil {
			return err
		}
	}
	if err := k.record.save(); err != nil {
		return err
	}
	if err := erase(ctx, disks); err != nil {
		return err
	}
	// Firmware passes over an entry whose partition is gone, so one that stays does no harm.
	if err := k.drivers.Disks.RemoveBootEntries(ctx, k.host()); err != nil {
		k.progress("its UEFI boot entry stays: " + err.Error())
	}
	return nil
}

func (k wipe) zeroEnds(ctx context.Context, disks []fleet.Disk) error {
	guard := diskGuard{k.workflowStep}
	for _, d := range disks {
		// The other disks took time, so this one is checked again.
		if len(disks) > 1 {
			if err := guard.checkMayWrite(ctx, d); err != nil {
				return err
			}
		}
		k.progress("wiping " + d.String())
		if err := k.drivers.Disks.Wipe(ctx, k.host(), d); err != nil {
			return err
		}
	}
	return nil
}

// systemDisks returns the disk, or the two of a mirror, that the plan named. If a teardown names others than the pinned
// ones, the pins move.
func (k wipe) systemDisks(disks []fleet.Disk) (targets []fleet.Disk, err error) {
	guard := diskGuard{k.workflowStep}
	named, pinned := guard.named(), diskNames(k.record.get().Disks())
	unnamed := without(pinned, named)
	repins := k.Binding.Teardown && len(unnamed) > 0
	if back := among(disks, unnamed); repins && len(back) > 0 {
		k.record.update(func(r *fleet.Record) { r.Teardown.Chose = fleet.Choice{} })
		return nil, fmt.Errorf("its system's disk %s is back, so no other was wiped. "+
			"To wipe that one: rackhand retry %s", diskName(back[0]), k.Node)
	}
	targets = among(disks, named)
	if left := targets; len(left) == 0 || len(left) < len(named) {
		targets, err = guard.choose(disks)
		if err != nil && len(left) > 0 && !k.Binding.OtherDisk {
			err = fmt.Errorf("only %s is left of its mirror, and nothing was wiped. "+
				"To wipe that alone, give the node that disk's hints in place of the mirror. Otherwise: %w", left[0], err)
		}
		if err != nil {
			return nil, err
		}
	}
	// The hints may be a typo, or name a half that was added to the mirror by hand and holds the system too.
	chosen, _ := disk.ChooseAll(disks, k.node.Disk)
	if spared := without(diskNames(chosen), diskNames(targets)); len(spared) > 0 && k.def.WipeMethod != "" {
		return nil, fmt.Errorf("its hints choose %s, on which rackhand installed nothing, so nothing was erased. "+
			"If that disk holds data too, write disks: all; otherwise correct the hints", spared[0])
	} else if len(spared) > 0 {
		k.event(fleet.Event{Type: fleet.Output, Text: "its hints choose " + spared[0] + ", which is not pinned, and is left as it is"})
	}
	if repins || k.Binding.OtherDisk {
		k.record.update(func(r *fleet.Record) { pinDisks(r, targets) })
	}
	return targets, nil
}
