package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "rackhand-lab" {
		main()
		return
	}
	os.Exit(m.Run())
}

// program returns the test binary under the command's name, on a PATH that has it.
func program(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(bin, "rackhand-lab")))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "rackhand-lab"), args...)
	cmd.Env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(),
		"SSH_AUTH_SOCK=" + filepath.Join(bin, "agent"), "GORACE=atexit_sleep_ms=0",
	}
	return cmd
}

func TestRunsACommandAndCleansUp(t *testing.T) {
	cmd := program(t, "--nodes", "1", "--", "sh", "-c",
		`test -s "$RACKHAND_INVENTORY" && echo "$RACKHAND_INVENTORY" "${PATH%%:*}" $SSH_AUTH_SOCK; exit 3`)
	out, _ := cmd.Output()
	assert.Equal(t, 3, cmd.ProcessState.ExitCode())
	words := strings.Fields(string(out))
	require.Len(t, words, 2)
	assert.NoDirExists(t, filepath.Dir(words[0]))
	self, err := os.Executable()
	require.NoError(t, err)
	assert.Equal(t, filepath.Dir(self), words[1])
}

func TestSwitchesReachTheRunningLab(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	out, err := program(t, "--nodes", "1", "--dir", dir, "--", "sh", "-ec", `
		rackhand-lab power w01 on
		rackhand-lab fault cp2 bmc-dead
		rackhand-lab fault w01 bmc-dead on
		rackhand-lab fault cp2 bmc-dead off
		rackhand-lab faults
		! rackhand-lab power w02 on
		! rackhand-lab fault w01 gremlins`).CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Regexp(t, `bmc-dead +w01 `, string(out))
	assert.Contains(t, string(out), `no node "w02"; it has cp1 cp2 cp3 w01`)
	assert.Contains(t, string(out), `unknown fault "gremlins"`)
	assert.FileExists(t, filepath.Join(dir, "inventory.yaml"))
	assert.NoFileExists(t, filepath.Join(dir, socketName))
}

func TestCtrlCIsTheCommandsToHandle(t *testing.T) {
	cmd := program(t, "--nodes", "0", "--", "sh", "-c",
		`trap 'rackhand-lab power cp1 on && exit 7' INT; echo ready; read -r line`)
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer terminal.Close()
	_, err = bufio.NewReader(terminal).ReadString('\n')
	require.NoError(t, err)
	_, err = io.WriteString(terminal, "\x03\n")
	require.NoError(t, err)
	require.Error(t, cmd.Wait())
	assert.Equal(t, 7, cmd.ProcessState.ExitCode())
}

func TestSignals(t *testing.T) {
	for _, c := range []struct {
		args []string
		line string
		code int
	}{
		{nil, "export RACKHAND_INVENTORY='/", 0},
		{[]string{"--", "sh", "-c", "echo ready; exec sleep 60"}, "ready", 128 + int(syscall.SIGTERM)},
	} {
		cmd := program(t, c.args...)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		line, err := bufio.NewReader(out).ReadString('\n')
		require.NoError(t, err)
		assert.Contains(t, line, c.line)
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // the code is checked below
		assert.Equal(t, c.code, cmd.ProcessState.ExitCode())
	}
}

func TestBadUsage(t *testing.T) {
	for args, want := range map[string]string{
		"rackhand":                      "put -- before it",
		"--nodes 2000":                  "0 to 1900 workers",
		"--scenario dead-bmc --nodes 2": "leave out --nodes",
		"power cp1":                     "usage: rackhand-lab power NODE on|off",
		"power cp1 up":                  "want on or off",
		"power cp1 on":                  "RACKHAND_INVENTORY is not set",
		"-- no-such-program":            "command not found",
	} {
		out, err := program(t, strings.Fields(args)...).CombinedOutput()
		assert.Error(t, err, args)
		assert.Contains(t, string(out), want)
	}
}
