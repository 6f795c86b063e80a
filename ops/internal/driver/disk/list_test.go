package disk

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

var serverDisks = strings.ReplaceAll(`disk sda|size 2048|vpd   S1 |device/wwid naa.5000C5|device/model Samsung SSD 870|E:ID_MODEL_ENC Samsung\x20SSD\x20870\x20EVO\x20\x1b[2J
disk sdb|size 4096|queue/rotational 1|device/model Virtual disk|device/wwid t10.ATA x|E:ID_SERIAL_SHORT S2
disk sdc|size 2048|removable 1|device/vendor iDRAC|device/model LCDRIVE
disk sdd|size 2048|bus ../devices/pci0/usb1/1-1|device/model Virtual HDisk0
disk sde|size 0
disk sdf|size 2048|ro 1
disk sr0|size 2048
disk mmcblk0boot0|size 2048
disk nvme0c0n1|size 8192|hidden 1
disk nvme0n1|size 8192|device/serial N1|wwid eui.0025
link sda /dev/disk/by-path/pci-1|link sr0 /dev/disk/by-path/pci-2
`, "|", "\n")

func parsed(t *testing.T, out string) []fleet.Disk {
	disks, err := parseList(out)
	require.NoError(t, err)
	return disks
}

func TestADiskOfUnknownSizeIsNotLeftOut(t *testing.T) {
	_, err := parseList("disk sda\nsize 8\ndisk sdb\nsize\n")
	assert.ErrorContains(t, err, "/dev/sdb")
}

func TestOnlyRealDisksAreListed(t *testing.T) {
	assert.Equal(t, []fleet.Disk{
		{Device: "/dev/sda", Serial: "S1", WWN: "0x5000C5", Model: "Samsung SSD 870 EVO", Paths: []string{"/dev/disk/by-path/pci-1"}, Size: mib},
		{Device: "/dev/sdb", Serial: "S2", Model: "Virtual disk", Size: 2 * mib, Rotational: true},
		{Device: "/dev/nvme0n1", Serial: "N1", WWN: "eui.0025", Size: 4 * mib},
	}, parsed(t, serverDisks))
}

func TestChoose(t *testing.T) {
	disks := parsed(t, serverDisks)
	for hints, serial := range map[inventory.DiskHints]string{
		{Serial: "S2"}: "S2", {WWN: "naa.5000c5"}: "S1", {WWN: "0025"}: "N1", {Path: "/dev/disk/by-path/pci-1"}: "S1", {Path: "pci-1"}: "S1",
		{Model: "870 evo"}: "S1", {MinSize: 2 * mib, MaxSize: 2 * mib}: "S2", {MinSize: 2 * mib, Rotational: new(false)}: "N1",
	} {
		d, err := Choose(disks, hints)
		require.NoError(t, err)
		assert.Equal(t, serial, d.Serial)
	}
	for hints, want := range map[inventory.DiskHints]string{
		{}: "3 disks and no hint", {Serial: "S"}: "no disk matches", {Serial: "S1", MinSize: 2 * mib}: "no disk matches", {MinSize: 2 * mib}: "2 disks match",
	} {
		_, err := Choose(disks, hints)
		assert.ErrorContains(t, err, want)
		for _, d := range disks {
			assert.ErrorContains(t, err, d.String())
		}
	}
	_, err := Choose(disks[:1], inventory.DiskHints{})
	assert.NoError(t, err)
	_, err = Choose(nil, inventory.DiskHints{})
	assert.ErrorContains(t, err, "found no disk")
}

func TestLease(t *testing.T) {
	const out = `Iface	Destination	Gateway 	Flags	RefCnt	Use	Metric	Mask		MTU	Window	IRTT
eth1	00000000	016433C6	0003	0	0	0	00000000	0	0	0
eth0	00000000	010200C0	0003	0	0	10	00000000	0	0	0
eth0	000200C0	00000000	0001	0	0	0	80FFFFFF	0	0	0
nameserver 127.0.0.53
nameserver 192.0.2.53
`
	ip := netip.MustParseAddr
	assert.Equal(t, &inventory.Subnet{
		CIDR: netip.MustParsePrefix("192.0.2.0/25"), Gateway: ip("192.0.2.1"), DNS: []netip.Addr{ip("192.0.2.53")},
	},
		parseLease(out, ip("192.0.2.9")))
	assert.Nil(t, parseLease(out, ip("192.0.2.200")))
	assert.Nil(t, parseLease(out, netip.Addr{}))
}

func TestDisksThatShareASerialHaveIDsOfTheirOwn(t *testing.T) {
	var ids []string
	for _, d := range parsed(t, strings.ReplaceAll(`disk nvme0n1|size 8|device/serial N|wwid eui.01
disk nvme0n2|size 8|device/serial N|wwid eui.02
disk sda|size 8|vpd R|device/wwid naa.5|disk sdb|size 8|vpd R|device/wwid naa.5|disk sdc|size 8|vpd R
disk sdd|size 8|vpd S|device/wwid naa.6
link sda /dev/disk/by-path/pci-1|link sdb /dev/disk/by-path/pci-2
`, "|", "\n")) {
		ids = append(ids, d.ID())
		assert.Contains(t, d.String(), d.ID())
	}
	assert.Equal(t, []string{"eui.01", "eui.02", "/dev/disk/by-path/pci-1", "/dev/disk/by-path/pci-2", "/dev/sdc", "S"}, ids)
}
