//go:build peers

package ssh

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

func TestPeerStopsChildrenThatLeaveTheGroup(t *testing.T) {
	h := peerHost(t, startPeer(t, sshd.Config{}), withKeyFile)
	for _, script := range []string{
		"timeout 300 " + child + "; true",
		"env -i timeout 300 " + child + "; true",
		`bash -c 'set -m; "$@" & wait' bash ` + child,
		"setsid -f " + child + "; sleep 300",
		"trap '' TERM; setsid " + child + " & wait",
	} {
		requireStopsAll(t, h, script)
	}
}

func TestPeerLetsAStoppedCommandCleanUp(t *testing.T) {
	tg := peerTarget(t, startPeer(t, sshd.Config{}), withKeyFile)
	h, _ := connect(t, tg.node(t))
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		require.ErrorIs(t, h.RunOnce(ctx, "sanitize", Command{
			Script: "trap 'sleep 0.1; echo cleaning; echo clean >>log; exit 0' TERM; echo up; sleep 300 & wait",
			Output: func(string, bool) { cancel() },
		}), context.Canceled)
	}
	assert.Equal(t, "clean\nclean\n", tg.read("log"), "its status of 0 must not be stored")
}

func TestPeerWaitsForWhatItMayNotKill(t *testing.T) {
	tg := peerTarget(t, startPeer(t, sshd.Config{Sudo: sshd.SudoWithoutPassword}), withKeyFile)
	h, _ := connect(t, tg.node(t))
	ctx := newExpiring()
	err := h.RunOnce(ctx, "root", Command{
		Script: `sudo setsid -w sh -c 'trap "" TERM HUP PIPE; ` + gated("root") + `; touch root.done'`,
		Output: func(line string, _ bool) {
			if line == "before" {
				ctx.expire()
			}
		},
	})
	require.ErrorContains(t, err, "would not end")
	assert.Equal(t, fault.Permanent, fault.KindOf(err))
	// The only output is the line that says that it is waiting.
	require.NoError(t, h.RunOnce(t.Context(), "next", Command{
		Script: "test -e root.done",
		Output: func(string, bool) { tg.open(t, "root") },
	}))
}

func TestPeerDaemonsOutliveTheirStep(t *testing.T) {
	tg := peerTarget(t, startPeer(t, sshd.Config{}), withKeyFile)
	h, _ := connect(t, tg.node(t))
	const daemon = `sh -c 'until [ -e d.go ]; do sleep 0.05; done; head -c 20000000 /dev/zero && echo lived >>d'`
	script := daemon + " &\nnohup " + daemon + " &\nsetsid -f " + daemon
	require.NoError(t, h.RunOnce(t.Context(), "d", Command{Script: script}))
	requireStopsAll(t, h, child)
	h.Drop()
	tg.open(t, "d")
	tg.await(t, "d", "lived\nlived\nlived\n")
	assert.LessOrEqual(t, len(tg.read(".rackhand/run/cp1/d.out")), 16<<20)
}

func TestPeerFullDisk(t *testing.T) {
	s := startPeer(t, sshd.Config{Sudo: sshd.SudoWithoutPassword})
	h := peerHost(t, s, withKeyFile)
	run := func(script string) {
		t.Helper()
		require.NoError(t, h.Run(t.Context(), Command{Script: script}))
	}
	// The mount is in the peer's own namespace.
	run("mkdir .rackhand && sudo mount -n -t tmpfs -o size=256k,mode=777 small .rackhand")
	const fill = "cat /dev/zero >.rackhand/filler"

	for range 2 {
		err := h.RunOnce(t.Context(), "fills", Command{Script: "echo run >>runs; " + fill})
		exit := exitOf(t, err)
		assert.Equal(t, 1, exit.Status)
		assert.Contains(t, exit.Last, "No space left on device")
	}
	err := h.RunOnce(t.Context(), "next", Command{Script: "echo next >>runs"})
	require.ErrorContains(t, err, "can't write to ~/.rackhand/run/cp1 on the node: No space left on device")
	assert.Equal(t, fault.Permanent, fault.KindOf(err))

	run("rm .rackhand/filler")
	require.NoError(t, h.RunOnce(t.Context(), "next", Command{Script: "echo next >>runs; " + fill + " || true"}))
	runs, err := h.Output(t.Context(), "cat runs", nil)
	require.NoError(t, err)
	assert.Equal(t, "run\nnext\n", runs)
}

// startAsBefore starts a command with the first release's supervisor.
func startAsBefore(t *testing.T, h *Host, id, command string) {
	text, err := os.ReadFile("testdata/first-supervisor.sh")
	require.NoError(t, err)
	require.NoError(t, h.Run(t.Context(), Command{
		Script: `mkdir -p "$rh_folder"; rh_home=$HOME setsid sh -c "$SUPERVISOR" >/dev/null 2>&1 &`,
		Env: map[string]string{
			"rh_folder": ".rackhand/run/cp1", "rh_id": id, "rh_command": command,
			// Process 1 stands in for the launcher, which must be alive.
			"SUPERVISOR": strings.Replace(string(text), "unset rh_script", "rh_identify 1; rh_launcher=$rh_token", 1),
		},
	}))
}

func TestPeerPicksUpJobsOfTheFirstRelease(t *testing.T) {
	tg := peerTarget(t, startPeer(t, sshd.Config{}), withKeyFile)
	h, _ := connect(t, tg.node(t))
	startAsBefore(t, h, "old", gated("old")+"; exit 5")
	tg.await(t, "old.runs", "run\n")
	for range 2 {
		var lines []string
		err := h.RunOnce(t.Context(), "old", Command{Script: gated("old"), Output: func(line string, _ bool) {
			lines = append(lines, line)
			tg.open(t, "old")
		}})
		assert.Equal(t, ExitError{5, "after"}, exitOf(t, err))
		assert.Equal(t, []string{"before", "after"}, lines)
	}
	assert.Equal(t, "run\n", tg.read("old.runs"))

	startAsBefore(t, h, "all", "timeout 300 "+child+"; true")
	tg.await(t, ".rackhand/run/cp1/all.out", "up\n")
	requireStopsAll(t, h, child)
}
