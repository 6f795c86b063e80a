package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
)

// A diskGuard decides which disk a step writes, and whether it may.
type diskGuard struct{ workflowStep }

// diskName tells a disk from one that was put in its place. Without a serial or WWN it has the size too,
// since a link says only where a disk is plugged in.
func diskName(d fleet.Disk) string {
	if d.Serial != "" || d.WWN != "" {
		return d.ID()
	}
	return strings.TrimSpace(fmt.Sprintf("%s of %d bytes", d.ID(), d.Size))
}

// diskKey is what Run.Began calls a disk.
func diskKey(d fleet.Disk) string { return cmp.Or(d.ID(), fmt.Sprint(d.Size, " bytes")) }

// named is the diskName of the disk that the plan named. A plan made before there was a pin names none,
// and then means the one that this run has installed on since, if any.
func (g diskGuard) named() string {
	named, pinned := g.Binding.Disk, g.record.get().Disk
	if pinned != nil && (named == "" || named == pinned.ID()) {
		return diskName(*pinned)
	}
	return named
}

// choose returns the disk that the hints choose, which must be the one that the plan named.
func (g diskGuard) choose(disks []fleet.Disk) (fleet.Disk, error) {
	chosen, err := disk.Choose(disks, g.node.Disk)
	named := g.named()
	replaced := g.Binding.OtherDisk && !slices.ContainsFunc(disks, func(d fleet.Disk) bool { return diskName(d) == named })
	if err != nil || named == "" || diskName(chosen) == named || replaced {
		return chosen, err
	}
	// The next plan names the new disk, so confirming that plan confirms it. The pin stays until it is written.
	g.record.update(func(r *fleet.Record) {
		pass := g.pass(r)
		pass.Chose, pass.MayErase = fleet.Choice{Disk: diskName(chosen), Hints: g.Binding.Hints}, false
	})
	command := "provision"
	if g.Binding.Teardown || g.Binding.Task != "" {
		command = "retry"
	}
	return chosen, fmt.Errorf("the plan named disk %s, but the hints now choose %s; nothing was written. "+
		"If that is right: rackhand %s %s", named, chosen, command, g.Node)
}

// checkMayWrite goes by what the disk holds now, unless this very run was confirmed to erase it.
func (g diskGuard) checkMayWrite(ctx context.Context, d fleet.Disk) error {
	pass := g.record.get().Provision
	switch {
	case g.Binding.Teardown, g.Binding.Task != "", pass.MayErase && pass.ID == g.stamp.Run:
		return nil
	case pass.Began == diskKey(d):
		// What an earlier run was allowed to erase is gone, so its MayErase no longer counts.
		return g.checkOwnWrite(ctx, d, pass.Proof)
	case pass.MayErase && g.Binding.Erases != "":
		return nil // the plan that resumes the erase named it again, and was confirmed
	}
	blank, err := g.drivers.Disks.Blank(ctx, g.host(), d)
	if err != nil || blank {
		return err
	}
	return g.refusal(d, "is not blank")
}

// checkOwnWrite requires that the disk holds only what the unfinished write_image put there.
func (g diskGuard) checkOwnWrite(ctx context.Context, d fleet.Disk, proof string) error {
	for _, def := range g.node.Workflow.Provision {
		if def.Kind != inventory.StepWriteImage {
			continue
		}
		image, err := g.drivers.Disks.OpenImage(ctx, def.Image, g.progress)
		if err != nil {
			return err
		}
		g.progress("checking that " + d.String() + " holds only the unfinished install")
		own, err := image.HoldsOnly(ctx, g.host(), d, proof)
		if err != nil || own {
			return err
		}
	}
	// Each of these would let teardown, or provision with a selector, take the disk's content for ours.
	g.record.update(func(r *fleet.Record) { r.Disk, r.HostKey, r.Provision.MayErase = nil, "", false })
	return g.refusal(d, "can't be shown to hold only the unfinished install of this image")
}

func (g diskGuard) refusal(d fleet.Disk, why string) error {
	return fmt.Errorf("disk %s %s, and was left as it is. To erase it: rackhand provision %[3]s. "+
		"To keep it: rackhand forget %[3]s, cycle its power, and rackhand adopt %[3]s", d, why, g.Node)
}
