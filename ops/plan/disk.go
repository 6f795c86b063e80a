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
	bind.Disk = diskToWrite(w, bind.Hints)
	target := bind.Hints
	if bind.Disk != "" {
		target = "disk " + bind.Disk
	}
	if def.Wipe != "all" && pinIsRuledOut(w, bind.Disk) {
		target = planOtherDisk(w, def, bind, target)
	}
	switch {
	case def.Wipe == "all":
		bind.Disk, target = "", allDisks
	case def.Kind == inventory.StepWriteImage:
		s.Summary += " to"
	}
	s.Summary += " " + fleet.Clean(target)
	switch {
	case w.teardown || w.mayErase:
		s.Risk, bind.Erases = Destructive, fleet.Clean(target)
		if !w.teardown && def.Kind != inventory.StepWipe {
			s.Summary += ", erasing it"
		}
	case w.seen.Record.Provision.Began != "" && len(w.find(ActPrepare)) == 0:
		s.Summary += ", over its own unfinished install"
	default:
		s.Summary += ", if it is blank"
	}
}

// pinIsRuledOut reports whether the step would name the pinned disk, though the hints no longer match that,
// as after the disk was replaced.
func pinIsRuledOut(w *workflowPlan, named string) bool {
	pinned := w.seen.Record.Disk
	return pinned != nil && named == pinned.ID() && !hints.Match(w.node.Disk, *pinned)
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
	if wipesOld {
		return pinned + " or, if that is gone, " + bind.Hints
	}
	return bind.Hints + ", which has replaced " + pinned
}

// diskToWrite is the ID of the pinned disk or, once these hints have been seen to choose another, of that one.
// A selector doesn't reach that far, since rackhand built nothing there.
func diskToWrite(w *workflowPlan, described string) string {
	// An install earlier in this plan moves the pin, as when a bootstrap node is built and then retired.
	for _, s := range slices.Backward(w.steps) {
		installs := s.Action == ActWriteImage || s.Action == ActNetboot && s.Binding.Erases != ""
		if installs {
			return s.Binding.Disk
		}
	}
	record := w.seen.Record
	chose := record.Provision.Chose
	if w.teardown {
		chose = record.Teardown.Chose
	} else if w.task != "" {
		chose = record.Task.Chose
	}
	switch {
	case chose.Hints == described && (w.teardown || !w.mayErase || !w.b.req.Bulk()):
		return chose.Disk
	case record.Disk != nil:
		return record.Disk.ID()
	}
	return ""
}

func describeHints(h inventory.DiskHints) string {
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
