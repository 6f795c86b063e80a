package host

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A half is a partition with a Linux RAID superblock.
type half struct {
	name  string // such as sda3
	array string // its UUID
	kiB   uint64
	role  uint32
}

// findHalves looks for superblocks of version 1.0, which lie 8 KiB before a partition's end. In the lab, that is
// where the next partition starts.
func (s *system) findHalves() (halves []half) {
	for _, device := range slices.Sorted(maps.Keys(s.devices)) {
		disk, err := os.Open(s.host.DiskPath(s.devices[device].Serial))
		if err != nil {
			continue
		}
		for number, end := range partitionStarts(disk) {
			if block := readAt(disk, end-8<<10, sector); le.Uint32(block) == 0xa92b4efc {
				halves = append(halves, half{
					name:  fmt.Sprint(strings.TrimPrefix(device, "/dev/"), number),
					array: string(block[16:32]), kiB: le.Uint64(block[80:]) / 2, role: le.Uint32(block[160:]) % 2,
				})
			}
		}
		disk.Close()
	}
	return halves
}

// mdstat is /proc/mdstat. Only a system that booted from its disk starts an array.
func (s *system) mdstat() string {
	const first, last = "Personalities : [raid1]\n", "unused devices: <none>\n"
	if s.root == s.host.ramRoot {
		return first + last
	}
	halves := s.findHalves()
	if len(halves) == 0 {
		return first + last
	}
	failing, _ := s.host.fault("mirror-failed")
	members, working := "", []byte("__")
	for _, h := range halves {
		switch {
		case h.array != halves[0].array:
		case failing && h.role == 1 && len(halves) > 1:
			members += fmt.Sprintf(" %s[%d](F)", h.name, h.role)
		default:
			members += fmt.Sprintf(" %s[%d]", h.name, h.role)
			working[h.role] = 'U'
		}
	}
	return fmt.Sprintf("%smd127 : active raid1%s\n      %d blocks super 1.0 [2/%d] [%s]\n\n%s",
		first, members, halves[0].kiB, strings.Count(string(working), "U"), working, last)
}
