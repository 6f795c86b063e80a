//go:build peers

// Package dnsmasq runs a real dnsmasq on loopback for tests. It answers from one hosts file, and asks nobody.
package dnsmasq

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/nameserver"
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
	*nameserver.Process
}

// Start returns a server that is answering. It is stopped and removed when the test ends.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	s := &Server{config, nameserver.New(t, "dnsmasq", "dnsmasq-base", config.Address, config.Port)}
	s.Address, s.Port = s.Listens()
	require.NoError(t, os.WriteFile(s.File(), []byte(s.Hosts), 0o644))
	t.Cleanup(s.Stop)
	s.Reload()
	return s
}

// File is the path of the hosts file.
func (s *Server) File() string { return s.Path("pool.hosts") }

// ReloadCommand is a script that makes the server read the file again. Like systemctl reload, it only
// sends a signal. It fails while the server is stopped.
func (s *Server) ReloadCommand() string {
	return fmt.Sprintf(`read -r pid <'%s' && kill -HUP "$pid"`, s.Path("pid"))
}

// Reload makes the server read the file, and waits until it has. After Stop, it starts the server again.
func (s *Server) Reload() {
	s.Load("read "+s.File(), "--keep-in-foreground", "--conf-file="+os.DevNull,
		"--log-facility=-", "--user=root", "--group=root",
		"--pid-file="+s.Path("pid"), "--bind-interfaces", "--listen-address="+s.Address, "--port="+strconv.Itoa(s.Port),
		"--no-resolv", "--local=/#/", "--no-hosts", "--addn-hosts="+s.File(),
		fmt.Sprintf("--local-ttl=%d", s.TTL/time.Second))
}

// Stop kills the server.
func (s *Server) Stop() {
	_ = os.Remove(s.Path("pid")) // so that ReloadCommand never signals an unrelated process
	s.Process.Stop()
}
