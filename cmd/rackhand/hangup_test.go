//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// hangUp kills the terminal, as sshd does when its connection drops.
func (p *process) hangUp() *process {
	require.NoError(p.t, p.keyboard.Close())
	return p
}

// bothWays runs a test where the terminal's end brings a SIGHUP, and where only reads and writes show it.
func bothWays(t *testing.T, test func(t *testing.T, signals bool)) {
	t.Parallel()
	for _, signals := range []bool{true, false} {
		t.Run(fmt.Sprint("SIGHUP=", signals), func(t *testing.T) { test(t, signals) })
	}
}

func TestAConsoleWhoseTerminalIsKilledFinishesWhileASecondWatches(t *testing.T) {
	bothWays(t, func(t *testing.T, signals bool) {
		s := newSite(t, "w1: workflow: gated", "w2")
		first := s.command("").onTerminal(signals, "").awaits("w2").press(" a").awaits("[y/N]").press("y").awaits("0/")
		s.eventually(func() bool { return strings.Contains(s.run(0, "logs").all(), "  at the gate") })
		first.hangUp()

		second := s.atTerminal("", "").awaits("1 node left").awaits("wait at the gate")
		second.press("l").awaits("  at the gate").awaits(whoAmI(s))
		s.touch("w1", "/go")
		second.awaits("through").awaits("1 ready").press("q").exits(0)
		first.exits(130)
		assert.Equal(t, "ready", s.state("w1"))
		assert.NotContains(t, s.run(0, "history").all(), "interrupted")
	})
}

// whoAmI is the operator as history has it.
func whoAmI(s *site) string {
	e := decode[struct{ Entries []struct{ Who, Where string } }](s.t, s.run(0, "history --json").out.String()).Entries[0]
	return e.Who + "@" + e.Where
}

func TestACommandWhoseTerminalIsKilledFinishes(t *testing.T) {
	bothWays(t, func(t *testing.T, signals bool) {
		s := newSite(t, "w1: workflow: gated")
		p := s.command("apply").onTerminal(signals, "").awaits("[y/N]").press("y\n").awaits("| ").hangUp()
		s.run(0, "status").prints("Running on w1: apply, by "+whoAmI(s), fmt.Sprintf("(process %d) since", p.Process.Pid))
		s.touch("w1", "/go")
		p.exits(0)
		assert.Equal(t, "ready", s.state("w1"))

		p = s.command("exec w1 --", "echo waiting; while ! test -e /on; do sleep 0.05; done; echo on; touch /ran")
		p.onTerminal(signals, "").awaits("w1: waiting").hangUp()
		s.run(0, "exec w1 -- touch /on")
		p.exits(0)
		assert.FileExists(t, s.Path("w1", "/ran"))
	})
}

func TestAHangUpAtAQuestionRunsNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, signals bool) {
		s := newSite(t, "w1")
		s.command("").onTerminal(signals, "").awaits("w1").press("a").awaits("[y/N]").hangUp().exits(130)
		p := s.command("apply").onTerminal(signals, "").awaits("[y/N]").press("y").awaits("] y").hangUp()
		<-p.ended
		assert.Contains(t, []int{3, 130}, p.ProcessState.ExitCode(), "the end of input declines, if it comes first")
		assert.False(t, s.Powered("w1"))
		assert.Equal(t, "new", s.state("w1"))
	})
}

func TestAWatchThatNobodySeesFinishesItsRunAndEnds(t *testing.T) {
	s := newSite(t, "w1: workflow: gated")
	p := s.atTerminal("apply --watch --yes", "").awaits("| ").hangUp()
	s.touch("w1", "/go")
	p.exits(130)
	assert.Equal(t, "ready", s.state("w1"))

	// Under ssh with no terminal, the output's reader goes and no signal comes.
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	p = s.command("apply --watch --yes")
	p.Stdout = w
	p.start().awaits("watching")
	require.NoError(t, r.Close())
	p.exits(130)
}

