package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Discovery is a node's entry for the inventory. Whatever is no key of a node is a comment.
func Discovery(node string, found *fleet.Discovery) string {
	var b strings.Builder
	macs := make([]string, len(found.MACs))
	for i, mac := range found.MACs {
		macs[i] = strconv.Quote(mac)
	}
	fmt.Fprintf(&b, "  - name: %q\n    mac: [%s]\n", node, strings.Join(macs, ", "))
	comment := func(text string) {
		fmt.Fprintf(&b, "    # %s\n", strings.Join(strings.Fields(fleet.Clean(text)), " "))
	}
	switch {
	case found.Gap != "":
		comment("Its disks are unknown: " + found.Gap + ".")
	case len(found.Disks) == 0:
		comment("No disk was found.")
	case len(found.Disks) > 1:
		comment("Choose the disk to install on, such as with disk: {serial: ...}")
	case diskHint(found.Disks[0]) != "":
		fmt.Fprintf(&b, "    disk: {%s}\n", diskHint(found.Disks[0]))
	}
	for _, d := range found.Disks {
		comment(d.String())
	}
	if found.ByBMC {
		comment("As its BMC lists them; it was not booted.")
	}
	if !found.Verified {
		comment("Unverified: the machine and its BMC have no serial or UUID to compare. Check that this is " +
			node + ".")
	}
	return b.String()
}

// diskHint names a disk by what outlasts a reboot, or is empty if it has nothing of the kind.
func diskHint(d fleet.Disk) string {
	switch id := strconv.Quote(d.ID()); {
	case d.Serial != "":
		return "serial: " + id
	case d.WWN != "":
		return "wwn: " + id
	case len(d.Paths) > 0:
		return "path: " + id
	}
	return ""
}
