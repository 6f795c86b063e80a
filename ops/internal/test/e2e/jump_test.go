package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/jump/jumptest"
)

func (l *labSite) behindJump() *jumptest.Server {
	s := jumptest.Start(l.t)
	write(l.t, l.inventory, read(l.t, l.inventory)+
		fmt.Sprintf("\njump: {address: \"ops@127.0.0.1:%d\", key: %s, known_hosts: %s}\n",
			s.Hop.Port, s.Hop.Key, s.Hop.KnownHosts))
	return s
}

func TestADeadJumpHostIsOneRefusal(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "w1", "w2"))
	jump := l.behindJump()
	l.run(0, "validate")
	l.run(0, "--plan", "--offline")
	l.run(0, "power", "status", "--all", "--no-jump")
	assert.Zero(t, jump.Connections.Load())

	jump.SetDown(true)
	for _, args := range []string{"apply --yes", "status", "power status --all", "exec --all -- true"} {
		assert.Regexp(t, `^rackhand: .*jump host 127.0.0.1: .*\n$`, l.run(3, strings.Fields(args)...))
	}
}

func TestAStepOutlastsAnOutageOfTheJumpHost(t *testing.T) {
	t.Parallel()
	slow := strings.Replace(counted, "test ! -e broken && echo two >>trace",
		"echo two >>trace; while test ! -e go; do sleep 0.05; done", 1)
	l := newLab(t, slow, nodes("workflow: base, timeouts: {ssh: 3s}", "w1"))
	jump := l.behindJump()
	apply := l.start("apply", "--yes")
	require.Eventually(t, func() bool { return l.trace("w1") == "one\ntwo\n" }, patience, 10*time.Millisecond)
	jump.SetDown(true)
	apply.awaitOutput("waiting for jump host")
	require.NoError(t, os.WriteFile(l.Path("w1", "/root/go"), nil, 0o600))
	jump.SetDown(false)
	apply.exits(0)
	assert.Equal(t, built, l.trace("w1"))
}

func TestAWatchDoesNotTakeALostJumpHostForLostNodes(t *testing.T) {
	l := newLab(t, counted, nodes("workflow: base, timeouts: {ssh: 2s, bmc: 2s}", "w1"))
	l.run(0, "apply", "--yes")
	jump := l.behindJump()
	t.Setenv("HOME", l.path(""))
	t.Setenv("SSH_AUTH_SOCK", "")
	inv, err := inventory.Load(l.inventory)
	require.NoError(t, err)
	engine, err := ops.Open(inv, ops.Options{ReadOnly: true})
	require.NoError(t, err)
	defer engine.Close()
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	var lost time.Time
	shown := false
	engine.Watch(ctx, ops.WatchOptions{Snapshot: func(snap *fleet.Snapshot) {
		switch seen := snap.Node("w1").Seen; {
		case lost.IsZero() && seen.SSH.OK && seen.BMC.OK:
			lost = time.Now()
			jump.SetDown(true)
		case !lost.IsZero() && snap.Link.Problem != nil:
			assert.Equal(t, fleet.Ready, snap.Node("w1").State)
			shown = true
			stop()
		}
	}})
	assert.True(t, shown)
}

func TestNetworkBootIsSentToTheJumpHost(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"))
	l.behindJump()
	for args, want := range map[string]string{
		"apply --yes": "rackhand apply --no-jump", "provision w[1-2] --plan": "rackhand provision 'w[1-2]' --no-jump",
		"discover --all --yes": "rackhand discover --all --no-jump",
	} {
		out := l.run(3, strings.Fields(args)...)
		assert.Equal(t, 1, strings.Count(out, want), out)
	}
	assert.False(t, l.Powered("w1"))
}

func TestAdviceToGoToTheJumpHostKeepsEveryFlag(t *testing.T) {
	l := newInstall(t, blank("w1", "rack: a1"), blank("w2", "rack: a1"))
	l.run(0, "apply", "--yes")
	l.fault("w1", "ssh-dead", true)
	l.fault("w1", "no-boot", true)
	rolling := l.start("provision", "-l", "rack=a1", "--confirm", "w[1-2]")
	rolling.awaitOutput("w1: boot installer")
	rolling.kill()

	l.behindJump()
	out := l.run(3, "provision", "-l", "rack=a1", "--resume", "--max-unavailable", "2", "--max-failures", "1", "--plan")
	assert.Contains(t, out, "rackhand provision -l rack=a1 --resume --max-unavailable 2 --max-failures 1 --no-jump")
}
