package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/disk"
	"github.com/rackhand/rackhand/ops/plan"
)

// progressPeriod is how often a write reports. Each report is a save.
const progressPeriod = time.Second

// chooseDisk returns the disk that the plan named: the one that the hints choose, which must be the pinned one.
func (w *worker) chooseDisk(disks []fleet.Disk) (fleet.Disk, error) {
	chosen, err := disk.Choose(disks, w.node.Disk)
	named := w.step.Binding.Disk
	if err != nil || named == "" || chosen.ID() == named {
		return chosen, err
	}
	// The next plan names the new disk, so confirming that plan confirms it (R8). The pin stays until it is written.
	_, run := w.definition()
	run.Chose, run.MayErase, run.Began = fleet.Choice{Disk: chosen.ID(), Hints: w.step.Binding.Hints}, false, ""
	verb := "provision"
	if w.step.Binding.Teardown {
		verb = "retry"
	}
	return chosen, fmt.Errorf("the plan named disk %s, but the hints now choose %s; nothing was written. If that is right: rackhand %s %s",
		named, chosen, verb, w.name)
}

// claimDisk is R8. It saves that this run writes the disk, before the first byte is written.
func (w *worker) claimDisk(ctx context.Context, d fleet.Disk) error {
	run := &w.record.Provision
	// A disk with no ID is known by its size. It was the only match both times.
	id := cmp.Or(d.ID(), fmt.Sprint(d.Size, " bytes"))
	if !w.step.Binding.Teardown && !run.MayErase && run.Began != id {
		blank, err := disk.Blank(ctx, w.host(), d)
		if err != nil {
			return err
		}
		if !blank {
			return fmt.Errorf("disk %s is not blank, and was left as it is. To erase it: rackhand provision %[2]s. "+
				"To keep it: rackhand forget %[2]s, cycle its power, and rackhand adopt %[2]s", d, w.name)
		}
	}
	if w.step.Action == plan.ActWriteImage {
		w.record.Disk, run.Began, run.Chose = &d, id, fleet.Choice{}
	}
	return w.saveRecord()
}

func (w *worker) writeImage(ctx context.Context, step inventory.Step) error {
	image, err := w.Drivers.Images.Open(ctx, step.Image, w.say)
	if err != nil {
		return err
	}
	disks, err := disk.List(ctx, w.host())
	if err != nil {
		return err
	}
	target, err := w.chooseDisk(disks)
	if err != nil {
		return err
	}
	if err := disk.Fits(image, target); err != nil {
		return err
	}
	seed, err := w.newSeed(ctx)
	if err != nil {
		return err
	}
	if err := w.claimDisk(ctx, target); err != nil {
		return err
	}
	w.say("writing " + target.String())
	began := time.Now()
	reported := began
	err = disk.Write(ctx, w.host(), image, target, seed, func(done, total int64) {
		if now := time.Now(); now.Sub(reported) >= progressPeriod || done == total {
			reported = now
			rate := float64(done) / max(now.Sub(began).Seconds(), 0.001)
			w.say(fmt.Sprintf("%d%% of %s, at %s/s", done*100/max(total, 1), fleet.Bytes(total), fleet.Bytes(int64(rate))))
		}
	})
	if err == nil {
		w.pinHostKey(seed.HostKey)
	}
	return err
}

func (w *worker) newSeed(ctx context.Context) (disk.Seed, error) {
	keys, err := w.ownHost().PublicKeys(ctx)
	if err != nil {
		return disk.Seed{}, err
	}
	input := disk.SeedInput{InstanceID: w.name + "-" + NewID(), AuthorizedKeys: keys, BootMAC: w.record.Installer.MAC, Subnet: w.Inventory.Netboot.Subnet(w.node.Address)}
	if input.Subnet == nil {
		if input.Subnet, err = disk.Lease(ctx, w.host(), w.node.Address); err != nil {
			return disk.Seed{}, err
		}
	}
	return disk.NewSeed(w.node, input)
}

func (w *worker) wipe(ctx context.Context, step inventory.Step) error {
	disks, err := disk.List(ctx, w.host())
	if err != nil {
		return err
	}
	find := func(id string) int {
		return slices.IndexFunc(disks, func(d fleet.Disk) bool { return id != "" && d.ID() == id })
	}
	bind, pinned := w.step.Binding, w.record.Disk
	repins := bind.Teardown && pinned != nil && pinned.ID() != bind.Disk && step.Wipe != "all"
	switch i := find(bind.Disk); {
	case step.Wipe == "all":
	case repins && find(pinned.ID()) >= 0:
		w.record.Teardown.Chose = fleet.Choice{}
		return fmt.Errorf("its system's disk %s is back, so no other was wiped. To wipe that one: rackhand retry %s", pinned.ID(), w.name)
	case i >= 0:
		disks = disks[i : i+1]
	default:
		chosen, err := w.chooseDisk(disks)
		if err != nil {
			return err
		}
		disks = []fleet.Disk{chosen}
	}
	if repins {
		w.record.Disk = &disks[0]
	}
	for _, d := range disks {
		if err := w.claimDisk(ctx, d); err != nil {
			return err
		}
	}
	for _, d := range disks {
		w.say("wiping " + d.String())
		if err := disk.Wipe(ctx, w.host(), d); err != nil {
			return err
		}
	}
	return nil
}
