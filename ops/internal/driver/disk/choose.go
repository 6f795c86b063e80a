package disk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk/hints"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// ChooseAll returns the disks that the system goes on: one, or the two of a mirror.
func ChooseAll(disks []fleet.Disk, wanted inventory.DiskHints) ([]fleet.Disk, error) {
	var chosen []fleet.Disk
	for i, each := range hints.Each(wanted) {
		d, err := Choose(disks, each)
		switch {
		case wanted.Mirror == nil:
			return []fleet.Disk{d}, err
		case err != nil:
			return nil, fmt.Errorf("the mirror's %s disk: %w", []string{"first", "second"}[i], err)
		case d.ID() == "":
			return nil, fault.Errorf(fault.Permanent,
				"%s has no serial, WWN or link to be known by after a boot, so it can't be half of a mirror", d)
		case i > 0 && d.Device == chosen[0].Device:
			return nil, fault.Errorf(fault.Permanent,
				"both entries of the mirror choose %s; found %s; fix disk in the inventory", d, listed(disks))
		case i > 0 && d.WWN != "" && d.WWN == chosen[0].WWN && d.Serial == chosen[0].Serial:
			return nil, fault.Errorf(fault.Permanent,
				"%s and %s have the same serial and WWN, so they may be two paths to one disk; "+
					"choose another for the mirror", chosen[0], d)
		}
		chosen = append(chosen, d)
	}
	return chosen, nil
}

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
