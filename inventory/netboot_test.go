package inventory_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

var installing = `
netboot:
  interface: eth1
  mode: dhcp
  ports: {http: 8080}
  subnets:
    - {cidr: 192.0.2.7/24, gateway: 192.0.2.1, dns: 192.0.2.2}
    - {cidr: 192.0.2.128/25}
  profiles:
    installer: {kernel: boot/vmlinuz, initrd: boot/initrd.img}
    debian: {kernel: linux, answer: preseed.cfg}
workflows:
  base:
    provision:
      - netboot: installer
      - write_image: {source: "https://images.example/os.raw.zst?v=2", sha256: ` + strings.Repeat("AB", 32) + `}
      - boot: disk
    teardown: [{netboot: installer}, {wipe: os}]
defaults:
  disk: {rotational: false}
nodes:
  - {name: n1, address: 192.0.2.200, workflow: base, disk: {serial: 0123, min_size: 1GiB}}
`

func TestInstallKeys(t *testing.T) {
	inv, err := inventory.Parse("/site/dc1.yaml", []byte(installing))
	require.NoError(t, err)
	assert.Equal(t, inventory.NetbootPorts{DHCP: 67, Proxy: 4011, TFTP: 69, HTTP: 8080}, inv.Netboot.Ports)
	assert.Equal(t, netip.MustParsePrefix("192.0.2.0/24"), inv.Netboot.Subnet("192.0.2.9").CIDR)
	assert.Equal(t, netip.MustParsePrefix("192.0.2.128/25"), inv.Netboot.Subnet("192.0.2.200").CIDR)
	assert.Nil(t, inv.Netboot.Subnet("n1.example"))

	n := inv.Node("n1")
	assert.Equal(t, inventory.DiskHints{Serial: "0123", MinSize: 1 << 30, Rotational: new(false)}, n.Disk)
	steps := n.Workflow.Provision
	assert.Equal(t, []string{"/site/boot/initrd.img"}, steps[0].Profile.Initrd)
	assert.Equal(t, strings.Repeat("ab", 32), steps[1].Image.SHA256)
	assert.Equal(t, "write os.raw.zst", steps[1].Title)
	assert.True(t, n.Workflow.Installs())
}

func TestInstallMistakes(t *testing.T) {
	for _, c := range []struct{ old, edit, want string }{
		{"  interface: eth1\n", "", "netboot has no interface"},
		{"gateway: 192.0.2.1", "gateway: 198.51.100.1", "gateway 198.51.100.1 is not in 192.0.2.0/24"},
		{"192.0.2.128/25", "2001:db8::/64", "is not an IPv4 network"},
		{"- netboot: installer", "- netboot: instaler", `did you mean "installer"`},
		{"      - netboot: installer\n", "", "dc1.yaml:15: write_image needs an in-memory system"},
		{"- netboot: installer", "- netboot: debian", "a step follows a distribution's installer"},
		{"      - boot: disk\n", "", "provision ends before the node has booted from its disk"},
		{"{netboot: installer}, ", "", "wipe needs an in-memory system"},
		{"sha256: AB", "sha256: ", "is not a SHA-256 sum"},
		{", sha256: " + strings.Repeat("AB", 32), "", "an image from a URL has no sha256"},
		{"name: n1,", "name: n1, boot: {via: usb},", "pxe, http or media"},
		{"name: n1,", "name: n1, firmware: bios, boot: {secure: true},", "Secure Boot needs UEFI"},
		{"name: n1,", "name: n1, firmware: bios, boot: {via: http},", "via http needs UEFI"},
		{"defaults:", "defaults:\n  firmware: bios\n  boot: {via: media}", "via media needs UEFI"},
		{"https://", "ftp://", "can't be fetched"},
		{"https://", "https://user:hunter2@", "source holds a login"},
	} {
		require.Contains(t, installing, c.old)
		_, err := inventory.Parse("dc1.yaml", []byte(strings.Replace(installing, c.old, c.edit, 1)))
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
