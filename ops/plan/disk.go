package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk/hints"
)

// mayErase says whether the run may erase. Only provision may write a disk that isn't blank, and with a selector
// only to nodes that rackhand built.
func mayErase(np *nodePlan, fromStart bool) bool {
	record := np.seen.Record
	if !fromStart {
		return record.Provision.MayErase
	}
	return np.b.req.Verb == Provision && (!np.b.req.Bulk() || installedHere(np))
}

func installedHere(np *nodePlan) bool {
	return np.seen.Record.HostKey != "" || np.seen.Record.Disk != nil
}

const allDisks = "ALL its disks"

// planWrite plans write_image and wipe. It is safe only where the disk will be checked to hold nothing of value.
func planWrite(w *workflowPlan, def inventory.Step, s *Step) {
	bind := &s.Binding
	bind.Hints = describeHints(w.node.Disk)
	bind.Disk, bind.Mirror = disksToWrite(w, bind.Hints)
	target := bind.Hints
	if bind.Disk != "" {
		target = namedDisks(*bind)
	}
	if def.Wipe != "all" && pinIsRuledOut(w, *bind) {
		target = planOtherDisk(w, def, bind, target)
	}
	switch {
	case def.Wipe == "all":
		bind.Disk, bind.Mirror, target = "", "", allDisks
	case def.Kind == inventory.StepWriteImage:
		s.Summary += " to"
	}
	s.Summary += " " + fleet.Clean(target)
	them, theyAre := "it", "it is"
	if w.node.Disk.Mirror != nil && def.Wipe != "all" {
		them, theyAre = "both", "both are"
	}
	switch {
	case w.teardown || w.mayErase:
		s.Risk, bind.Erases = Destructive, fleet.Clean(target)
		if !w.teardown && def.Kind != inventory.StepWipe {
			s.Summary += ", erasing " + them
		}
	case w.seen.Record.Provision.Began != "" && len(w.find(ActPrepare)) == 0:
		s.Summary += ", over its own unfinished install"
	default:
		s.Summary += ", if " + theyAre + " blank"
	}
	if def.Kind == inventory.StepWipe && def.WipeMethod == "" {
		s.Summary += " (the data stays readable)"
	}
}

func namedDisks(bind Binding) string {
	if bind.Mirror != "" {
		return "the mirror of disks " + bind.Disk + " and " + bind.Mirror
	}
	return "disk " + bind.Disk
}

func pinnedIDs(record fleet.Record) (disk, mirror string) {
	var ids [2]string
	for i, d := range record.Disks() {
		ids[i] = d.ID()
	}
	return ids[0], ids[1]
}

// pinIsRuledOut reports whether the step would name the pinned disks, though the hints no longer match those,
// as after a disk was replaced.
func pinIsRuledOut(w *workflowPlan, bind Binding) bool {
	record := w.seen.Record
	disk, mirror := pinnedIDs(record)
	namesPins := record.Disk != nil && bind.Disk == disk && bind.Mirror == mirror
	return namesPins && !hints.MatchAll(w.node.Disk, record.Disks())
}

// planOtherDisk lets the step take the disk that the hints choose, and returns that in words. While the pinned disk is
// still there, the hints may be a typo. A selector never reaches a disk on which rackhand built nothing.
func planOtherDisk(w *workflowPlan, def inventory.Step, bind *Binding, pinned string) string {
	wipesOld, erases := def.Kind == inventory.StepWipe, w.teardown || w.mayErase
	switch {
	case w.teardown && w.b.req.Bulk():
		return pinned
	case erases && w.b.req.Bulk():
		w.refuse("its system was put on %s, but the inventory now asks for %s, which a selector doesn't erase; "+
			"name the node", pinned, bind.Hints)
	}
	bind.OtherDisk = true
	switch {
	case wipesOld && bind.Mirror != "":
		return pinned + " or, if one is gone, " + bind.Hints
	case wipesOld:
		return pinned + " or, if that is gone, " + bind.Hints
	case bind.Mirror != "" || w.node.Disk.Mirror != nil:
		return bind.Hints + ", in place of " + pinned
	}
	return bind.Hints + ", which has replaced " + pinned
}

// disksToWrite gives the IDs of the pinned disks or, once these hints have been seen to choose others, of those.
// A selector doesn't reach that far, since rackhand built nothing there.
func disksToWrite(w *workflowPlan, described string) (disk, mirror string) {
	// An install earlier in this plan moves the pin, as when a bootstrap node is built and then retired.
	for _, s := range slices.Backward(w.steps) {
		installs := s.Action == ActWriteImage || s.Action == ActNetboot && s.Binding.Erases != ""
		if installs {
			return s.Binding.Disk, s.Binding.Mirror
		}
	}
	record := w.seen.Record
	chose := record.Provision.Chose
	if w.teardown {
		chose = record.Teardown.Chose
	} else if w.task != "" {
		chose = record.Task.Chose
	}
	if erases := w.teardown || w.mayErase; chose.Hints == described && (!erases || !w.b.req.Bulk()) {
		return chose.Disk, chose.Mirror
	}
	return pinnedIDs(record)
}

func describeHints(h inventory.DiskHints) string {
	if h.Mirror != nil {
		halves := hints.Each(h)
		return "a mirror of " + describeHints(halves[0]) + " and " + describeHints(halves[1])
	}
	var parts []string
	for _, hint := range [][2]string{{"serial ", h.Serial}, {"WWN ", h.WWN}, {"path ", h.Path}, {"model ", h.Model}} {
		if hint[1] != "" {
			parts = append(parts, hint[0]+hint[1])
		}
	}
	if h.MinSize > 0 {
		parts = append(parts, "at least "+fleet.Bytes(h.MinSize))
	}
	if h.MaxSize > 0 {
		parts = append(parts, "at most "+fleet.Bytes(h.MaxSize))
	}
	if h.Rotational != nil {
		parts = append(parts, fmt.Sprint("rotational ", *h.Rotational))
	}
	if len(parts) == 0 {
		return "its only disk"
	}
	return "the disk with " + strings.Join(parts, ", ")
}
