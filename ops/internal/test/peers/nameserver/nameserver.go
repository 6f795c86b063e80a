//go:build peers

// Package nameserver is what the harnesses of BIND and dnsmasq share: a process on a loopback port, and its log.
package nameserver

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// A Process is a name server that can be started, reloaded and stopped. It is stopped when the test ends.
type Process struct {
	t            testing.TB
	program, dir string
	address      string
	port         int
	process      *os.Process
	ended        chan struct{}
}

// New starts nothing. An empty address is 127.0.0.1, and port 0 is a free one.
func New(t testing.TB, program, debianPackage, address string, port int) *Process {
	t.Helper()
	_, err := exec.LookPath(program)
	require.NoError(t, err, "apt-get install "+debianPackage)
	s := &Process{t: t, program: program, dir: t.TempDir(), address: cmp.Or(address, "127.0.0.1"), port: port}
	require.True(t, net.ParseIP(s.address).IsLoopback(), "%s is not a loopback address", s.address)
	s.choosePort()
	t.Cleanup(s.Stop)
	return s
}

// Listens gives the address and the port that were chosen.
func (s *Process) Listens() (address string, port int) { return s.address, s.port }

// Load starts the server with those arguments or, if it runs, sends it SIGHUP. It waits until it logs ready anew.
func (s *Process) Load(ready string, args ...string) {
	s.t.Helper()
	before := 0
	if s.process == nil {
		s.launch(exec.Command(s.program, args...))
	} else {
		before = strings.Count(s.Log(), ready)
		require.NoError(s.t, s.process.Signal(syscall.SIGHUP))
	}
	s.await(ready, before)
}

// Endpoint is the server's host:port.
func (s *Process) Endpoint() string { return net.JoinHostPort(s.address, strconv.Itoa(s.port)) }

// Path names a file in the server's folder.
func (s *Process) Path(name string) string { return filepath.Join(s.dir, name) }

// choosePort finds one that is free for both TCP and UDP.
func (s *Process) choosePort() {
	for s.port == 0 {
		tcp, err := net.Listen("tcp", s.Endpoint())
		require.NoError(s.t, err)
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			s.port = tcp.Addr().(*net.TCPAddr).Port
			udp.Close()
		}
		tcp.Close()
	}
}

func (s *Process) launch(cmd *exec.Cmd) {
	log, err := os.Create(s.Path("log"))
	require.NoError(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(s.t, cmd.Start())
	ended := make(chan struct{})
	s.process, s.ended = cmd.Process, ended
	go func() { _ = cmd.Wait(); close(ended) }()
}

// await waits until the log has the text more often than before.
func (s *Process) await(text string, before int) {
	s.t.Helper()
	for deadline := time.After(30 * time.Second); strings.Count(s.Log(), text) <= before; {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-s.ended:
			s.t.Fatalf("%s ended:\n%s", s.program, s.Log())
		case <-deadline:
			s.t.Fatalf("%s did not log %q:\n%s", s.program, text, s.Log())
		}
	}
}

// Stop kills the server.
func (s *Process) Stop() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.ended
		s.process = nil
	}
}

// Log is what the server has logged since it last started.
func (s *Process) Log() string {
	log, _ := os.ReadFile(s.Path("log"))
	return string(log)
}

// Lookup asks for a name's IPv4 addresses over UDP, as a client does. They come sorted, with their TTL.
func (s *Process) Lookup(name string) (addresses []string, ttl time.Duration, err error) {
	answer, err := dns.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA), s.Endpoint())
	if err != nil {
		return nil, 0, err
	}
	for _, rr := range answer.Answer {
		if a, ok := rr.(*dns.A); ok {
			addresses, ttl = append(addresses, a.A.String()), time.Duration(a.Hdr.Ttl)*time.Second
		}
	}
	slices.Sort(addresses)
	return addresses, ttl, nil
}
