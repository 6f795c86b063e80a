//go:build metal

package e2e

import (
	"os/exec"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

const rescuePrompt = "rescue> "

// breakAndRescue takes the node "old" of metalInventory from ready to ready. Its third disk must be blank.
func breakAndRescue(m *metalSite, machine *metal.Machine) {
	t, began := m.t, time.Now()
	ask := func(script string) string { return m.ssh("192.0.2.11", script) }
	out, err := exec.Command("mkfs.xfs", "-q", machine.DiskPath(2)).CombinedOutput()
	require.NoError(t, err, "apt-get install xfsprogs: %s", out)
	knownHosts, instance := read(t, m.path(".ssh/known_hosts")), ask("cat boots")

	ask("echo kept >precious && sed -i s/vmlinuz/vmlinuz-gone/ /mnt/boot/grub/grub.cfg")
	m.edit("{boot: 4m}", "{boot: 5s}")
	assert.Contains(t, m.run(1, "reboot", "old", "--yes"), "timeouts.boot")
	require.Eventually(t, func() bool {
		return strings.Contains(machine.Console(), "vmlinuz-gone' not found")
	}, patience, 100*time.Millisecond)
	assert.NotEqual(t, "ready", m.status().node("old").State)

	m.edit("{boot: 5s}", "{boot: 4m, power: 5s}") // GRUB ignores the power button
	m.succeeds("rescue", "old", "--yes")
	m.edit(", power: 5s", "")
	m.requireNothingToDo()
	repairAtTerminal(m)
	m.succeeds("rescue", "old", "--end", "--yes")

	assert.False(t, m.awaitState("ready", "old").node("old").Outdated)
	m.requireNothingToDo()
	assert.Equal(t, knownHosts, read(t, m.path(".ssh/known_hosts")))
	assert.Equal(t, instance+"\n"+instance, ask("cat boots"), "the same install has booted once more")
	assert.Equal(t, "kept", ask("cat precious"))
	assert.Equal(t, "saved", ask("mkdir /data && mount /dev/disk/by-id/virtio-XFS11 /data && cat /data/note"))
	mounts := ask(`dmesg | grep -e EXT4-fs -e XFS -e FAT-fs`)
	assert.Regexp(t, `EXT4-fs.* mounted filesystem`, mounts)
	assert.Contains(t, mounts, "Ending clean mount")
	assert.NotRegexp(t, "recovery|not properly unmounted", mounts)
	t.Logf("breaking and rescuing took %s", time.Since(began).Round(time.Second))
}

// repairAtTerminal leaves all mounted, as an operator in a hurry would: a chroot's mounts keep the root busy.
func repairAtTerminal(m *metalSite) {
	cmd := m.command("ssh", "old")
	cmd.Env = append(cmd.Env, "TERM=xterm")
	shell := atTerminal(m.t, cmd)
	m.t.Cleanup(func() { _ = cmd.Process.Kill() })
	shell.awaits("# ", 1)
	shell.types(`PS1='rescue''> '` + "\r")
	prompts := 1
	succeeds := func(line string) {
		m.t.Helper()
		shell.awaits(rescuePrompt, prompts)
		shell.types(line + `; echo "status $?"` + "\r")
		prompts++
		shell.awaits(rescuePrompt, prompts)
		require.Equal(m.t, prompts-1, strings.Count(shell.text.String(), "status 0"), shell.text.String())
	}
	succeeds(`root=$(blkid -L root) seed=$(blkid -L CIDATA) data=/dev/disk/by-id/virtio-XFS11`)
	succeeds(`test -t 0 && ! grep ^/dev/ /proc/mounts`)
	succeeds(`{ e2fsck -fp $root || test $? = 1; } && fsck.fat -n $seed && xfs_repair -n $data`)
	succeeds(`mount $root /mnt && cd /mnt && mkdir dev proc usr seed 'my data'`)
	succeeds(`mount $seed seed && touch seed/seen && mount $data 'my data' && echo saved >'my data/note'`)
	// The tiny system has no programs on its disk, so it borrows these.
	succeeds(`mount --bind /dev dev && mount -t proc proc proc && mount --bind /usr usr && ln -s usr/lib usr/lib64 .`)
	shell.types("chroot /mnt vi /boot/grub/grub.cfg\r")
	shell.awaits("vmlinuz-gone", 1)
	shell.types(":1s/-gone//\r:wq\r")
	shell.awaits(rescuePrompt, prompts+1)
	shell.types("exit\r")
	output, ok := shell.ends()
	require.True(m.t, ok, output)
}
