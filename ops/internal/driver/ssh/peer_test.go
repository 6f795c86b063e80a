//go:build peers

package ssh

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const (
	withKeyFile  = "key: KEY"
	withPassword = "password: {env: PEER_PASSWORD}"
)

func startPeer(t *testing.T, config sshd.Config) *sshd.Server {
	t.Setenv("PEER_PASSWORD", sshd.Password)
	t.Setenv("PEER_WRONG", "not the password")
	s := sshd.New(t, config)
	s.Start()
	return s
}

func peerTarget(t *testing.T, s *sshd.Server, login string) target {
	dir := t.TempDir()
	text := fmt.Sprintf("version: 1\nnodes:\n  - {name: cp1, address: %s, ssh: {user: %s, port: %d, known_hosts: known_hosts, %s}}\n",
		s.Address, sshd.User, s.Port, strings.Replace(login, "KEY", s.KeyFile(), 1))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rack.yaml"), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "known_hosts"), []byte(s.KnownHostsLine()), 0o600))
	return target{
		inventory: filepath.Join(dir, "rack.yaml"), home: s.Home(), powerCycle: func() {
			s.Stop()
			s.Start()
		}, changeKey: s.ChangeHostKey,
	}
}

func peerHost(t *testing.T, s *sshd.Server, login string) *Host {
	h, _ := connect(t, peerTarget(t, s, login).node(t))
	return h
}

func need(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	require.NoError(t, err, "apt-get install %s", program)
	return path
}

func TestPeerConforms(t *testing.T) {
	conform(t, peerTarget(t, startPeer(t, sshd.Config{}), withKeyFile))
}

func TestPeerConformsUnderSudoAndCsh(t *testing.T) {
	s := startPeer(t, sshd.Config{Sudo: sshd.SudoWithPassword, Shell: need(t, "tcsh")})
	require.NoError(t, os.WriteFile(filepath.Join(s.Home(), ".cshrc"), []byte("echo -n welcome\n"), 0o644))
	conform(t, peerTarget(t, s, withPassword+", sudo: true"))
	for _, name := range []string{".rackhand", ".rackhand/run/cp1", ".rackhand/mark"} {
		info, err := os.Stat(filepath.Join(s.Home(), name))
		require.NoError(t, err)
		assert.NotZero(t, info.Sys().(*syscall.Stat_t).Uid, "%s is root's", name)
	}
}

func TestPeerConformsWithBusybox(t *testing.T) {
	bin, err := os.MkdirTemp("", "busybox")
	require.NoError(t, err)
	defer os.RemoveAll(bin)
	require.NoError(t, os.Chmod(bin, 0o755))
	require.NoError(t, exec.Command(need(t, "busybox"), "--install", "-s", bin).Run())
	conform(t, peerTarget(t, startPeer(t, sshd.Config{Options: []string{"SetEnv PATH=" + bin}}), withKeyFile))
}

func TestPeerPasswords(t *testing.T) {
	for _, off := range []string{"KbdInteractiveAuthentication", "PasswordAuthentication", "PubkeyAuthentication"} {
		s := startPeer(t, sshd.Config{Options: []string{off + " no"}})
		require.NoError(t, peerHost(t, s, withPassword).Connect(t.Context()), off)
		err := peerHost(t, s, "password: {env: PEER_WRONG}").Connect(t.Context())
		assert.Equal(t, fault.Rejected, fault.KindOf(err), "%s: %v", off, err)
		assert.LessOrEqual(t, strings.Count(s.Log(), "Failed "), 1, s.Log())
	}
}

