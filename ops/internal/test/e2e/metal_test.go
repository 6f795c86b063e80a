//go:build metal

package e2e

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

const metalInventory = `
netboot:
  interface: eno1
  mode: proxy
  subnets: [{cidr: 192.0.2.0/24}]
  profiles:
    installer: {kernel: ../bin/installer/vmlinuz, initrd: ../bin/installer/initrd.img, cmdline: "console=ttyS0,115200 quiet no_timer_check"}
defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  timeouts: {boot: 4m}
  workflow: tiny
nodes:
  - {name: old, address: 192.0.2.11, bmc: 198.51.100.11, mac: "00:00:5e:00:53:11", firmware: bios, disk: {serial: SYSTEM11}}
  - {name: new, address: 192.0.2.12, bmc: 198.51.100.12, mac: "00:00:5e:00:53:12", disk: {min_size: 200MiB}}
workflows:
  tiny:
    provision:
      - netboot: installer
      - write_image: tiny.img.zst
      - boot: disk
    health:
      - run: test -s /root/boots
    teardown:
      - netboot: installer
      - wipe: os
`

func TestMetalFromBlankDisksToSSHAndBack(t *testing.T) {
	const systemSize, dataSize = 256 << 20, 16 << 20
	m := newMetal(t)
	write(t, m.inventory, metalInventory)
	require.NoError(t, os.Symlink(metal.TinyImage(t, m.repository, 512), m.path("tiny.img.zst")))
	leases := m.StartDHCP()
	machines := map[string]*metal.Machine{
		"old": m.Add(metal.Config{Number: 11, NetworkFirst: true, Disks: []metal.Disk{
			{Device: "virtio-blk-pci", Serial: "SYSTEM11", Size: systemSize}, {Device: "nvme", Serial: "DATA11", Size: dataSize},
			{Device: "virtio-blk-pci", Serial: "XFS11", Size: 300 << 20},
		}}),
		"new": m.Add(metal.Config{Number: 12, UEFI: true, Disks: []metal.Disk{
			{Device: "nvme", Serial: "SYSTEM12", Size: systemSize}, {Device: "ide-hd", Serial: "DATA12", Size: dataSize},
		}}),
	}
	data := make([]byte, dataSize)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	for _, machine := range machines {
		write(t, machine.DiskPath(1), string(data))
	}

	m.succeeds("apply", "--yes")
	m.awaitState("ready", "old", "new")
	m.requireNothingToDo()
	assert.Equal(t, "old\nbios", m.ssh("192.0.2.11", "hostname; test -d /sys/firmware/efi || echo bios"))
	assert.Equal(t, "new\nuefi", m.ssh("192.0.2.12", "hostname; test -d /sys/firmware/efi && echo uefi"))
	assert.Contains(t, machines["new"].Console(), "NBP file downloaded successfully", "the firmware's own PXE and TFTP")
	for name, machine := range machines {
		assert.Regexp(t,
			`DHCPACK\(site\) 192.0.2.2\d\d 00:00:5e:00:53:1`+map[string]string{"old": "1", "new": "2"}[name], leases())
		out, err := exec.Command("sfdisk", "--verify", machine.DiskPath(0)).CombinedOutput()
		require.NoError(t, err, string(out))
		assert.Contains(t, string(out), "No errors detected", name)
		assert.NotRegexp(t, "backup|mismatch|corrupt", string(out), name)
	}
	for name := range machines {
		assert.Regexp(t, "serial: .*installer: disks:", m.run(0, "logs", name), "the serial console is recorded")
	}
	// It asked the network again, while the other machine's grant may still have been open.
	console := machines["old"].Console()
	assert.Equal(t, 2, strings.Count(console, "iPXE initialising devices"))
	assert.Equal(t, 1, strings.Count(console, "installer: disks:"))
	assert.Len(t, strings.Fields(m.ssh("192.0.2.11", "cat boots")), 1)

	breakAndRescue(m, machines["old"])

	m.succeeds("teardown", "old", "new", "--confirm", "old,new")
	for name, machine := range machines {
		assert.False(t, machine.BMC.Power(), name)
		disk := []byte(read(t, machine.DiskPath(0)))
		const table = 34 * 512
		assert.Equal(t, table, bytes.Count(disk[:table], []byte{0}), "%s: the start", name)
		assert.Equal(t, table, bytes.Count(disk[len(disk)-table:], []byte{0}), "%s: the end", name)
		assert.Equal(t, sha256.Sum256(data), sha256.Sum256([]byte(read(t, machine.DiskPath(1)))), "%s: the second disk", name)
	}
}
