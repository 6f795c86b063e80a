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

// A diskGuard decides which disks a step writes, and whether it may.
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

func diskNames(disks []fleet.Disk) []string {
	names := make([]string, len(disks))
	for i, d := range disks {
		names[i] = diskName(d)
	}
	return names
}

// pair spreads the one or two names of a system's disks over two fields.
func pair(names []string) (first, mirror string) {
	if len(names) > 1 {
		mirror = names[1]
	}
	return names[0], mirror
}

// among returns the disks that have one of the names.
func among(disks []fleet.Disk, names []string) []fleet.Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(d fleet.Disk) bool {
		return d.ID() == "" || !slices.Contains(names, diskName(d))
	})
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func pinDisks(r *fleet.Record, disks []fleet.Disk) {
	r.Disk, r.Mirror = nil, nil
	if len(disks) > 0 {
		r.Disk = new(disks[0])
	}
	if len(disks) > 1 {
		r.Mirror = new(disks[1])
	}
}

// named has the diskName of each disk that the plan named. A plan made before there was a pin names none,
// and then means those that this run has installed on since, if any.
func (g diskGuard) named() []string {
	pinned := g.record.get().Disks()
	if g.Binding.Disk == "" {
		return diskNames(pinned)
	}
	named := without([]string{g.Binding.Disk, g.Binding.Mirror}, []string{""})
	for _, d := range pinned {
		if i := slices.Index(named, d.ID()); i >= 0 {
			named[i] = diskName(d)
		}
	}
	return named
}

// choose returns the disks that the hints choose, which must be those that the plan named. Where the plan said that
// the hints have changed, they may choose fewer, or others too if no named disk is passed over.
func (g diskGuard) choose(disks []fleet.Disk) ([]fleet.Disk, error) {
	chosen, err := disk.ChooseAll(disks, g.node.Disk)
	if err != nil {
		return nil, err
	}
	named, names := g.named(), diskNames(chosen)
	added, dropped := without(names, named), without(named, names)
	passedOver := slices.ContainsFunc(diskNames(disks), func(name string) bool { return slices.Contains(dropped, name) })
	if len(named) == 0 || len(added)+len(dropped) == 0 || g.Binding.OtherDisk && (len(added) == 0 || !passedOver) {
		return chosen, nil
	}
	// The next plan names the new disks, so confirming that plan confirms them. The pins stay until they are written.
	g.record.update(func(r *fleet.Record) {
		pass := g.pass(r)
		pass.Chose, pass.MayErase = fleet.Choice{Hints: g.Binding.Hints}, false
		pass.Chose.Disk, pass.Chose.Mirror = pair(names)
	})
	command := "provision"
	if g.Binding.Teardown || g.Binding.Task != "" {
		command = "retry"
	}
	return nil, fmt.Errorf("the plan named disk %s, but the hints now choose %s; nothing was written. "+
		"If that is right: rackhand %s %s", strings.Join(named, " and "), describeDisks(chosen), command, g.Node)
}

func describeDisks(disks []fleet.Disk) string {
	words := make([]string, len(disks))
	for i, d := range disks {
		words[i] = d.String()
	}
	return strings.Join(words, " and ")
}

// checkOldHalves refuses to leave half of the node's mirror behind. It has boot code, a seed and perhaps the same
// root file system as the new system, so the machine could start from it.
func (g diskGuard) checkOldHalves(ctx context.Context, disks, chosen []fleet.Disk) error {
	pinned := g.record.get().Disks()
	if len(pinned) < 2 {
		return nil
	}
	for _, d := range among(disks, without(diskNames(pinned), diskNames(chosen))) {
		blank, err := g.drivers.Disks.Blank(ctx, g.host(), d)
		if err != nil {
			return err
		}
		if !blank {
			return fmt.Errorf("disk %s is still half of the old mirror, and could start in place of the new system; "+
				"nothing was written. Take it out, or wipe the old mirror with a teardown that has wipe: os. "+
				"Then: rackhand provision %s", d, g.Node)
		}
	}
	return nil
}

// checkMayWrite goes by what the disk holds now, unless this very run was confirmed to erase it.
func (g diskGuard) checkMayWrite(ctx context.Context, d fleet.Disk) error {
	pass := g.record.get().Provision
	switch {
	case g.Binding.Teardown, g.Binding.Task != "", pass.MayErase && pass.ID == g.stamp.Run:
		return nil
	case pass.Began == diskKey(d), pass.BeganMirror == diskKey(d):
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
	g.record.update(func(r *fleet.Record) { r.Disk, r.Mirror, r.HostKey, r.Provision.MayErase = nil, nil, "", false })
	return g.refusal(d, "can't be shown to hold only the unfinished install of this image")
}

func (g diskGuard) refusal(d fleet.Disk, why string) error {
	return fmt.Errorf("disk %s %s, and was left as it is. To erase it: rackhand provision %[3]s. "+
		"To keep it: rackhand forget %[3]s, cycle its power, and rackhand adopt %[3]s", d, why, g.Node)
}
