//go:build linux

package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const shellPrompt = "root@w1:/root# "

// ioctl works on the keyboard without making it blocking.
func (p *process) ioctl(do func(fd int) error) *process {
	raw, err := p.keyboard.SyscallConn()
	require.NoError(p.t, err)
	require.NoError(p.t, raw.Control(func(fd uintptr) { require.NoError(p.t, do(int(fd))) }))
	return p
}

func (p *process) isRaw(want bool) *process {
	p.t.Helper()
	return p.ioctl(func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil {
			assert.Equal(p.t, want, modes.Lflag&(unix.ICANON|unix.ECHO|unix.ISIG) == 0, "raw")
		}
		return err
	})
}

func runningSite(t *testing.T) *site {
	s := newSite(t, "w1")
	s.run(0, "apply --yes")
	return s
}

func TestTheSerialConsoleIsReleasedOnEveryExit(t *testing.T) {
	s := runningSite(t)
	open := func() *process { return s.atTerminal("console w1", "").awaits("type ~.").isRaw(true) }
	free := func() {
		t.Helper()
		s.eventually(func() bool { return !s.ConsoleInUse("w1") && s.Stats("w1").OpenSessions == 0 })
	}
	p := open().awaits("Press Enter for a shell").press("\r").awaits(shellPrompt)
	p.press("echo $((6*7))~.\r").awaits("42~.").press(ctrlC).awaits("^C").press("\r~.").exits(0).isRaw(false)
	free()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		open().signal(sig).exits(130).isRaw(false)
		free()
	}
	s.atTerminal("", "").awaits("1 ready").press("C").awaits("type ~.").signal(syscall.SIGTERM).exits(130).isRaw(false)
	free()
	p = s.command("console w1").onTerminal(false, "").awaits("type ~.")
	require.NoError(t, p.keyboard.Close())
	p.exits(130)
	free()

	p = s.command("console w1")
	p.Stdin = strings.NewReader("\rtouch /typed\r~.")
	p.start().exits(0)
	s.eventually(func() bool { return unix.Access(s.Path("w1", "/typed"), 0) == nil })
	s.run(0, "history").prints("the serial console")
}

func TestAHeldConsoleIsTakenOnlyAfterAsking(t *testing.T) {
	s := newSite(t, "w1")
	require.NoError(t, s.SetFault("w1", "console-held", true))
	s.run(3, "console w1").warns("someone else has", "--yes")
	s.atTerminal("console w1", "y\n").awaits("Take it? [y/N]").press("\n").exits(3)
	assert.Contains(t, s.ActiveFaults("w1"), "console-held")

	first := s.atTerminal("console w1", "").awaits("[y/N]").press("y\n").awaits("type ~.")
	second := s.command("console w1 --yes").start().awaits("type ~.")
	first.exits(1).prints("taken by someone else").isRaw(false)
	s.SetPower("w1", true)
	second.awaits("Linux is starting").signal(syscall.SIGINT).exits(130)
	assert.False(t, s.ConsoleInUse("w1"))
}

func TestSSHIsAShell(t *testing.T) {
	s := runningSite(t)
	p := s.atTerminal("ssh w1", "").awaits(shellPrompt).isRaw(true).press("stty size\r").awaits("24 80")
	p.ioctl(func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 100}) })
	s.eventually(func() bool { return strings.Contains(p.press("stty size\r").all(), "40 100") })
	p.press("echo $((6*7)); sleep 1000\r").awaits("42").press(ctrlC).awaits("^C").press("exit 7\r").exits(7).isRaw(false)

	s.atTerminal("ssh w1", "").awaits(shellPrompt).press(ctrlD).exits(0)
	s.atTerminal("ssh w1", "").awaits(shellPrompt).press("~.").exits(0).isRaw(false)
	p = s.atTerminal("ssh w1", "").awaits(shellPrompt)
	s.SetPower("w1", false)
	p.exits(1).prints("w1: lost the SSH connection").isRaw(false)
	s.atTerminal("ssh w1", "").exits(1).prints("w1: no answer from SSH")
}

func TestLinesAreRefused(t *testing.T) {
	s := newSite(t, "w1", "w2")
	for _, command := range []string{"ssh", "console"} {
		s.atTerminal(command+" w1 --read-only", "").exits(3).prints("read-only")
		s.run(3, command+" w1 --read-only")
		s.run(4, command).warns("takes one node")
		s.run(4, command+" w[1-2]").warns("takes one node")
		s.run(4, command+" w3").warns("w3")
	}
	s.run(4, "ssh w1").warns("rackhand exec w1")
	assert.Zero(t, s.Stats("w1").Logins)

	s.run(0, "apply w1 --yes")
	s.edit(s.Address("w1")+":", "SWAP")
	s.edit(s.Address("w2")+":", s.Address("w1")+":")
	s.edit("SWAP", s.Address("w2")+":")
	s.run(3, "console w1").warns("is on record", "--force identity")
	s.atTerminal("console w1 --force identity", "").awaits("type ~.").press("~.").exits(0)
}
