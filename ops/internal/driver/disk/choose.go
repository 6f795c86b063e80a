package disk

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk/hints"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Choose returns the one disk that meets the hints. It never guesses between two.
func Choose(disks []fleet.Disk, wanted inventory.DiskHints) (fleet.Disk, error) {
	matches := slices.DeleteFunc(slices.Clone(disks), func(d fleet.Disk) bool { return !hints.Match(wanted, d) })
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
	case wanted == inventory.DiskHints{}:
		err = fault.Errorf(fault.Permanent,
			"found %d disks and no hint: %s; name one with disk.serial, wwn or path in the inventory",
			len(disks), listed(disks))
	default:
		others := ""
		if rest := slices.DeleteFunc(slices.Clone(disks), func(d fleet.Disk) bool {
			return hints.Match(wanted, d)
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
