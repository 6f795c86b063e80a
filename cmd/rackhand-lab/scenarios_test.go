package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	testprogram "github.com/rackhand/rackhand/internal/test/program"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/cmd/rackhand-lab/internal/scenario"
)

// withRackhand is program, with this folder's rackhand first on PATH.
func withRackhand(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := program(t, args...)
	cmd.Env[0] = strings.Replace(cmd.Env[0], "PATH=", "PATH="+dir+":", 1)
	cmd.Env = append(cmd.Env, "HOME="+t.TempDir())
	return cmd
}

// standIn returns a folder whose rackhand is this script.
func standIn(t *testing.T, script string) string {
	dir := t.TempDir()
	// No fork may inherit the open file, or the script would be busy when it is run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rackhand"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return dir
}

func TestScenarios(t *testing.T) {
	bin := t.TempDir()
	_, err := testprogram.Build(bin, false)
	require.NoError(t, err)

	// The stories mostly wait, so all run at once, however few cores there are.
	var stories sync.WaitGroup
	defer stories.Wait()
	story := func(name string, test func(*testing.T)) { stories.Go(func() { t.Run(name, test) }) }

	for _, sc := range scenario.All() {
		story(sc.Name, func(t *testing.T) {
			out, err := withRackhand(t, bin, "--scenario", sc.Name).CombinedOutput()
			require.NoError(t, err, string(out))
			assert.Regexp(t, `(?s)^export RACKHAND_INVENTORY='/.*\n\$ rackhand apply.*\nok: .*checks passed\.\n$`, string(out))
		})
	}

	story("a command gets the scene", func(t *testing.T) {
		cmd := withRackhand(t, bin, "--scenario", "dead-bmc", "--", "sh", "-c", "rackhand-lab faults; rackhand apply --yes")
		var narration strings.Builder
		cmd.Stderr = &narration
		out, _ := cmd.Output()
		assert.Equal(t, 3, cmd.ProcessState.ExitCode(), narration.String())
		assert.Regexp(t, `(?s)^FAULT.*bmc-dead +w1 `, string(out))
		assert.Contains(t, narration.String(), "rackhand retry w2")
	})

	story("clients notice a node that stops while it is in the pool", func(t *testing.T) {
		// Its retry stops the member and leaves the pool alone, for longer than the TTL.
		hasty := standIn(t, `if test "$1" = retry; then `+bin+`/rackhand exec boot -- systemctl stop etcd; exec sleep 4; fi
			exec `+bin+`/rackhand "$@"`)
		cmd := withRackhand(t, hasty, "--scenario", "bootstrap")
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, exitScenario, cmd.ProcessState.ExitCode())
		assert.Contains(t, string(out), "expected that no request failed")
	})
}

func TestEveryScenarioFailsWithARackhandThatDoesNothing(t *testing.T) {
	idle := standIn(t, "exit 0")
	for _, sc := range scenario.All() {
		cmd := withRackhand(t, idle, "--scenario", sc.Name)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, exitScenario, cmd.ProcessState.ExitCode(), string(out))
		assert.Contains(t, string(out), sc.Name+" failed: expected ")
		assert.NotContains(t, string(out), "ok: ")
	}
}

func TestAnInterruptedScenarioCleansUp(t *testing.T) {
	for code, interrupt := range map[int]func(*exec.Cmd, *os.File) error{
		130:          func(cmd *exec.Cmd, _ *os.File) error { return cmd.Process.Signal(os.Interrupt) },
		exitScenario: func(_ *exec.Cmd, reader *os.File) error { return reader.Close() },
	} {
		cmd := withRackhand(t, standIn(t, "while echo busy; do sleep 0.05; done"), "--scenario", "dead-bmc")
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		lines := bufio.NewScanner(out)
		require.True(t, lines.Scan())
		inventory := strings.Split(lines.Text(), "'")[1]
		for !strings.Contains(lines.Text(), "busy") {
			require.True(t, lines.Scan())
		}
		require.NoError(t, interrupt(cmd, out.(*os.File)))
		require.Error(t, cmd.Wait())
		assert.Equal(t, code, cmd.ProcessState.ExitCode())
		assert.NoDirExists(t, filepath.Dir(inventory))
	}
}

func TestScenariosAreListed(t *testing.T) {
	listed, err := program(t, "scenarios").Output()
	require.NoError(t, err)
	for _, name := range []string{
		"dead-bmc", "killed-run", "crash-loop", "bootstrap", "removed-member", "lost-quorum", "config-change", "patch",
	} {
		assert.Contains(t, string(listed), "\n"+name+" ")
	}
	out, err := program(t, "--scenario", "gremlins").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), `unknown scenario "gremlins"`)
	assert.Contains(t, string(out), string(listed))
}

func TestAScenarioNeedsRackhand(t *testing.T) {
	cmd := program(t, "--scenario", "dead-bmc")
	cmd.Env[0] = "PATH=" + t.TempDir()
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "neither beside rackhand-lab nor on PATH")
}
