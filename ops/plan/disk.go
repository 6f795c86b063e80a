package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// mayErase is R8: only provision gives leave to write a disk that isn't blank, and with a selector
// only to nodes that rackhand built.
func (l *lane) mayErase(prepare bool) bool {
	record := l.seen.Record
	if !prepare {
		return record.Provision.MayErase
	}
	return l.b.req.Verb == Provision && (!l.b.req.Bulk() || record.HostKey != "" || record.Disk != nil)
}

func (l *lane) write(s inventory.Step, summary string, bind *Binding) (Risk, string) {
	bind.Hints = describeHints(l.node.Disk)
	target := bind.Hints
	if bind.Disk = l.diskToWrite(*bind); bind.Disk != "" {
		target = "disk " + bind.Disk
	}
	switch {
	case s.Wipe == "all":
		bind.Disk, target = "", "ALL its disks"
	case s.Kind == inventory.StepWriteImage:
		summary += " to"
	}
	summary += " " + fleet.Clean(target)
	if bind.Teardown || l.erases {
		bind.Erases = fleet.Clean(target)
	}
	switch {
	case bind.Teardown || l.erases && s.Kind == inventory.StepWipe:
		return Destructive, summary
	case l.erases:
		return Destructive, summary + ", erasing it"
	case l.seen.Record.Provision.Began != "" && len(l.find(ActPrepare)) == 0:
		return Safe, summary + ", over its own unfinished install"
	}
	return Safe, summary + ", if it is blank"
}

// diskToWrite is the ID of the pinned disk or, once these hints have been seen to choose another, of that one.
// A selector doesn't reach that far, since rackhand built nothing there (R8).
func (l *lane) diskToWrite(bind Binding) string {
	// An install earlier in this plan moves the pin, as when a bootstrap node is built and then retired.
	for _, s := range slices.Backward(l.steps) {
		installs := s.Action == ActWriteImage || s.Action == ActNetboot && s.Binding.Erases != ""
		if installs {
			return s.Binding.Disk
		}
	}
	record := l.seen.Record
	chose := record.Provision.Chose
	if bind.Teardown {
		chose = record.Teardown.Chose
	}
	switch {
	case chose.Hints == bind.Hints && (bind.Teardown || !l.erases || !l.b.req.Bulk()):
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
