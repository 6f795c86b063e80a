package disk

import (
	"path"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Matches reports whether the disk meets every hint that is set. A model matches by any part, in any case.
func Matches(hints inventory.DiskHints, d fleet.Disk) bool {
	atPath := func(link string) bool { return hints.Path == link || hints.Path == path.Base(link) }
	return (hints.Serial == "" || hints.Serial == d.Serial) &&
		(hints.WWN == "" || d.WWN != "" && bareWWN(hints.WWN) == bareWWN(d.WWN)) &&
		(hints.Path == "" || hints.Path == d.Device || slices.ContainsFunc(d.Paths, atPath)) &&
		strings.Contains(strings.ToLower(d.Model), strings.ToLower(hints.Model)) &&
		d.Size >= hints.MinSize && (hints.MaxSize == 0 || d.Size <= hints.MaxSize) &&
		(hints.Rotational == nil || *hints.Rotational == d.Rotational)
}

// bareWWN drops what differs between the spellings of tools and labels.
func bareWWN(text string) string {
	text = strings.ToLower(text)
	for _, prefix := range []string{"wwn-", "0x", "naa.", "eui."} {
		text = strings.TrimPrefix(text, prefix)
	}
	return strings.ReplaceAll(text, ":", "")
}

// Choose returns the one disk that meets the hints. It never guesses between two.
func Choose(disks []fleet.Disk, hints inventory.DiskHints) (fleet.Disk, error) {
	matches := slices.DeleteFunc(slices.Clone(disks), func(d fleet.Disk) bool { return !Matches(hints, d) })
	var err error
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(disks) == 0:
		err = fault.Errorf(fault.Permanent,
			"found no disk; check that the in-memory system has the controller's driver, and that a RAID card has a volume")
	case len(matches) == 0:
		err = fault.Errorf(fault.Permanent,
			"no disk matches the node's disk hints; found %s; fix disk in the inventory", listed(disks))
	case hints == inventory.DiskHints{}:
		err = fault.Errorf(fault.Permanent,
			"found %d disks and no hint: %s; name one with disk.serial, wwn or path in the inventory",
			len(disks), listed(disks))
	default:
		others := ""
		if rest := slices.DeleteFunc(slices.Clone(disks), func(d fleet.Disk) bool {
			return Matches(hints, d)
		}); len(rest) > 0 {
			others = "; also found " + listed(rest)
		}
		err = fault.Errorf(fault.Permanent,
			"%d disks match the node's disk hints: %s%s; name one with disk.serial, wwn or path in the inventory",
			len(matches), listed(matches), others)
	}
	return fleet.Disk{}, err
}

func listed(disks []fleet.Disk) string {
	names := make([]string, len(disks))
	for i, d := range disks {
		names[i] = d.String()
	}
	return strings.Join(names, ", ")
}
