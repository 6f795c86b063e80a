//go:build peers

// Package bind runs a real BIND on loopback for tests. It is the primary of one zone, and asks and tells nobody.
package bind

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/nameserver"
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
	*nameserver.Process
	t testing.TB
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
	s := &Server{config, nameserver.New(t, "named", "bind9", config.Address, config.Port), t}
	s.Address, s.Port = s.Listens()
	s.Zone = cmp.Or(s.Zone, "dc1.example")
	signing := ""
	if s.Signed {
		signing = "inline-signing yes; dnssec-policy default; "
	}
	apex := "$TTL 1\n@ SOA ns admin 1 3600 600 86400 1\n@ NS ns\nns A " + s.Address + "\n"
	for name, text := range map[string]string{
		"named.conf": fmt.Sprintf(configuration,
			s.Path("."), s.Port, s.Address, Key, Secret, ReaderKey, s.Zone, signing),
		"root": apex,
		"zone": apex + strings.Join(s.Records, "\n") + "\n",
	} {
		require.NoError(t, os.WriteFile(s.Path(name), []byte(text), 0o600))
	}
	s.Reload()
	return s
}

// Journal is the path of a file that appears when an update first changes the zone.
func (s *Server) Journal() string { return s.Path("zone.jnl") }

// Reload reads the configuration again or, after Stop, starts the server. Updates outlive both.
func (s *Server) Reload() {
	s.t.Helper()
	s.Load(" running\n", "-g", "-4", "-n", "1", "-c", s.Path("named.conf"))
	require.Contains(s.t, s.Log(), fmt.Sprintf("%s#%d", s.Address, s.Port),
		"BIND listens only on an interface's own addresses")
}
