package render

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Discoveries gathers what a run finds. It is safe for concurrent use.
type Discoveries struct {
	// Written says that the run is to put them into the inventory itself.
	Written bool
	mu      sync.Mutex
	byNode  map[string]*fleet.Discovery
}

// Add keeps what was found of a node.
func (d *Discoveries) Add(node string, found *fleet.Discovery) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byNode == nil {
		d.byNode = map[string]*fleet.Discovery{}
	}
	d.byNode[node] = found
}

// Text has the nodes in the inventory's order.
func (d *Discoveries) Text(inv *inventory.Inventory) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var b strings.Builder
	if len(d.byNode) > 0 && !d.Written {
		b.WriteString("  # Copy these keys into the entry that each node already has, or let discover --write do that.\n")
	}
	for _, n := range inv.Nodes {
		if found := d.byNode[n.Name]; found != nil {
			b.WriteString(Discovery(n.Name, found))
		}
	}
	return b.String()
}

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
	if serial := found.Identity.Usable().Serial; serial != "" {
		fmt.Fprintf(&b, "    hardware: {serial: %q}\n", serial)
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
