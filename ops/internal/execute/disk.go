package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
)

// progressPeriod is how often a write reports. Each report is a save.
const progressPeriod = time.Second

// diskName tells a disk from one that was put in its place. Without a serial or WWN it has the size too,
// since a link says only where a disk is plugged in.
func diskName(d fleet.Disk) string {
	if d.Serial != "" || d.WWN != "" {
		return d.ID()
	}
	return strings.TrimSpace(fmt.Sprintf("%s of %d bytes", d.ID(), d.Size))
}

// namedDisk is the diskName of the disk that the plan named. A plan made before there was a pin names none,
// and then means the one that this run has installed on since, if any.
func (w *worker) namedDisk() string {
	named, pinned := w.step.Binding.Disk, w.record.Disk
	if pinned != nil && (named == "" || named == pinned.ID()) {
		return diskName(*pinned)
	}
	return named
}

// chooseDisk returns the disk that the plan named: the one that the hints choose, which must be the pinned one.
func (w *worker) chooseDisk(disks []fleet.Disk) (fleet.Disk, error) {
	chosen, err := disk.Choose(disks, w.node.Disk)
	named := w.namedDisk()
	if err != nil || named == "" || diskName(chosen) == named {
		return chosen, err
	}
	// The next plan names the new disk, so confirming that plan confirms it (R8). The pin stays until it is written.
	_, run := w.definition()
	run.Chose, run.MayErase = fleet.Choice{Disk: diskName(chosen), Hints: w.step.Binding.Hints}, false
	verb := "provision"
	if w.step.Binding.Teardown {
		verb = "retry"
	}
	return chosen, fmt.Errorf("the plan named disk %s, but the hints now choose %s; nothing was written. "+
		"If that is right: rackhand %s %s", named, chosen, verb, w.name)
}

// diskKey is what Run.Began calls a disk.
func diskKey(d fleet.Disk) string { return cmp.Or(d.ID(), fmt.Sprint(d.Size, " bytes")) }

// checkMayWrite is R8. Unless this very run was confirmed to erase the disk, it goes by what the disk holds now.
func (w *worker) checkMayWrite(ctx context.Context, d fleet.Disk) error {
	run := &w.record.Provision
	switch {
	case w.step.Binding.Teardown, run.MayErase && run.ID == w.Stamp.Run:
		return nil
	case run.Began == diskKey(d):
		// What an earlier run was allowed to erase is gone, so its MayErase no longer counts.
		return w.checkOwnWrite(ctx, d)
	case run.MayErase && w.step.Binding.Erases != "":
		return nil // the plan that resumes the erase named it again, and was confirmed
	}
	blank, err := disk.Blank(ctx, w.host(), d)
	if err != nil || blank {
		return err
	}
	return w.refuseDisk(d, "is not blank")
}

// checkOwnWrite requires that the disk holds only what this run's write_image put there.
func (w *worker) checkOwnWrite(ctx context.Context, d fleet.Disk) error {
	run := &w.record.Provision
	for _, step := range w.node.Workflow.Provision {
		if step.Kind != inventory.StepWriteImage {
			continue
		}
		image, err := w.Drivers.Images.Open(ctx, step.Image, w.say)
		if err != nil {
			return err
		}
		w.say("checking that " + d.String() + " holds only the unfinished install")
		own, err := disk.HoldsOnly(ctx, w.host(), d, image, run.Proof)
		if err != nil || own {
			return err
		}
	}
	// Each of these would let teardown, or provision with a selector, take the disk's content for ours.
	w.record.Disk, w.record.HostKey, run.MayErase = nil, "", false
	return w.refuseDisk(d, "can't be shown to hold only the unfinished install of this image")
}

func (w *worker) refuseDisk(d fleet.Disk, why string) error {
	return fmt.Errorf("disk %s %s, and was left as it is. To erase it: rackhand provision %[3]s. "+
		"To keep it: rackhand forget %[3]s, cycle its power, and rackhand adopt %[3]s", d, why, w.name)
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
	if err := w.checkMayWrite(ctx, target); err != nil {
		return err
	}
	_, run := w.definition()
	w.record.Disk, run.Chose = &target, fleet.Choice{}
	if err := w.saveRecord(); err != nil {
		return err
	}
	begin := func(proof string) (err error) {
		w.locked(func() {
			run.Began, run.Proof = diskKey(target), proof
			err = w.saveRecord()
		})
		return err
	}
	w.say("writing " + target.String())
	began := time.Now()
	reported := began
	progress := func(done, total int64) {
		if now := time.Now(); now.Sub(reported) >= progressPeriod || done == total {
			reported = now
			rate := float64(done) / max(now.Sub(began).Seconds(), 0.001)
			w.say(fmt.Sprintf("%d%% of %s, at %s/s", done*100/max(total, 1), fleet.Bytes(total), fleet.Bytes(int64(rate))))
		}
	}
	err = disk.Write(ctx, w.host(), image, target, seed, disk.Hooks{Begin: begin, Progress: progress})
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
	input := disk.SeedInput{
		InstanceID: w.name + "-" + NewID(), AuthorizedKeys: keys,
		BootMAC: w.record.Installer.MAC, Subnet: w.Inventory.Netboot.Subnet(w.node.Address),
	}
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
	if step.Wipe != "all" {
		target, err := w.diskToWipe(disks)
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
		if err := w.checkMayWrite(ctx, d); err != nil {
			return err
		}
	}
	if err := w.saveRecord(); err != nil {
		return err
	}
	for _, d := range disks {
		// The other disks took time, so this one is looked at again.
		if len(disks) > 1 {
			if err := w.checkMayWrite(ctx, d); err != nil {
				return err
			}
		}
		w.say("wiping " + d.String())
		if err := disk.Wipe(ctx, w.host(), d); err != nil {
			return err
		}
	}
	return nil
}

// diskToWipe returns the disk that the plan named. If a teardown names another than the pinned one, the pin moves.
func (w *worker) diskToWipe(disks []fleet.Disk) (target fleet.Disk, err error) {
	find := func(name string) int {
		return slices.IndexFunc(disks, func(d fleet.Disk) bool { return d.ID() != "" && diskName(d) == name })
	}
	named, pinned := w.namedDisk(), w.record.Disk
	repins := w.step.Binding.Teardown && pinned != nil && diskName(*pinned) != named
	if repins && find(diskName(*pinned)) >= 0 {
		w.record.Teardown.Chose = fleet.Choice{}
		return target, fmt.Errorf("its system's disk %s is back, so no other was wiped. "+
			"To wipe that one: rackhand retry %s", diskName(*pinned), w.name)
	}
	if i := find(named); i >= 0 {
		target = disks[i]
	} else {
		target, err = w.chooseDisk(disks)
	}
	if err == nil && repins {
		w.record.Disk = &target
	}
	return target, err
}
