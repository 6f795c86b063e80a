//go:build metal

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

// askSecureBoot prints the firmware's variable SecureBoot, which is 1 or 0.
const askSecureBoot = `tail -c 1 /sys/firmware/efi/efivars/SecureBoot-* 2>/dev/null | od -An -tu1 | grep -o 1 || echo 0`

const secureInventory = `
netboot:
  interface: eno1
  mode: %s
  subnets: [{cidr: 192.0.2.0/24}]
  profiles:
    installer:
      kernel: ../bin/installer/vmlinuz
      initrd: ../bin/installer/initrd.img
      cmdline: console=ttyS0,115200 quiet no_timer_check note="a; $b"
nodes:
  - name: n1
    address: 192.0.2.11
    bmc: {address: 198.51.100.11, user: admin, password: {env: BMC_PASSWORD}}
    mac: "00:00:5e:00:53:11"
    boot: {via: %s, secure: %t}
    timeouts: {boot: 10m}
`

// startSiteDHCP sets the site's server up as the manual says.
func startSiteDHCP(m *metalSite, mode, via string) {
	switch mode {
	case "proxy":
		var options []string
		if via == "pxe" { // GRUB goes to the next-server of its lease, and heeds no proxy
			options = []string{"--dhcp-boot=,," + metal.Host}
		}
		m.StartDHCP(options...)
	case "external":
		lines, _, _ := strings.Cut(m.run(0, "netboot-config"), "# ISC")
		write(m.t, m.path("dnsmasq.conf"), lines)
		m.StartDHCP("--conf-file=" + m.path("dnsmasq.conf"))
	}
}

func TestSignedBootReachesTheInMemorySystem(t *testing.T) {
	for _, c := range []struct {
		mode, via string
		secure    bool
	}{
		{"dhcp", "pxe", true}, {"proxy", "pxe", true}, {"external", "pxe", true},
		{"dhcp", "http", false}, {"proxy", "http", true},
	} {
		t.Run(c.mode+"-"+c.via, func(t *testing.T) {
			m := newMetal(t)
			write(t, m.inventory, fmt.Sprintf(secureInventory, c.mode, c.via, c.secure))
			startSiteDHCP(m, c.mode, c.via)
			m.Add(metal.Config{
				Number: 11, UEFI: true, SecureBoot: c.secure, HTTPBoot: c.via == "http", MemoryMiB: 768,
			})

			m.succeeds("rescue", "n1", "--yes")
			out := m.run(0, "exec", "n1", "--yes", "--",
				`echo "secure $(`+askSecureBoot+`)"; cat /proc/cmdline /etc/resolv.conf; ls /sys/block | sed s/^/disk=/`)
			assert.Contains(t, out, map[bool]string{true: "secure 1", false: "secure 0"}[c.secure])
			assert.Contains(t, out, `"note=a; $b"`)
			assert.NotContains(t, out, "disk=", "the CD in memory doesn't pass for a disk")
			if c.mode != "dhcp" {
				assert.Contains(t, out, "nameserver 192.0.2.3", "the rest of the site's lease")
			}
		})
	}
}

// This is the control for the others: the same firmware does refuse what isn't signed.
func TestSignedBootIsNeededWithSecureBootOn(t *testing.T) {
	m := newMetal(t)
	write(t, m.inventory, fmt.Sprintf(secureInventory, "dhcp", "pxe", false))
	m.edit("boot: 10m", "boot: 50s")
	machine := m.Add(metal.Config{Number: 11, UEFI: true, SecureBoot: true})

	assert.Regexp(t, `fetched iPXE, which then asked for nothing.*boot: \{secure: true\}`,
		strings.Join(strings.Fields(m.run(1, "rescue", "n1", "--yes")), " "))
	assert.Regexp(t, `(?s)NBP file downloaded successfully.*Access Denied`, machine.Console())
	assert.NotContains(t, machine.Console(), "iPXE initialising")
}

func TestDebianBootsWithSecureBootOn(t *testing.T) {
	m := newMetal(t)
	image := filepath.Join(m.repository, "bin/image/debian.img.zst")
	require.FileExists(t, image, "build it with: make image")
	write(t, m.inventory, fmt.Sprintf(secureInventory, "external", "http", true)+`    workflow: install
workflows:
  install:
    provision:
      - netboot: installer
      - write_image: `+image+`
      - boot: disk
`)
	startSiteDHCP(m, "external", "http")
	machine := m.Add(metal.Config{
		Number: 11, UEFI: true, SecureBoot: true, HTTPBoot: true, MemoryMiB: 1024,
		Disks: []metal.Disk{{Device: "nvme", Serial: "SYSTEM", Size: 4 << 30}},
	})

	m.succeeds("apply", "--yes")
	assert.Equal(t, "n1\n1", m.ssh("192.0.2.11", "hostname; "+askSecureBoot))
	assert.Contains(t, m.ssh("192.0.2.11", "cat /sys/kernel/security/lockdown"), "[integrity]")
	assert.Regexp(t, `starting Boot\w+ "rackhand"`, machine.Console())
}
