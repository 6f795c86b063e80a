package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWatchSaysOnceThatANodeIsUnhealthy(t *testing.T) {
	s := newSite(t, "w1")
	s.run(0, "apply --yes")
	require.NoError(t, s.SetFault("w1", "ssh-dead", true))
	p := s.command("apply --watch --yes").start().awaits("watching")
	watched := func() string {
		_, text, _ := strings.Cut(p.err.String(), "watching")
		return text
	}
	s.eventually(func() bool { return strings.Contains(watched(), "w1: unhealthy: ") })
	// The pause shows that the repairs have had a turn since.
	s.edit("hello from", "greetings from")
	p.awaits("paused: ")
	s.edit("greetings from", "hello from")
	p.awaits("going on: ").signal(syscall.SIGTERM).exits(130)
	assert.Equal(t, 1, strings.Count(watched(), "unhealthy"), watched())
}

func TestWatchDoesNotCallABuildDoneThatStopsAtAnEditedFile(t *testing.T) {
	s := newSite(t, "w1: workflow: fussy")
	script := filepath.Join(filepath.Dir(s.Inventory()), "finish.sh")
	require.NoError(t, os.WriteFile(script, []byte("touch /built\n"), 0o600))
	s.edit("exit 7; }'}]", "exit 7; }', on_failure: unhealthy}, {script: finish.sh}]")
	p := s.command("apply --watch --yes").start().awaits("watching")
	require.NoError(t, os.WriteFile(script, []byte("touch /edited\n"), 0o600))
	s.touch("w1", "/ok")
	s.eventually(func() bool { return strings.Contains(p.all(), "Skipped:") || strings.Contains(p.all(), "Done:") })
	p.signal(syscall.SIGTERM).exits(130)
	p.prints("w1: the file of a step has changed: run finish.sh. To go on: rackhand apply w1")
	assert.NotContains(t, p.all(), "Done:")
	assert.NoFileExists(t, s.Path("w1", "/edited"))
}

func TestWatchSaysWhyItWontRunTheEditedFileOfTheStepThatFailed(t *testing.T) {
	s := newSite(t, "w1: workflow: fussy")
	script := filepath.Join(filepath.Dir(s.Inventory()), "first.sh")
	require.NoError(t, os.WriteFile(script, []byte("exit 7\n"), 0o600))
	s.edit("[{name: be fussy", "[{script: first.sh, on_failure: unhealthy}, {name: be fussy")
	p := s.command("apply --watch --yes").start().awaits("watching")
	require.NoError(t, os.WriteFile(script, []byte("touch /edited\n"), 0o600))
	p.awaits("w1: the file of a step has changed: run first.sh. To go on: rackhand apply w1")
	p.signal(syscall.SIGTERM).exits(130)
	assert.NoFileExists(t, s.Path("w1", "/edited"))
}
