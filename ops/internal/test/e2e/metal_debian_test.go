//go:build metal

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

func TestDebianBecomesAnEtcdCluster(t *testing.T) {
	m := newMetal(t)
	require.FileExists(t, m.path("../bin/image/debian.img.zst"), "build it with: make image")
	require.NoError(t, os.Mkdir(m.path("boot"), 0o700))
	for _, file := range []string{"installer/vmlinuz", "installer/initrd.img", "image/debian.img.zst"} {
		require.NoError(t, os.Symlink(filepath.Join(m.repository, "bin", file), m.path("boot/"+filepath.Base(file))))
	}
	write(t, m.inventory, read(t, filepath.Join(m.repository, "examples/install.yaml")))
	for i, device := range []string{"nvme", "virtio-blk-pci", "ide-hd"} {
		disk := metal.Disk{Device: device, Serial: fmt.Sprint("SYSTEM", i), Size: 4 << 30}
		m.Add(metal.Config{Number: 11 + i, UEFI: i < 2, MemoryMiB: 1024, Disks: []metal.Disk{disk}})
	}

	m.succeeds("apply", "--yes")
	m.awaitState("ready", "cp1", "cp2", "cp3")
	m.awaitVoters(3, 3)
	m.requireNothingToDo()
	members := m.ssh("192.0.2.12", "etcdctl --command-timeout 1m --endpoints 192.0.2.12:2379 member list")
	assert.Len(t, strings.Split(members, "\n"), 3)
	for i := 1; i <= 3; i++ {
		assert.Regexp(t, fmt.Sprintf(`(?m)started, cp%d, .*, false$`, i), members)
		grown := `test "$(df -m --output=size / | tail -n 1)" -gt 3500 && echo grown`
		assert.Equal(t, fmt.Sprintf("cp%d\nenabled\ngrown", i),
			m.ssh(fmt.Sprint("192.0.2.1", i), "hostname; systemctl is-enabled etcd; "+grown))
	}
}

func TestDebianOnATaggedBondWithA4KnDisk(t *testing.T) {
	m := newMetal(t)
	image := filepath.Join(m.repository, "bin/image/debian-4kn.img.zst")
	require.FileExists(t, image, "make test-debian builds it")
	write(t, m.inventory, trunkInventory+`
      - write_image: `+image+`
      - boot: disk
      - run: cloud-init status --wait
`)
	m.StartDHCP()
	machine := m.Add(metal.Config{Number: 11, UEFI: true, Trunk: true, MemoryMiB: 1024, Disks: []metal.Disk{
		{Device: "nvme", Serial: "NEW", Size: 4 << 30, Sector: 4096},
	}})
	m.succeeds("apply", "--yes")
	// The second boot finds the cards by MAC with no help from the first.
	m.succeeds("reboot", "n1", "--yes")

	ask := func(script string) string { return m.ssh("192.0.2.11", script) }
	assert.Regexp(t, `^6\.12\.`, ask("uname -r"))
	assert.Contains(t, ask("ip -brief address show bond0.120"), "192.0.2.11/24")
	assert.Contains(t, ask("cat /proc/net/bonding/bond0"), "Number of ports: 2")
	assert.Contains(t, ask("getent ahostsv4 mirror.example"), "192.0.2.80")
	assert.Equal(t, "grown", ask(`test "$(df -m --output=size / | tail -n 1)" -gt 3500 && echo grown`))
	initrd := ask("lsinitramfs /initrd.img")
	for _, file := range []string{"GenuineIntel.bin", "AuthenticAMD.bin", "ice.pkg", "mpi3mr.ko"} {
		assert.True(t, strings.Contains(initrd, file), "the initrd lacks %s", file)
	}
	ask("echo '<3>an error for COM2' >/dev/kmsg")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, machine.COM2(), "an error for COM2")
		assert.Contains(c, machine.COM2(), "n1 login:")
	}, 2*time.Minute, 100*time.Millisecond)
}
