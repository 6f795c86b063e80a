//go:build peers

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/haproxy"
)

// A balanced site is two lab nodes behind a real HAProxy, whose health checks go to listeners of the test.
type balanced struct {
	*labSite
	proxy     *haproxy.Server
	listeners map[string]net.Listener
}

const webPort = 18080

func newBalanced(t *testing.T, extra string) *balanced {
	b := &balanced{listeners: map[string]net.Listener{}}
	b.labSite = newLab(t, counted+extra+"pools:\n  web: {driver: haproxy, socket: SOCKET, backend: api}\n",
		nodes("workflow: base, pools: [web]", "a", "b"))
	var targets []haproxy.Target
	for _, name := range b.Nodes() {
		b.listen(name)
		targets = append(targets, haproxy.Target{
			Name: name, Address: b.Address(name), Port: webPort, Options: "check inter 200ms fall 1 rise 1",
		})
	}
	b.proxy = haproxy.Start(t, haproxy.Config{Targets: targets})
	b.edit("SOCKET", b.proxy.Socket())
	b.run(0, "apply", "--yes")
	return b
}

func (b *balanced) listen(name string) {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", b.Address(name), webPort))
	require.NoError(b.t, err)
	b.t.Cleanup(func() { listener.Close() })
	b.listeners[name] = listener
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
}

// view is HAProxy's own word for the server, such as UP, DOWN or MAINT.
func (b *balanced) view(name string) string {
	for line := range strings.Lines(b.proxy.Ask("show stat")) {
		if strings.HasPrefix(line, "api,"+name+",") {
			return strings.Split(line, ",")[17]
		}
	}
	return ""
}

func (b *balanced) awaitView(name, want string) {
	require.Eventually(b.t, func() bool { return b.view(name) == want }, patience, 20*time.Millisecond)
}

func TestPeerTheLastEntryThatServesIsNotDrained(t *testing.T) {
	t.Parallel()
	b := newBalanced(t, "")
	refused := func(why string) {
		t.Helper()
		for _, args := range [][]string{{"drain", "a", "--yes"}, {"reboot", "a", "--yes"}, {"teardown", "a", "--confirm", "a"}} {
			assert.Contains(t, b.run(3, args...), "b "+why)
		}
		assert.Equal(t, "UP", b.view("a"))
	}
	b.proxy.Ask("set weight api/b 0")
	refused("has weight 0")
	b.proxy.Ask("set weight api/b 1")

	b.listeners["b"].Close()
	b.awaitView("b", "DOWN")
	refused("fails the pool's health check")
	b.listen("b")
	b.awaitView("b", "UP")

	b.SetPower("b", false)
	refused("is powered off")
	b.run(0, "apply", "--yes")
	b.run(0, "drain", "a", "--yes")
	assert.Equal(t, "MAINT", b.view("a"))
}

func TestPeerAWaveWaitsUntilTheBalancerSeesItsNodeUp(t *testing.T) {
	t.Parallel()
	b := newBalanced(t, "")
	write(t, b.Path("a", "sick"), "") // which holds it out of the pool while its listener is closed
	reboot := b.start("reboot", "a", "b", "--yes")
	reboot.awaitOutput("a: wait until it is healthy")
	b.listeners["a"].Close()
	require.NoError(t, os.Remove(b.Path("a", "sick")))
	reboot.awaitOutput("waiting for pool web to see it up")
	assert.Equal(t, "UP", b.view("b"))
	assert.NotContains(t, reboot.output(), "b: withdraw")
	b.listen("a")
	reboot.exits(0)
}

func TestPeerASilentPoolDoesNotCountAsDrained(t *testing.T) {
	t.Parallel()
	b := newBalanced(t, "defaults: {timeouts: {drain: 3s, power: 3s}}\n")
	b.fault("a", "ignore-soft-off", true)
	reboot := b.start("reboot", "a", "--yes")
	reboot.awaitOutput("a: shut down")
	b.proxy.Suspend()
	assert.Contains(t, reboot.exits(1).output(), "pool web may be sending it traffic again")
	assert.True(t, b.Powered("a"))
}

func TestPeerTheRecordFollowsARenamedPool(t *testing.T) {
	t.Parallel()
	b := newBalanced(t, "")
	b.edit("[web]", "[www]", "  web:", "  www:")
	b.run(0, "apply", "--yes")
	b.run(0, "reboot", "--all", "--yes")
	b.run(0, "drain", "a", "--yes")
	assert.Equal(t, "MAINT", b.view("a"))
	b.run(0, "join", "a", "--yes")
	b.awaitView("a", "UP")
}
