package ipmi

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// counter counts sockets, and the datagrams that go through them.
type counter struct {
	dial.Direct
	sockets, sent, received atomic.Int64
}

type countedConn struct {
	*net.UDPConn
	counter *counter
}

func (c *counter) ListenPacket(ctx context.Context) (net.PacketConn, error) {
	c.sockets.Add(1)
	conn, err := c.Direct.ListenPacket(ctx)
	if err != nil {
		return nil, err
	}
	return countedConn{conn.(*net.UDPConn), c}, nil
}

func (c countedConn) WriteTo(p []byte, to net.Addr) (int, error) {
	c.counter.sent.Add(1)
	return c.UDPConn.WriteTo(p, to)
}

func (c countedConn) ReadFrom(p []byte) (int, net.Addr, error) {
	defer c.counter.received.Add(1)
	return c.UDPConn.ReadFrom(p)
}

func like(node *inventory.Node, i int, address string) *inventory.Node {
	n, b := *node, *node.BMC
	n.Name, n.BMC, b.Address = fmt.Sprint("n", i), &b, "ipmi://"+address
	return &n
}

func TestControllersAreCheapAndKept(t *testing.T) {
	var d counter
	n := NewNetwork(&d)
	node := testNode(t, "127.0.0.1:9", "admin", "secret", patient)
	before := runtime.NumGoroutine()
	for i := range 10_000 {
		n.Controller(like(node, i, "127.0.0.1:9"))
	}
	assert.Same(t, n.Controller(node), n.Controller(node))
	assert.Less(t, runtime.NumGoroutine(), before+10)
	assert.Less(t, len(n.ports), 100)
	require.NoError(t, n.Close())
	assert.Zero(t, d.sockets.Load())
}

func TestBurstLosesNothingAndCloseEndsEverySession(t *testing.T) {
	const size = 1000
	var d counter
	n := NewNetwork(&d)
	defer n.Close()
	node := testNode(t, "127.0.0.1:9", "admin", "secret", patient)
	var fakes []*fake
	var controllers []bmc.Controller
	for i := range size {
		fakes = append(fakes, startFake(t, hooks{}))
		controllers = append(controllers, n.Controller(like(node, i, fakes[i].LocalAddr().String())))
	}
	var group sync.WaitGroup
	for _, c := range controllers {
		group.Go(func() {
			_, err := c.Power(t.Context())
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.EqualValues(t, 8, d.sockets.Load())
	// Repeats on a loaded machine may go unanswered, but a full buffer would lose far more.
	require.Eventually(t, func() bool { return d.received.Load() >= d.sent.Load()*9/10 }, patient, time.Millisecond)
	t.Logf("%d datagrams sent, %d received", d.sent.Load(), d.received.Load())

	require.NoError(t, n.Close())
	for i, f := range fakes {
		want := fmt.Sprintf("06 3c % x",
			le.AppendUint32(nil, le.Uint32(f.received(payloadRAKP1)[len(f.received(payloadRAKP1))-1][4:])))
		require.Eventually(t, func() bool { return f.count(want) > 0 }, patient, time.Microsecond, "BMC %d", i)
	}
}

func TestCallsShareOneSession(t *testing.T) {
	f, c := connect(t, patient, hooks{})
	var group sync.WaitGroup
	for range 100 {
		group.Go(func() { assert.NoError(t, c.SetPower(t.Context(), bmc.On)) })
	}
	group.Wait()
	assert.Equal(t, 1, f.logins())
}

func TestCloseEndsCallsUnderWay(t *testing.T) {
	f := startFake(t, hooks{})
	n := testNetwork(t)
	c := n.Controller(testNode(t, f.LocalAddr().String(), "admin", "secret", time.Hour))
	requirePower(t, c, fleet.PowerOff)
	f.set(hooks{drop: func(packet) bool { return true }})
	before := len(f.received(payloadCommand))
	done := make(chan error)
	go func() { done <- c.SetPower(t.Context(), bmc.On) }()
	require.Eventually(t, func() bool { return len(f.received(payloadCommand)) > before }, patient, time.Millisecond)
	require.NoError(t, n.Close())
	require.Error(t, <-done)
	requireFault(t, c, fault.Permanent, "closing")
}

func TestBrokenSocketIsReplaced(t *testing.T) {
	_, c := connect(t, patient, hooks{})
	requirePower(t, c, fleet.PowerOff)
	socket := c.session.transport.socket
	require.NoError(t, socket.conn.Close())
	<-socket.broken
	requirePower(t, c, fleet.PowerOff)
}
