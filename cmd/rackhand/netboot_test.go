//go:build linux

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func TestADiscoveryCanBePasted(t *testing.T) {
	const link = "/dev/disk/by-path/pci-0000:00:1f.2-ata-1"
	for name, c := range map[string]struct {
		disks []fleet.Disk
		want  inventory.DiskHints
	}{
		"none":    {},
		"serial":  {[]fleet.Disk{{Serial: `007 "a": #b`, Model: "two\nlines: x"}}, inventory.DiskHints{Serial: `007 "a": #b`}},
		"wwn":     {[]fleet.Disk{{WWN: "0x5000c500"}}, inventory.DiskHints{WWN: "0x5000c500"}},
		"path":    {[]fleet.Disk{{Paths: []string{link}}}, inventory.DiskHints{Path: link}},
		"unnamed": {disks: []fleet.Disk{{Device: "/dev/vda"}}},
		"two":     {disks: []fleet.Disk{{Serial: "a"}, {Serial: "b"}}},
	} {
		macs := []string{"52:54:00:00:00:02", "52:54:00:00:00:01"}
		text := render.Discovery("w1", &fleet.Discovery{MACs: macs, Disks: c.disks})
		assert.Contains(t, text, "# Unverified", name)
		path := filepath.Join(t.TempDir(), "inventory.yaml")
		require.NoError(t, os.WriteFile(path, []byte("nodes:\n"+text+"    address: 192.0.2.1\n"), 0o600))
		inv, err := inventory.Load(path)
		require.NoError(t, err, text)
		assert.Equal(t, macs, inv.Node("w1").MAC, name)
		assert.Equal(t, c.want, inv.Node("w1").Disk, name)
	}
}

func TestNetbootConfigNeedsANetbootSection(t *testing.T) {
	s := newDesk(t)
	require.NoError(t,
		os.WriteFile(filepath.Join(s.dir, "inventory.yaml"), []byte("nodes: [{name: a, address: 192.0.2.1}]\n"), 0o600))
	assert.Empty(t, s.run(4, "netboot-config").warns("netboot").out.String())
}
