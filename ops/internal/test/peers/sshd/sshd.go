//go:build peers || metal

// Package sshd runs real OpenSSH servers for tests. Each has its own mount and PID namespaces, so its user
// exists nowhere else and stopping it kills all that it started. It still shares this machine's disks.
package sshd

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// The login that every server has.
const (
	User     = "rackpeer"
	Password = "peer pa$$word"

	passwordHash = "$6$rackhand$A6tV5uvTkAmo2b0pJId66ukLFC9t.z3zW32Au5H3q4AmDVLROBpVQgI.3CKO7Ren26DwJF/WngS8neCTsnuLl."
	uid          = 64123
)

// Sudo says whether the user may use sudo, which makes it root on this machine's real files.
type Sudo int

// The kinds of sudo.
const (
	NoSudo Sudo = iota
	SudoWithoutPassword
	SudoWithPassword
)

// Config describes a server. Every field is optional.
type Config struct {
	Address       string        // on loopback; 127.0.0.1 if empty
	Port          int           // a free one if zero
	AuthorizedKey ssh.PublicKey // accepted besides KeyFile
	Sudo          Sudo
	Shell         string // the login shell; /bin/sh if empty
	Hosts         string // its /etc/hosts; this machine's if empty
	// Auth replaces the PAM rules by which a password or a code is checked. Sudoers are more lines of that file.
	Auth, Sudoers string
	Options       []string // lines of sshd_config, which win over the usual ones
}

// Server is an OpenSSH host.
type Server struct {
	Config
	t       testing.TB
	dir     string
	hostKey ssh.PublicKey
}

// New returns a server that is switched off. It is stopped and removed when the test ends.
func New(t testing.TB, config Config) *Server {
	t.Helper()
	for _, program := range []string{"/usr/sbin/sshd", "sudo", "unshare", "setsid"} {
		_, err := exec.LookPath(program)
		require.NoError(t, err, "apt-get install openssh-server sudo util-linux")
	}
	require.Zero(t, os.Geteuid(), "the OpenSSH peer needs root, to make its namespaces")
	s := &Server{Config: config, t: t}
	if s.Address == "" {
		s.Address = "127.0.0.1"
	}
	require.True(t, net.ParseIP(s.Address).IsLoopback(), "%s is not a loopback address", s.Address)
	if s.Port == 0 {
		l, err := net.Listen("tcp", s.Endpoint())
		require.NoError(t, err)
		s.Port = l.Addr().(*net.TCPAddr).Port
		l.Close()
	}

	// The user must be able to reach its home, which t.TempDir does not allow.
	var err error
	s.dir, err = os.MkdirTemp("", "rackhand-sshd-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	require.NoError(t, os.Chmod(s.dir, 0o711))
	require.NoError(t, os.Mkdir(s.Home(), 0o700))
	require.NoError(t, os.Chown(s.Home(), uid, uid))

	// The host lives only while this is open, so it can't outlast a test that is killed.
	require.NoError(t, syscall.Mkfifo(s.path("lifeline"), 0o600))
	lifeline, err := os.OpenFile(s.path("lifeline"), os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { s.Stop(); lifeline.Close() })

	s.hostKey = s.newKey("host_key")
	s.writeFiles(s.newKey("id"))
	return s
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) newKey(name string) ssh.PublicKey {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(s.t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(s.path(name), pem.EncodeToMemory(block), 0o600))
	key, err := ssh.NewPublicKey(public)
	require.NoError(s.t, err)
	return key
}

// Endpoint is the server's host:port.
func (s *Server) Endpoint() string { return net.JoinHostPort(s.Address, strconv.Itoa(s.Port)) }

// Home is the user's home, at the same path inside and out.
func (s *Server) Home() string { return s.path("home") }

// KeyFile is a private key that the user can log in with.
func (s *Server) KeyFile() string { return s.path("id") }

// AuthorizedKeysFile lists the keys that the user can log in with.
func (s *Server) AuthorizedKeysFile() string { return s.path("authorized_keys") }

// HostKey is the server's key.
func (s *Server) HostKey() ssh.PublicKey { return s.hostKey }

// KnownHostsLine pins the server's key. It ends in a newline.
func (s *Server) KnownHostsLine() string {
	return knownhosts.Line([]string{s.Endpoint()}, s.hostKey) + "\n"
}

// PowerProgram is the path of a program that takes "on" or "off", or "status" to succeed if the host is on.
func (s *Server) PowerProgram() string { return s.path("power") }

// Powered reports whether the host is on.
func (s *Server) Powered() bool { return exec.Command(s.PowerProgram(), "status").Run() == nil }

// Start switches the host on, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	s.power("on")
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if pid, _ := os.ReadFile(s.path("sshd.pid")); len(pid) > 0 {
			return
		}
		if time.Now().After(deadline) || !s.Powered() {
			s.t.Fatalf("sshd did not start:\n%s", s.Log())
		}
	}
}

// Stop kills every process on the host, as a power cut does.
func (s *Server) Stop() {
	s.t.Helper()
	s.power("off")
}

func (s *Server) power(state string) {
	s.t.Helper()
	out, err := exec.Command(s.PowerProgram(), state).CombinedOutput()
	require.NoError(s.t, err, "power %s: %s%s", state, out, s.Log())
}

// ChangeHostKey gives the host a new key, and restarts it if it is on.
func (s *Server) ChangeHostKey() {
	s.t.Helper()
	on := s.Powered()
	s.Stop()
	s.hostKey = s.newKey("host_key")
	if on {
		s.Start()
	}
}

// Log is what sshd has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.path("log"))
	return string(log)
}
