//go:build metal

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
