// Package hints compares a disk with the hints of the inventory. It does no I/O, so the planner may use it.
package hints

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Each returns the hints for each disk that the system goes on: one, or the two of a mirror.
func Each(all inventory.DiskHints) []inventory.DiskHints {
	if all.Mirror == nil {
		return []inventory.DiskHints{all}
	}
	halves := *all.Mirror
	for i := range halves {
		h := &halves[i]
		h.Model, h.Rotational = cmp.Or(h.Model, all.Model), cmp.Or(h.Rotational, all.Rotational)
		h.MinSize, h.MaxSize = cmp.Or(h.MinSize, all.MinSize), cmp.Or(h.MaxSize, all.MaxSize)
	}
	return halves[:]
}

// MatchAll reports whether these could be the disks that the hints choose, in any order.
func MatchAll(all inventory.DiskHints, disks []fleet.Disk) bool {
	each, reversed := Each(all), slices.Clone(disks)
	slices.Reverse(reversed)
	return slices.EqualFunc(each, disks, Match) || slices.EqualFunc(each, reversed, Match)
}

// Match reports whether the disk meets every hint that is set. A model matches by any part, in any case.
func Match(hints inventory.DiskHints, d fleet.Disk) bool {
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