func TestARepairAndItsPoolsCommandOutlastAHangUp(t *testing.T) {
	s := newSite(t, "w1: workflow: quick, pools: [web]")
	at := func(name string) string { return filepath.Join(s.dir, name) }
	s.edit("\nworkflows:", fmt.Sprintf(`
pools: {web: {driver: hosts, file: %s, name: web.example, reload: 'cd %s; while test -e hold; do touch held; sleep 0.05; done; touch reloaded'}}
workflows:`, at("hosts"), s.dir))
	p := s.atTerminal("apply --watch --yes", "").awaits("watching")
	require.NoError(t, os.WriteFile(at("hold"), nil, 0o600))
	require.NoError(t, errors.Join(os.Remove(at("reloaded")), os.WriteFile(at("hosts"), nil, 0o600)))
	s.eventually(func() bool { _, err := os.Stat(at("held")); return err == nil })
	require.NoError(t, syscall.Kill(-p.Process.Pid, syscall.SIGHUP))
	s.run(0, "status").prints("Running on w1")
	require.NoError(t, os.Remove(at("hold")))
	p.exits(130).prints("apply (unattended) ended")
	assert.FileExists(t, at("reloaded"))
	assert.NotContains(t, p.all(), "nterrupted")
}

func TestASecretsCommandOutlastsTheHangUpThatItsGroupGets(t *testing.T) {
	s := newSite(t, "w1")
	asked, answer := filepath.Join(s.dir, "asked"), filepath.Join(s.dir, "answer")
	s.edit("key: id_ed25519", fmt.Sprintf(`key: id_ed25519, passphrase: {command: "touch %s; until cat %s; do sleep 0.05; done"}`,
		asked, answer))
	p := s.atTerminal("apply --yes", "")
	s.eventually(func() bool { _, err := os.Stat(asked); return err == nil })
	require.NoError(t, syscall.Kill(-p.Process.Pid, syscall.SIGHUP)) // as a shell does to its jobs
	require.NoError(t, os.WriteFile(answer+".new", []byte("unused passphrase"), 0o600))
	require.NoError(t, os.Rename(answer+".new", answer))
	p.exits(0).prints("w1")
	assert.Equal(t, "ready", s.state("w1"))
}

func TestAPlanWarnsOfAForwardedAgent(t *testing.T) {
	const warning = "logging in to w1 depends on your forwarded SSH agent"
	s := newSite(t, "w1")
	s.env = append(s.env, "SSH_AUTH_SOCK="+s.agent())
	warned := func(line string) bool { return strings.Contains(s.run(0, line).all(), warning) }
	local := s.env
	s.env = append(s.env, "SSH_CONNECTION=192.0.2.1 50000 192.0.2.2 22")
	assert.False(t, warned("--plan"), "the inventory's key needs no agent")

	s.edit("key: id_ed25519, ", "")
	assert.True(t, warned("--plan"))
	assert.Contains(t, decode[struct{ Notes []string }](t, s.run(0, "--plan --json").out.String()).Notes[0], warning)
	assert.False(t, warned("power on w1 --plan"), "only the BMC is asked")
	s.atTerminal("apply", "").awaits("[y/N]").prints(warning).press("y\n").exits(0)
	s.run(0, "drain w1 --yes")
	s.atTerminal("", "").awaits("held").press(":join\r").awaits(warning).awaits("[y/N]").press("q").exits(0)

	s.env = append(s.env, "SSH_AGENT_PID=1")
	assert.False(t, warned("provision w1 --plan"), "the agent runs on this machine")
	s.env = local
	assert.False(t, warned("provision w1 --plan"), "there is no connection to drop")
}

// agent serves the rack's key, and returns its socket.
func (s *site) agent() string {
	pem, err := os.ReadFile(filepath.Join(filepath.Dir(s.Inventory()), "id_ed25519"))
	require.NoError(s.t, err)
	key, err := ssh.ParseRawPrivateKey(pem)
	require.NoError(s.t, err)
	ring := agent.NewKeyring()
	require.NoError(s.t, ring.Add(agent.AddedKey{PrivateKey: key}))
	listener, err := net.Listen("unix", filepath.Join(s.dir, "agent"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn); conn.Close() }()
		}
	}()
	return listener.Addr().String()
}

func TestKeysThatSignalAnEditorLeaveTheConsolesWorkAlone(t *testing.T) {
	s := newSite(t, "w1: workflow: gated")
	s.env = append(s.env, `VISUAL=echo editing; read line; echo "read $line"; read line; :`)
	console := s.atTerminal("", "").awaits("w1").press("a").awaits("[y/N]").press("y")
	s.eventually(func() bool { return strings.Contains(s.run(0, "logs").all(), "  at the gate") })
	console.press("e").awaits("editing").press("\x1a").awaits("^Z").press("on\r").awaits("read on").press("\x03").awaits("the editor")
	s.touch("w1", "/go")
	console.awaits("1 ready").press("r").awaits("1 done").press("q").exits(0)
}
