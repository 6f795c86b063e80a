package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

func (a *app) discoverCommand() *cobra.Command {
	return a.verbCommand(verb{
		use: "discover NODES", request: plan.Request{Verb: plan.Discover},
		short: "Find the MACs and disks of nodes known only by their BMC",
		long: "It asks Redfish where it can. Other nodes are booted from the network, one at a time; no disk is written.\n" +
			"Standard output is YAML for the inventory's nodes.",
		example: "  rackhand discover w07\n  rackhand discover -l rack=a2 --yes >found.yaml",
	})
}

// discoveryText is a node's entry for the inventory. Whatever is no key of a node is a comment.
func discoveryText(node string, found *fleet.Discovery) string {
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
		comment("Unverified: the machine and its BMC have no serial or UUID to compare. Check that this is " + node + ".")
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

func (a *app) netbootConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "netboot-config",
		Short:   "Print the lines that point the site's DHCP server at rackhand",
		Long:    "Print the lines that point the site's DHCP server at rackhand.\nThey are for netboot's mode external.",
		Example: "  rackhand netboot-config",
		Args:    noNodes,
		RunE: func(*cobra.Command, []string) error {
			if err := a.open(); err != nil {
				return err
			}
			text, err := a.engine.NetbootConfig()
			if err != nil {
				return err
			}
			if a.json {
				return a.out.document(struct {
					Version int    `json:"version"`
					Text    string `json:"text"`
				}{jsonVersion, text})
			}
			a.out.print(text)
			return nil
		},
	}
}
