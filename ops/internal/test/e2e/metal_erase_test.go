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

// The burn-in's scripts share the boot. Its memory test would take an emulated processor too long.
const eraseInventory = `
netboot:
  interface: eno1
  mode: proxy
  subnets: [{cidr: 192.0.2.0/24}]
  profiles:
    installer:
      kernel: ../bin/installer/vmlinuz
      initrd: ../bin/installer/initrd.img
      cmdline: console=ttyS0,115200 quiet no_timer_check
nodes:
  - name: n1
    address: 192.0.2.11
    bmc: {address: 198.51.100.11, user: admin, password: {env: BMC_PASSWORD}}
    mac: "00:00:5e:00:53:11"
    firmware: bios
    timeouts: {boot: 8m}
    vars: {burn_seconds: 0}
    workflow: erase
workflows:
  erase:
    provision:
      - netboot: installer
      - script: burn-in/cpu.sh
      - script: burn-in/disks.sh
      - run: memtester 16K 1 >/dev/null
      - name: hdparm prints the model's first words, QE and MU, in the order that rackhand reads
        run: hdparm --Istdout /dev/sda | grep '5145 4d55'
      - wipe: {disks: all, method: secure}
      - boot: disk
`

func TestMetalSecureEraseLeavesNoMarkerAndCatchesADiskThatIgnoresIt(t *testing.T) {
	m := newMetal(t)
	write(t, m.inventory, eraseInventory)
	require.NoError(t, os.Symlink(m.repository+"/examples/burn-in", m.path("burn-in")))
	m.StartDHCP()
	const size = 24 << 20
	machine := m.Add(metal.Config{Number: 11, Disks: []metal.Disk{
		{Device: "nvme", Serial: "NVME", Size: size, Sector: 4096},
		{Device: "ide-hd", Serial: "AHCI", Size: size + 512},
		{Device: "nvme", Serial: "LIAR", Size: size, IgnoresErase: true},
	}})
	for i, disk := range machine.Disks {
		// There is a marker in every sector.
		write(t, machine.DiskPath(i), strings.Repeat(marker, int(disk.Size)/len(marker)+1)[:disk.Size])
	}

	out := m.run(1, "provision", "n1", "--confirm", "n1")
	t.Log(out)
	assert.Contains(t, out, "disk LIAR: the drive reported success, but 64 of 64 patterns")
	assert.Equal(t, map[string]string{"NVME": "nvme-format", "AHCI": "overwrite", "LIAR": "failed"}, outcomes(&m.site))
	requireErased(t, machine.DiskPath(0))
	requireErased(t, machine.DiskPath(1))
	assert.NotZero(t, markers(t, machine.DiskPath(2)))
	assert.Equal(t, 3, strings.Count(m.run(0, "logs", "n1"), "read all of /dev/"))
}
