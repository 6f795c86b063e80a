//go:build linux

package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASignalStopsARunCleanly(t *testing.T) {
	s := newSite(t, "w1: workflow: gated")
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := s.command("apply --yes").start().awaits("w1: wait at the gate")
		s.run(0, "status").prints("provisioning", "wait at the gate")
		s.run(3, "power off w1 --yes")
		p.signal(sig).exits(130).warns("stopping cleanly").prints("Interrupted: w1", "rackhand apply")
		assert.Zero(t, s.Stats("w1").OpenSessions)
		s.run(2, "status --check").prints("interrupted")
	}
	s.touch("w1", "/go")
	s.run(0, "apply --yes").prints("Done: w1")
}

func TestAClosedPipeDoesNotEndARun(t *testing.T) {
	s := newSite(t, "w1")
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, r.Close())
	for _, line := range []string{"apply --yes --json", "logs -f"} {
		p := s.command(line)
		p.Stdout, p.Stderr = w, w
		p.start().exits(0)
	}
	assert.Equal(t, "ready", s.state("w1"))
}

func TestAStalledReaderHoldsUpNeitherTheRunNorASecondSignal(t *testing.T) {
	s := newSite(t, "w1")
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	fd := int(w.Fd())
	require.NoError(t, syscall.SetNonblock(fd, true))
	for err == nil {
		_, err = syscall.Write(fd, make([]byte, 4096))
	}
	require.ErrorIs(t, err, syscall.EAGAIN)
	require.NoError(t, syscall.SetNonblock(fd, false))

	p := s.command("apply --yes --json")
	p.Stdout = w
	p.start().awaits("Plan: apply")
	s.eventually(func() bool { return s.state("w1") == "ready" && s.Stats("w1").OpenSessions == 0 })
	s.eventually(func() bool { return p.Process.Signal(syscall.SIGINT) != nil })
	p.exits(130)
}

func TestWatchGoesOnAfterAFailedRun(t *testing.T) {
	s := newSite(t, "w1", "w2: workflow: fussy")
	s.run(3, "apply --watch").warns("--yes")
	s.run(4, "apply --watch --yes -l state=error").warns("nothing to watch")
	p := s.command("apply --watch --yes").start().awaits("1 failed").awaits("watching")
	p.signal(syscall.SIGTERM).exits(130)

	s.run(3, "apply w1 --watch").warns("--watch needs --yes")
	s.atTerminal("apply w1 --watch", "").awaits("keep repairing? [y/N]").press("y\n").awaits("watching").press(ctrlC).exits(130)
}

func TestWatchPrintsItsOwnEvents(t *testing.T) {
	s := newSite(t, "w1")
	p := s.command("apply --watch --yes --json").start().awaits("watching")
	s.edit("hello from", "greetings from")
	p.awaits(`"text":"paused: the inventory has changed`).signal(syscall.SIGINT).exits(130)
}
