//go:build metal

package e2e

import (
	"crypto/sha256"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

// trunkInventory has no subnets, so the netmask and DNS come from the site's DHCP server. Tests add their steps to it.
const trunkInventory = `
netboot:
  interface: eno1
  profiles:
    installer: {kernel: ../bin/installer/vmlinuz, initrd: ../bin/installer/initrd.img, cmdline: "console=ttyS0,115200 quiet no_timer_check"}
nodes:
  - name: n1
    address: 192.0.2.11
    bmc: {address: 198.51.100.11, user: admin, password: {env: BMC_PASSWORD}}
    mac: ["00:00:5e:00:53:11", "00:00:5e:00:54:11"]
    boot: {vlan: 120, bond: 802.3ad}
    disk: {serial: NEW}
    timeouts: {boot: 10m}
    workflow: install
workflows:
  install:
    provision:
      - netboot: installer`

func TestDebianInMemoryOnATaggedBondWithA4KnDiskBesideAnOldSystem(t *testing.T) {
	m := newMetal(t)
	write(t, m.inventory, trunkInventory+`
      - name: resolve a name
        run: nslookup -type=a mirror.example | grep 192.0.2.80
      - name: leave boot entries for the old system
        run: efibootmgr -q -c -d /dev/vda -p 2 -L rackhand -l '\EFI\BOOT\BOOTX64.EFI' && efibootmgr -q -c -d /dev/vda -p 2 -L 'rackhand rescue' -l '\EFI\BOOT\BOOTX64.EFI'
      - write_image: tiny.img.zst
      - boot: disk
`)
	require.NoError(t, os.Symlink(metal.TinyImage(t, m.repository, 4096), m.path("tiny.img.zst")))
	m.StartDHCP()
	machine := m.Add(metal.Config{Number: 11, UEFI: true, Trunk: true, Disks: []metal.Disk{
		{Device: "virtio-blk-pci", Serial: "OLD"}, {Device: "nvme", Serial: "NEW", Size: 512 << 20, Sector: 4096},
	}})
	old, err := exec.Command("zstd", "-dc", metal.TinyImage(t, m.repository, 512)).Output()
	require.NoError(t, err)
	write(t, machine.DiskPath(0), string(old))

	m.succeeds("apply", "--yes")
	m.awaitState("ready", "n1")
	ask := func(script string) string { return m.ssh("192.0.2.11", script) }
	assert.Equal(t, "/dev/nvme0n1p3", ask("findmnt -no SOURCE /mnt"), "the new system runs")
	assert.Equal(t, sha256.Sum256(old), sha256.Sum256([]byte(read(t, machine.DiskPath(0)))), "the old one never did")
	assert.Equal(t, "4096", ask("blockdev --getss /dev/nvme0n1"))
	assert.Contains(t, ask("sfdisk --verify /dev/nvme0n1"), "No errors detected")
	assert.Equal(t, "nameserver 192.0.2.2\nnameserver 192.0.2.3", ask("cat /etc/resolv.conf"))
	assert.Contains(t, ask("cat /proc/net/bonding/bond0"), "Number of ports: 2")

	entries := ask("efibootmgr --verbose")
	assert.Equal(t, 1, strings.Count(entries, "* rackhand\t"), "the stale entry is gone:\n%s", entries)
	assert.Contains(t, entries, "* rackhand rescue\t", "someone else's stays")
	ours := ask(`efibootmgr --verbose | sed -n 's/^Boot\(....\)\* rackhand\t.*/\1/p'`)
	assert.Contains(t, entries, "BootCurrent: "+ours)
	assert.Contains(t, entries, "BootOrder: "+ours)

	assert.Contains(t, machine.COM2(), "installer: disks:")
	assert.Equal(t, 1, strings.Count(machine.Console(), "installer: disks:"), "the kernel's own port gets no copy")

	// The tiny system has the in-memory system's drivers and firmware.
	for device, id := range map[string]string{
		"Broadcom BCM57608": "v000014E4d00001760", "Intel E830": "v00008086d000012D1",
		"Intel E825": "v00008086d0000579D", "Broadcom SAS5116": "v00001000d000000B3",
	} {
		assert.Equal(t, "1", ask("grep -c pci:"+id+" /lib/modules/*/modules.alias; true"), device)
	}
	ask("cd /lib/firmware && ls intel/ice/ddp/ice.pkg bnx2x/* qed/* " +
		"/kernel/x86/microcode/GenuineIntel.bin /kernel/x86/microcode/AuthenticAMD.bin")
}
