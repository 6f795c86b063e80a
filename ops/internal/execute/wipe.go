package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// wipe is the workflow step wipe. Its guard runs in each attempt, since it must read the disks.
type wipe struct {
	workflowStep
	noCheck
}

func (k wipe) attempt(ctx context.Context, _ string) error { return k.timed(ctx, k.wipeDisks) }

func (k wipe) wipeDisks(ctx context.Context) error {
	guard := diskGuard{k.workflowStep}
	disks, err := k.drivers.Disks.List(ctx, k.host())
	if err != nil {
		return err
	}
	if k.def.Wipe != "all" {
		target, err := k.systemDisk(disks)
		if err != nil {
			return err
		}
		disks = []fleet.Disk{target}
	}
	if len(disks) == 0 {
		return errors.New("found no disk to wipe; check that the in-memory system has the controller's driver")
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
	// Firmware passes over an entry whose partition is gone, so one that stays does no harm.
	if err := k.drivers.Disks.RemoveBootEntries(ctx, k.host()); err != nil {
		k.progress("its UEFI boot entry stays: " + err.Error())
	}
	return nil
}

// systemDisk returns the disk that the plan named. If a teardown names another than the pinned one, the pin moves.
func (k wipe) systemDisk(disks []fleet.Disk) (target fleet.Disk, err error) {
	guard := diskGuard{k.workflowStep}
	find := func(name string) int {
		return slices.IndexFunc(disks, func(d fleet.Disk) bool { return d.ID() != "" && diskName(d) == name })
	}
	named, pinned := guard.named(), k.record.get().Disk
	repins := k.Binding.Teardown && pinned != nil && diskName(*pinned) != named
	if repins && find(diskName(*pinned)) >= 0 {
		k.record.update(func(r *fleet.Record) { r.Teardown.Chose = fleet.Choice{} })
		return target, fmt.Errorf("its system's disk %s is back, so no other was wiped. "+
			"To wipe that one: rackhand retry %s", diskName(*pinned), k.Node)
	}
	if i := find(named); i >= 0 {
		target = disks[i]
	} else if target, err = guard.choose(disks); err != nil {
		return target, err
	}
	if repins || k.Binding.OtherDisk {
		k.record.update(func(r *fleet.Record) { r.Disk = &target })
	}
	return target, nil
}
