//go:build peers

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

func TestPeerAKilledBootFromVirtualMediaLeavesNothingOnTheJumpHost(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	jump := sshd.New(t, sshd.Config{Options: []string{"DisableForwarding no", "AllowTcpForwarding local"}})
	jump.Start()
	write(t, l.path("jump_hosts"), jump.KnownHostsLine())
	write(t, l.inventory, read(t, l.inventory)+fmt.Sprintf(
		"\njump: {address: \"%s@%s\", key: %s, known_hosts: jump_hosts, relay: /nowhere/rackhand}\n",
		sshd.User, jump.Endpoint(), jump.KeyFile()))
	assert.Regexp(t, "rackhand is not installed on jump host .* virtual media goes through it",
		l.run(3, "apply", "--yes"))
	assert.Zero(t, l.starts("w1"))
	l.edit("/nowhere/rackhand", binary)

	run, cd := l.startHungBoot("apply", "--yes")
	// owner describes the process that has the CD's port, which another test's may take once it is free.
	owner := func() string {
		out, err := exec.Command("ss", "-Hltnp", "src", strings.Split(cd, "/")[2]).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	relay := owner()
	require.Contains(t, relay, "pid=")
	require.NotContains(t, relay, fmt.Sprintf("pid=%d,", run.cmd.Process.Pid))
	run.kill()
	require.Eventually(t, func() bool { return owner() != relay }, patience, 20*time.Millisecond)

	l.fault("w1", "kernel-panic", false)
	l.run(0, "apply", "--yes")
	l.requireInstalled("w1", 3)
	assert.Empty(t, l.Media("w1"))
}
