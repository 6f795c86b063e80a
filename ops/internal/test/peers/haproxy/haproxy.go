//go:build peers

// Package haproxy runs a real HAProxy on loopback for tests.
package haproxy

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Target is a server line.
type Target struct {
	Name, Address string // the address must be on loopback
	Port          int
	Options       string // such as "check" or "disabled"
}

// Config describes a proxy with one frontend and one backend of the same name. Every field is optional.
type Config struct {
	Address string // on loopback; 127.0.0.1 if empty
	Port    int    // a free one if zero
	Backend string // "api" if empty
	Mode    string // "tcp" if empty
	Balance string // "roundrobin" if empty
	Level   string // of the stats sockets; "admin" if empty
	Targets []Target
}

// Server is an HAProxy. It never retries a connection, so a client sees every failure.
// A change to its Config takes effect at the next Reload.
type Server struct {
	Config
	t         testing.TB
	dir       string
	statsPort int
	processes []*process // the last one is the current one
}

type process struct {
	*os.Process
	log   string
	ended chan struct{}
}

// Start returns a proxy that is serving. It is stopped and removed when the test ends.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	_, err := exec.LookPath("haproxy")
	require.NoError(t, err, "apt-get install haproxy")
	s := &Server{Config: config, t: t}
	s.Address, s.Backend = cmp.Or(s.Address, "127.0.0.1"), cmp.Or(s.Backend, "api")
	require.True(t, net.ParseIP(s.Address).IsLoopback(), "%s is not a loopback address", s.Address)
	var held []net.Listener
	for _, port := range []*int{&s.Port, &s.statsPort} {
		l, err := net.Listen("tcp", net.JoinHostPort(s.Address, strconv.Itoa(*port)))
		require.NoError(t, err)
		*port, held = l.Addr().(*net.TCPAddr).Port, append(held, l)
	}
	for _, l := range held {
		l.Close()
	}
	// t.TempDir may be too long for a socket, and the user of an OpenSSH peer could not reach it.
	s.dir, err = os.MkdirTemp("", "rackhand-haproxy-")
	require.NoError(t, err)
	t.Cleanup(func() { s.Stop(); os.RemoveAll(s.dir) })
	require.NoError(t, os.Chmod(s.dir, 0o711))
	s.Reload()
	return s
}

// Endpoint is the frontend's host:port.
func (s *Server) Endpoint() string { return net.JoinHostPort(s.Address, strconv.Itoa(s.Port)) }

// Socket is the path of the stats socket.
func (s *Server) Socket() string { return filepath.Join(s.dir, "admin.sock") }

// StatsEndpoint is the host:port of a second stats socket.
func (s *Server) StatsEndpoint() string {
	return net.JoinHostPort(s.Address, strconv.Itoa(s.statsPort))
}

func (s *Server) text() string {
	text := fmt.Sprintf(`global
  nbthread 1
  maxconn 400
  stats socket %s mode 666 level %s expose-fd listeners
  stats socket %s level %[2]s
defaults
  mode %[4]s
  retries 0
  timeout connect 10s
  timeout client 5m
  timeout server 5m
frontend %s
  bind %s
  default_backend %[5]s
backend %[5]s
  balance %[7]s
`, s.Socket(), cmp.Or(s.Level, "admin"), s.StatsEndpoint(), cmp.Or(s.Mode, "tcp"), s.Backend,
		s.Endpoint(), cmp.Or(s.Balance, "roundrobin"))
	for _, target := range s.Targets {
		require.True(s.t, net.ParseIP(target.Address).IsLoopback(), "%s is not a loopback address", target.Address)
		text += fmt.Sprintf("  server %s %s:%d %s\n", target.Name, target.Address, target.Port, target.Options)
	}
	return text
}

// Reload hands over to a new process, which forgets run-time changes. The old one sees its connections
// out. After Stop, Reload starts the proxy again.
func (s *Server) Reload() {
	s.t.Helper()
	file := filepath.Join(s.dir, "haproxy.cfg")
	require.NoError(s.t, os.WriteFile(file, []byte(s.text()), 0o600))
	cmd := exec.Command("haproxy", "-db", "-f", file)
	var old *process
	if n := len(s.processes); n > 0 {
		old = s.processes[n-1]
		cmd.Args = append(cmd.Args, "-x", s.Socket(), "-sf", strconv.Itoa(old.Pid))
	}
	log, err := os.CreateTemp(s.dir, "log")
	require.NoError(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(s.t, cmd.Start())
	p := &process{cmd.Process, log.Name(), make(chan struct{})}
	go func() { _ = cmd.Wait(); close(p.ended) }()
	s.processes = append(s.processes, p)

	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		// Until the old process has stopped listening, either may answer.
		if old == nil || old.over() || strings.Contains(old.logged(), "Proxy "+s.Backend+" stopped") {
			if info, _ := s.ask("show info"); strings.Contains(info, fmt.Sprintf("\nPid: %d\n", p.Pid)) {
				return
			}
		}
		if p.over() || time.Now().After(deadline) {
			s.t.Fatalf("HAProxy did not start:\n%s", p.logged())
		}
	}
}

// Stop kills the proxy, and so cuts its connections.
func (s *Server) Stop() {
	for _, p := range s.processes {
		_ = p.Kill()
		<-p.ended
	}
	s.processes = nil
}

// Suspend leaves the proxy's sockets open, with nobody to answer on them.
func (s *Server) Suspend() {
	require.NoError(s.t, s.processes[len(s.processes)-1].Signal(syscall.SIGSTOP))
}

// Ask sends a command of the runtime API, as an operator might, and returns the answer.
func (s *Server) Ask(command string) string {
	s.t.Helper()
	answer, err := s.ask(command)
	require.NoError(s.t, err)
	return strings.TrimSpace(answer)
}

func (s *Server) ask(command string) (string, error) {
	conn, err := net.Dial("unix", s.Socket())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	if _, err := fmt.Fprintln(conn, command); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func (p *process) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) logged() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}
