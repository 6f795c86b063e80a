//go:build peers

// Package bind runs a real BIND on loopback for tests. It is the primary of one zone, and asks and tells nobody.
package bind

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

// The keys that every server knows. Both are hmac-sha256 and have the same secret.
const (
	Key       = "rackhand" // may change every address record in the zone
	ReaderKey = "reader"   // may change nothing
	Secret    = "cmFja2hhbmQncyB0ZXN0cyBzaWduIHdpdGggdGhpcyE="
)

// Config describes a server. Every field is optional.
type Config struct {
	// Address is 127.0.0.1 if empty. BIND listens only on addresses that an interface has been given,
	// so another one on loopback needs a network namespace in which it was added.
	Address string
	Port    int      // a free one if zero
	Zone    string   // "dc1.example" if empty
	Records []string // lines of the zone file, such as "api 5 A 127.0.0.2"
	Signed  bool     // with inline signing
}

// Server is a BIND.
type Server struct {
	Config
	t       testing.TB
	dir     string
	process *os.Process
	ended   chan struct{}
}

// The server is the root's primary too, so it has no hints to prime from.
const configuration = `options {
	directory "%s";
	listen-on port %d { %s; };
	listen-on-v6 { none; };
	query-source address %[3]s;
	recursion no;
	notify no;
	dnssec-validation no;
	allow-transfer { none; };
	automatic-interface-scan no;
	pid-file none;
	session-keyfile none;
};
controls { };
key "%s" { algorithm hmac-sha256; secret "%s"; };
key "%s" { algorithm hmac-sha256; secret "%[5]s"; };
zone "." { type primary; file "root"; };
zone "%[7]s" { type primary; file "zone"; update-policy { grant %[4]s zonesub A AAAA; }; %[8]s};
`

// Start returns a server that is answering. It is stopped and removed when the test ends.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	_, err := exec.LookPath("named")
	require.NoError(t, err, "apt-get install bind9")
	s := &Server{Config: config, t: t, dir: t.TempDir()}
	s.Address, s.Zone = cmp.Or(s.Address, "127.0.0.1"), cmp.Or(s.Zone, "dc1.example")
	require.True(t, net.ParseIP(s.Address).IsLoopback(), "%s is not a loopback address", s.Address)
	s.choosePort()
	signing := ""
	if s.Signed {
		signing = "inline-signing yes; dnssec-policy default; "
	}
	apex := "$TTL 1\n@ SOA ns admin 1 3600 600 86400 1\n@ NS ns\nns A " + s.Address + "\n"
	for name, text := range map[string]string{
		"named.conf": fmt.Sprintf(configuration, s.dir, s.Port, s.Address, Key, Secret, ReaderKey, s.Zone, signing),
		"root":       apex,
		"zone":       apex + strings.Join(s.Records, "\n") + "\n",
	} {
		require.NoError(t, os.WriteFile(s.path(name), []byte(text), 0o600))
	}
	t.Cleanup(s.Stop)
	s.Reload()
	return s
}

// Journal is the path of a file that appears when an update first changes the zone.
func (s *Server) Journal() string { return s.path("zone.jnl") }

// Reload reads the configuration again or, after Stop, starts the server. Updates outlive both.
func (s *Server) Reload() {
	s.t.Helper()
	const ready = " running\n"
	if s.process != nil {
		before := strings.Count(s.Log(), ready)
		require.NoError(s.t, s.process.Signal(syscall.SIGHUP))
		s.await(ready, before)
		return
	}
	s.launch(exec.Command("named", "-g", "-4", "-n", "1", "-c", s.path("named.conf")))
	s.await(ready, 0)
	require.Contains(s.t, s.Log(), fmt.Sprintf("%s#%d", s.Address, s.Port),
		"BIND listens only on an interface's own addresses")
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
			s.t.Fatalf("BIND ended:\n%s", s.Log())
		case <-deadline:
			s.t.Fatalf("BIND did not log %q:\n%s", text, s.Log())
		}
	}
}

// Stop kills the server.
func (s *Server) Stop() {
	if s.process != nil {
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