func TestPeerLockedKeyAndAgent(t *testing.T) {
	file, signer := writeKey(t, sshd.Password)
	s := startPeer(t, sshd.Config{AuthorizedKey: signer.PublicKey()})
	require.NoError(t, peerHost(t, s, "key: "+file+", passphrase: {env: PEER_PASSWORD}").Connect(t.Context()))

	pem, err := os.ReadFile(file)
	require.NoError(t, err)
	key, err := ssh.ParseRawPrivateKeyWithPassphrase(pem, []byte(sshd.Password))
	require.NoError(t, err)
	ring := agent.NewKeyring()
	require.NoError(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	l, err := net.Listen("unix", filepath.Join(t.TempDir(), "agent"))
	require.NoError(t, err)
	defer l.Close()
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_ = agent.ServeAgent(ring, c)
			c.Close()
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", l.Addr().String())
	assert.NoError(t, peerHost(t, s, "sudo: false").Connect(t.Context()))
	assert.NoError(t, peerHost(t, s, "key: "+file).Connect(t.Context()))
}

func TestPeerSudo(t *testing.T) {
	const sudo = withKeyFile + ", sudo: true"
	free := startPeer(t, sshd.Config{Sudo: sshd.SudoWithoutPassword})
	for _, login := range []string{sudo, sudo + ", " + withPassword} {
		out, err := peerHost(t, free, login).Output(t.Context(), "id -u; pwd; cat", nil)
		require.NoError(t, err)
		assert.Equal(t, "0\n"+free.Home()+"\n", out)
	}

	asking := startPeer(t, sshd.Config{Sudo: sshd.SudoWithPassword})
	require.ErrorContains(t, peerHost(t, asking, sudo).Run(t.Context(), Command{}), "set ssh.password")
	err := peerHost(t, asking, sudo+", password: {env: PEER_WRONG}").Run(t.Context(), Command{})
	require.ErrorContains(t, err, "rejected the password")
	assert.Equal(t, fault.Rejected, fault.KindOf(err))

	h := peerHost(t, asking, sudo+", "+withPassword)
	require.NoError(t, h.RunOnce(t.Context(), "ps", Command{
		Script: "cat /proc/[0-9]*/cmdline >args; true", Env: map[string]string{"TOKEN": "hush"},
	}))
	args, err := os.ReadFile(filepath.Join(asking.Home(), "args"))
	require.NoError(t, err)
	assert.Contains(t, string(args), "sudo")
	assert.NotRegexp(t, `hush|peer pa|>args`, string(args))

	assert.ErrorContains(t,
		peerHost(t, startPeer(t, sshd.Config{}), sudo+", "+withPassword).Run(t.Context(), Command{}), "sudoers")
}

func TestPeerShowsThePinnedKindOfKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rsa")
	require.NoError(t, exec.Command("ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-N", "", "-f", file).Run())
	public, err := os.ReadFile(file + ".pub")
	require.NoError(t, err)
	h := peerHost(t, startPeer(t, sshd.Config{Options: []string{"HostKey " + file}}), withKeyFile)
	require.NoError(t, h.Trust(string(public)))
	require.NoError(t, exec.Command("ssh-keygen", "-H", "-f", h.node.SSH.KnownHosts).Run())
	assert.NoError(t, h.Connect(t.Context()))
}

func TestPeerStubbornCommands(t *testing.T) {
	s := startPeer(t, sshd.Config{})
	tg := peerTarget(t, s, withKeyFile)
	h, _ := connect(t, tg.node(t))
	ctx, cancel := context.WithCancel(t.Context())
	err := h.Run(ctx, Command{
		Script: `trap '' TERM; sleep 300 & echo $! >child; echo up; wait`, Output: func(string, bool) { cancel() },
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.Error(t, h.Run(t.Context(), Command{Script: `grep -v ') Z' "/proc/$(cat child)/stat"`}), "the child lives")

	// With its supervisor killed, a command still keeps a second copy from starting.
	// It must be silent: the supervisor reads its output, so a write would end it with SIGPIPE.
	require.ErrorContains(t, h.RunOnce(t.Context(), "a", Command{
		Script: `exec >/dev/null 2>&1; kill -9 "-$(cut -d. -f2 .rackhand/run/cp1/a.pid)"; ` + gated("a"),
	}), "no exit status")
	require.NoError(t,
		h.RunOnce(t.Context(), "a", Command{Script: "test -e a.go", Output: func(string, bool) { tg.open(t, "a") }}))
}
