//go:build metal

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

const mediaInventory = `
netboot:
  subnets: [{cidr: 192.0.2.0/24}]
  profiles:
    installer: {kernel: ../bin/installer/vmlinuz, initrd: ../bin/installer/initrd.img, cmdline: "console=ttyS0,115200 quiet no_timer_check"}
nodes:
  - name: n1
    address: 192.0.2.11
    bmc: {address: "redfish+http://198.51.100.11", user: admin, password: {env: BMC_PASSWORD}}
    mac: "00:00:5e:00:53:11"
    boot: {via: media, secure: true}
    timeouts: {boot: 6m}
    workflow: tiny
workflows:
  tiny:
    provision:
      - netboot: installer
      - {name: see that Secure Boot is on, run: "` + secureBootIsOn + `"}
      - write_image: tiny.img.zst
      - boot: disk
`

const secureBootIsOn = "dmesg | grep -i 'secure boot enabled'"

// No DHCP server runs, and the rack's network has no way to the laptop's.
func TestMetalFromALaptopByVirtualMediaWithSecureBoot(t *testing.T) {
	m := newMetal(t)
	write(t, m.inventory, mediaInventory)
	require.NoError(t, os.Symlink(metal.TinyImage(t, m.repository, 512), m.path("tiny.img.zst")))
	machine := m.Add(metal.Config{Number: 11, UEFI: true, SecureBoot: true, Redfish: true, Disks: []metal.Disk{
		{Device: "nvme", Serial: "SYSTEM", Size: 256 << 20},
	}})
	m.behindOpenSSH(newLaptop(t), "")
	listening := func() string {
		out, err := m.Command("ss", "--listening", "--tcp", "--numeric", "--no-header").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	before := listening()
	assert.Contains(t, m.run(3, "--plan", "--no-jump"), "network is unreachable", "the laptop has no way of its own")

	m.succeeds("apply", "--yes")
	m.awaitState("ready", "n1")
	assert.Equal(t, "n1", m.ssh("192.0.2.11", "hostname"))
	m.ssh("192.0.2.11", secureBootIsOn)
	assert.Equal(t, 1, strings.Count(machine.Console(), "installer: disks:"))
	assert.Empty(t, machine.CD())
	assert.Equal(t, before, listening(), "nothing more listens on the jump host")
}
