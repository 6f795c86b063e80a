//go:build metal

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

const qcow2Inventory = `
netboot:
  interface: eno1
  mode: dhcp
  subnets: [{cidr: 192.0.2.0/24}]
  profiles:
    installer:
      kernel: ../bin/installer/vmlinuz
      initrd: ../bin/installer/initrd.img
      cmdline: console=ttyS0,115200 quiet no_timer_check
workflows:
  install:
    provision:
      - netboot: installer
      - write_image: debian.qcow2
      - boot: disk
      - run: cloud-init status --wait
nodes:
  - name: n1
    address: 192.0.2.11
    bmc: {address: 198.51.100.11, user: admin, password: {env: BMC_PASSWORD}}
    mac: "00:00:5e:00:53:11"
    timeouts: {ssh: 1m, power: 5m}
    workflow: install
`

// makeQcow2 has qemu-img convert the Debian image, with compressed clusters as distributions publish theirs.
func (m *metalSite) makeQcow2(compression string) {
	image, raw := filepath.Join(m.repository, "bin/image/debian.img.zst"), m.path("debian.img")
	qcow2 := m.path("debian.qcow2")
	require.FileExists(m.t, image, "build it with: make image")
	for _, words := range [][]string{
		{"zstd", "-q", "-d", image, "-o", raw},
		{"qemu-img", "convert", "-c", "-O", "qcow2", "-o", "compression_type=" + compression, raw, qcow2},
	} {
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		require.NoError(m.t, err, string(out))
	}
}

const rootHasGrown = `test "$(df -m --output=size / | tail -n 1)" -gt 2500 && echo grown`

func TestDebianFromQcow2(t *testing.T) {
	m := newMetal(t)
	m.makeQcow2("zlib")
	write(t, m.inventory, qcow2Inventory+"    firmware: bios\n")
	m.Add(metal.Config{Number: 11, MemoryMiB: 1024, Disks: []metal.Disk{{Device: "nvme", Serial: "A", Size: 3 << 30}}})
	m.succeeds("apply", "--yes")
	assert.Equal(t, "n1\ngrown", m.ssh("192.0.2.11", "hostname; "+rootHasGrown))
}

func TestDebianBootsFromEitherHalfOfAMirror(t *testing.T) {
	m := newMetal(t)
	m.makeQcow2("zstd")
	write(t, m.inventory, qcow2Inventory+"    boot: {secure: true}\n    disk: {mirror: [{serial: A}, {serial: B}]}\n")
	machine := m.Add(metal.Config{Number: 11, UEFI: true, SecureBoot: true, MemoryMiB: 1024, Disks: []metal.Disk{
		{Device: "virtio-blk-pci", Serial: "A", Size: 3 << 30},
		{Device: "nvme", Serial: "B", Size: 3<<30 + 100<<20},
		{Device: "virtio-blk-pci", Serial: "C", Size: 3 << 30},
	}})
	ask := func(script string) string { return m.ssh("192.0.2.11", script) }
	m.succeeds("apply", "--yes")
	assert.Equal(t, "grown", ask(rootHasGrown))
	assert.Contains(t, ask("mdadm --wait /dev/md/root; cat /proc/mdstat"), "[2/2] [UU]")
	assert.Equal(t, "2", ask("efibootmgr | grep -c rackhand"))
	ask("echo 'on both' >/root/kept; sync")
	assert.NotContains(t, m.run(0, "status"), "degraded")

	bootFrom := func(uefi bool, serials ...string) {
		t.Logf("booting from %s, UEFI %t", serials, uefi)
		m.succeeds("power", "off", "n1", "--yes")
		machine.UEFI = uefi
		for i, disk := range machine.Disks {
			machine.Disks[i].Pulled = !slices.Contains(serials, disk.Serial)
		}
		m.succeeds("power", "on", "n1", "--yes")
		require.Eventually(t, func() bool {
			return m.command("exec", "n1", "--", "grep -q 'on both' /root/kept").Run() == nil
		}, 10*time.Minute, 5*time.Second)
		assert.Contains(t, m.run(2, "status", "--check"), "is degraded: it has 1 of 2 disks")
		secure := ask("dmesg | grep -c 'Secure boot enabled' || true")
		assert.Equal(t, uefi, secure != "0")
	}
	bootFrom(true, "A")
	bootFrom(false, "B")
	bootFrom(false, "A")

	// C takes the place of A, and is smaller than the disk that it is copied from.
	bootFrom(true, "B", "C")
	assert.Contains(t, ask("rackhand-mirror-add /dev/nvme0n1 2>&1 || true"), "is not blank")
	t.Log(ask("rackhand-mirror-add /dev/disk/by-id/virtio-C"))
	ask(`timeout 600 sh -c "until grep -qF '[UU]' /proc/mdstat; do sleep 1; done"; sync`)
	assert.NotContains(t, m.run(0, "status"), "degraded")
	bootFrom(false, "C")
}
