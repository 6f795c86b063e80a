//go:build peers

// Package dnsmasq runs a real dnsmasq on loopback for tests. It answers from one hosts file, and asks nobody.
package dnsmasq

import (
	"cmp"
	"fmt"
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

// Config describes a server. Every field is optional.
type Config struct {
	Address string // on loopback; 127.0.0.1 if empty
	Port    int    // a free one if zero
	TTL     time.Duration
	Hosts   string // the text that its hosts file starts with
}

// Server is a dnsmasq.
type Server struct {
	Config
	t       testing.TB
	dir     string
	process *os.Process
	ended   chan struct{}
}

// Start returns a server that is answering. It is stopped and removed when the test ends.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	_, err := exec.LookPath("dnsmasq")
	require.NoError(t, err, "apt-get install dnsmasq-base")
	s := &Server{Config: config, t: t, dir: t.TempDir()}
	s.Address = cmp.Or(s.Address, "127.0.0.1")
	require.True(t, net.ParseIP(s.Address).IsLoopback(), "%s is not a loopback address", s.Address)
	s.choosePort()
	require.NoError(t, os.WriteFile(s.File(), []byte(s.Hosts), 0o644))
	t.Cleanup(s.Stop)
	s.Reload()
	return s
}

// File is the path of the hosts file.
func (s *Server) File() string { return s.path("pool.hosts") }

// ReloadCommand is a script that makes the server read the file again. Like systemctl reload, it only
// sends a signal. It fails while the server is stopped.
func (s *Server) ReloadCommand() string {
	return fmt.Sprintf(`read -r pid <'%s' && kill -HUP "$pid"`, s.path("pid"))
}

// Reload makes the server read the file, and waits until it has. After Stop, it starts the server again.
func (s *Server) Reload() {
	s.t.Helper()
	read := "read " + s.File()
	if s.process != nil {
		before := strings.Count(s.Log(), read)
		require.NoError(s.t, s.process.Signal(syscall.SIGHUP))
		s.await(read, before)
		return
	}
	s.launch(exec.Command("dnsmasq", "--keep-in-foreground", "--conf-file="+os.DevNull,
		"--log-facility=-", "--user=root", "--group=root",
		"--pid-file="+s.path("pid"), "--bind-interfaces", "--listen-address="+s.Address, "--port="+strconv.Itoa(s.Port),
		"--no-resolv", "--local=/#/", "--no-hosts", "--addn-hosts="+s.File(),
		fmt.Sprintf("--local-ttl=%d", s.TTL/time.Second)))
	s.await(read, 0)
}

// Endpoint is the server's host:port.
func (s *Server) Endpoint() string { return net.JoinHostPort(s.Address, strconv.Itoa(s.Port)) }

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

// choosePort finds one that is free for both TCP and UDP.
func (s *Server) choosePort() {
	for s.Port == 0 {
		tcp, err := net.Listen("tcp", s.Endpoint())
		require.NoError(s.t, err)
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			s.Port = tcp.Addr().(*net.TCPAddr).Port
			udp.Close()
		}
		tcp.Close()
	}
}

func (s *Server) launch(cmd *exec.Cmd) {
	log, err := os.Create(s.path("log"))
	require.NoError(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(s.t, cmd.Start())
	ended := make(chan struct{})
	s.process, s.ended = cmd.Process, ended
	go func() { _ = cmd.Wait(); close(ended) }()
}

// await waits until the log has the text more often than before.
func (s *Server) await(text string, before int) {
	s.t.Helper()
	for deadline := time.After(30 * time.Second); strings.Count(s.Log(), text) <= before; {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-s.ended:
			s.t.Fatalf("dnsmasq ended:\n%s", s.Log())
		case <-deadline:
			s.t.Fatalf("dnsmasq did not log %q:\n%s", text, s.Log())
		}
	}
}

// Stop kills the server.
func (s *Server) Stop() {
	if s.process != nil {
		_ = os.Remove(s.path("pid")) // so that ReloadCommand never signals an unrelated process
		_ = s.process.Kill()
		<-s.ended
		s.process = nil
	}
}

// Log is what the server has logged since it last started.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.path("log"))
	return string(log)
}

// Lookup asks for a name's IPv4 addresses over UDP, as a client does. They come sorted, with their TTL.
func (s *Server) Lookup(name string) (addresses []string, ttl time.Duration, err error) {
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
