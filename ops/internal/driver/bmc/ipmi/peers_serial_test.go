//go:build peers

package ipmi

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

// simWithPort returns a controller, and the machine's end of the serial line.
func simWithPort(t *testing.T, d dial.Dialer) (bmc.Controller, net.Conn) {
	t.Parallel()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	sim := ipmisim.Start(t, ipmisim.Config{SerialPort: listener.Addr().String()})
	require.NoError(t, listener.SetDeadline(time.Now().Add(patient)))
	port, err := listener.Accept()
	require.NoError(t, err)
	require.NoError(t, port.SetDeadline(time.Now().Add(3*patient)))
	n := NewNetwork(d)
	t.Cleanup(func() { n.Close(); port.Close() })
	return n.Controller(testNode(t, sim.Addr().String(), sim.User, sim.Password, patient)), port
}

func converse(t *testing.T, con io.ReadWriter, port net.Conn, size int) {
	t.Helper()
	shown, typed := noise(1, size), noise(2, size)
	_, err := port.Write(shown)
	require.NoError(t, err)
	_, err = con.Write(typed)
	require.NoError(t, err)
	requireOutput(t, con, shown)
	requireOutput(t, port, typed)
}

func TestPeerSerialConsole(t *testing.T) {
	c, port := simWithPort(t, &dial.Direct{})
	first := openConsole(t, c, bmc.IfFree)
	converse(t, first, port, 20000)
	requirePower(t, c, fleet.PowerOff)
	_, err := c.(bmc.Serial).Console(t.Context(), bmc.IfFree)
	require.ErrorIs(t, err, bmc.ErrHeld)

	second := openConsole(t, c, bmc.Take)
	_, err = io.ReadAll(first)
	assert.ErrorIs(t, err, bmc.ErrTaken)
	require.NoError(t, first.Close())
	converse(t, second, port, 100)

	require.NoError(t, second.Close())
	converse(t, openConsole(t, c, bmc.IfFree), port, 100)
}

func TestPeerSerialConsoleOnABadLink(t *testing.T) {
	c, port := simWithPort(t, &badLink{})
	converse(t, openConsole(t, c, bmc.IfFree), port, 400)
}
