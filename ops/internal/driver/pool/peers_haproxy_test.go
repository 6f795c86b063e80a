//go:build peers

package pool_test

import (
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/haproxy"
)

// greet listens on the servers' addresses, on one port. Each sends its name, and stays until the client goes.
func greet(t *testing.T, servers ...pool.Server) (port int) {
	text := "0"
	for _, s := range servers {
		l, err := net.Listen("tcp", net.JoinHostPort(s.Address, text))
		require.NoError(t, err)
		t.Cleanup(func() { l.Close() })
		port = l.Addr().(*net.TCPAddr).Port
		_, text, _ = net.SplitHostPort(l.Addr().String())
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go func() { _, _ = io.WriteString(conn, s.Name); _, _ = io.Copy(io.Discard, conn); conn.Close() }()
			}
		}()
	}
	return port
}

func call(t *testing.T, proxy *haproxy.Server) (net.Conn, string) {
	conn, err := net.Dial("tcp", proxy.Endpoint())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	name := make([]byte, len("webN"))
	_, err = io.ReadFull(conn, name)
	require.NoError(t, err)
	return conn, string(name)
}

func target(s pool.Server, port int, options string) haproxy.Target {
	return haproxy.Target{Name: s.Name, Address: s.Address, Port: port, Options: options}
}

func TestPeerHAProxyConforms(t *testing.T) {
	s, port := here(t), greet(t, web1, web2, web6)
	empty := haproxy.Start(t, haproxy.Config{})
	conform(t, 0, func() pool.Driver { return s.open(proxyKeys+", port: %d", empty.Socket(), port) })

	static := haproxy.Start(t, haproxy.Config{Balance: "source", Targets: []haproxy.Target{
		target(web1, port, "disabled check"), target(web6, port, "disabled"),
		target(pool.Server{Name: "web2", Address: "127.77.0.99"}, port, "disabled"),
	}})
	conform(t, 0, func() pool.Driver { return s.open(proxyKeys, static.StatsEndpoint()) })
}

func TestPeerHAProxyDrains(t *testing.T) {
	port := greet(t, web1, web2)
	proxy := haproxy.Start(t, haproxy.Config{Targets: []haproxy.Target{target(web1, port, "check")}})
	d := here(t).open(proxyKeys, proxy.Socket())
	first := func() fleet.PoolEntry {
		entries, err := d.List(t.Context())
		require.NoError(t, err)
		return entries[0]
	}
	held, _ := call(t, proxy)
	require.NoError(t, d.Add(t.Context(), web2))
	require.Eventually(t, func() bool { return strings.Count(proxy.Ask("show stat"), "L4OK") == 2 }, patience, tick)
	require.NoError(t, d.Withdraw(t.Context(), web1))
	for range 4 {
		_, name := call(t, proxy)
		assert.Equal(t, "web2", name)
	}
	assert.Equal(t, "waiting for 1 connection to end", firstWait(t, d, web1))
	assert.Equal(t, fleet.PoolEntry{Name: "web1", Address: web1.Address, Draining: true}, first())
	require.NoError(t, d.Settle(t.Context(), web1, func(string) { held.Close() }))
	assert.Equal(t, fleet.PoolEntry{Name: "web1", Address: web1.Address}, first())

	proxy.Reload()
	assert.Equal(t, []string{web1.Address}, in(t, d), "a reload forgets both changes")
	proxy.Ask("set server api/web1 health down")
	assert.True(t, first().In, "health has no say")
	proxy.Stop()
	fails(t, listError(t, d), fault.Transient, "connection refused")
	proxy.Reload()
	assert.True(t, first().In)
}

func TestPeerHAProxyRefusals(t *testing.T) {
	s, port := here(t), greet(t, web1, web2)
	for cause, config := range map[string]haproxy.Config{
		"has level operator": {Level: "operator"}, "no backend api": {Backend: "other"},
	} {
		fails(t, listError(t, s.open(proxyKeys, haproxy.Start(t, config).Socket())), fault.Permanent, cause)
	}
	for cause, config := range map[string]haproxy.Config{
		"set the pool's port":      {},
		"static balance algorithm": {Balance: "source", Targets: []haproxy.Target{target(web1, port, "")}},
		"speaks TLS":               {Targets: []haproxy.Target{target(web1, port, "ssl verify none")}},
		"which is node web1": {Targets: []haproxy.Target{
			target(pool.Server{Name: "web2", Address: web1.Address}, port, ""),
		}},
	} {
		fails(t, s.open(proxyKeys, haproxy.Start(t, config).Socket()).Add(t.Context(), web2), fault.Permanent, cause)
	}
}

func TestPeerHAProxyAddsAServerLikeItsSiblings(t *testing.T) {
	port := greet(t, web1)
	backend, err := net.Listen("tcp", net.JoinHostPort(web2.Address, strconv.Itoa(port)))
	require.NoError(t, err)
	defer backend.Close()
	proxy := haproxy.Start(t, haproxy.Config{Targets: []haproxy.Target{target(web1, port, "weight 100 send-proxy")}})
	d := here(t).open(proxyKeys+", options: send-proxy", proxy.Socket())
	require.NoError(t, d.Add(t.Context(), web2))
	assert.Equal(t, "100 (initial 100)", proxy.Ask("get weight api/web2"))
	require.NoError(t, d.Withdraw(t.Context(), web1))
	client, err := net.Dial("tcp", proxy.Endpoint())
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, backend.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	check, err := backend.Accept()
	require.NoError(t, err)
	defer check.Close()
	require.NoError(t, check.SetDeadline(time.Now().Add(patience)))
	first, _ := io.ReadAll(io.LimitReader(check, 5))
	assert.Equal(t, "PROXY", string(first))
}

func TestPeerHAProxyWithSeverityOutput(t *testing.T) {
	s, port := here(t), greet(t, web1, web2, web6)
	for _, format := range []string{"number", "string"} {
		proxy := haproxy.Start(t, haproxy.Config{Level: "admin severity-output " + format})
		conform(t, 0, func() pool.Driver { return s.open(proxyKeys+", port: %d", proxy.Socket(), port) })
		other := s.open("driver: haproxy, socket: %q, backend: other", proxy.Socket())
		fails(t, listError(t, other), fault.Permanent, "has no backend other")
	}
}
