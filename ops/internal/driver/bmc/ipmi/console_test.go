package ipmi

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	core "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	opensSerial = "06 48 01 01 c4 00 00 00"
	freesSerial = "06 49 01 01 00 00 00 00"
)

// wired is a fake BMC's hardware, with a serial port.
func wired() (*mock.HAL, *mock.FakeConsoleConn) {
	board, port := mock.New(), &mock.FakeConsoleConn{}
	board.SetConsole(&mock.Console{Conn: port})
	return board, port
}

func serialFake(t *testing.T, d dial.Dialer, timeout time.Duration) (*fake, *mock.FakeConsoleConn, *controller) {
	t.Parallel()
	board, port := wired()
	f := serveFake(t, hooks{}, core.New(core.DeviceInfo{}, [16]byte{1}, board))
	require.Zero(t, f.core.SOL.Config().SetParam(4, []byte{7, 25})) // as many repeats as there can be, 250 ms apart
	n := NewNetwork(d)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return f, port, n.Controller(testNode(t, f.LocalAddr().String(), "admin", "secret", timeout)).(*controller)
}

func openConsole(t *testing.T, c bmc.Controller, claim bmc.Claim) io.ReadWriteCloser {
	t.Helper()
	con, err := c.(bmc.Serial).Console(t.Context(), claim)
	require.NoError(t, err)
	deadline := time.AfterFunc(3*patient, func() { con.Close() })
	t.Cleanup(func() { deadline.Stop(); con.Close() })
	return con
}

func requireOutput(t *testing.T, con io.Reader, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(con, got)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// badLink loses and repeats a fifth each of the console's packets, both ways, and delays a fifth of the BMC's.
// Ours are not delayed: a BMC remembers only the last number, so it takes a repeat that was overtaken for new keys.
type badLink struct {
	dial.Direct
	net.PacketConn
	mu       sync.Mutex
	luck     *rand.Rand
	held     [][]byte
	arrived  [][]byte
	lastFrom net.Addr
}

func (l *badLink) ListenPacket(ctx context.Context) (_ net.PacketConn, err error) {
	l.luck = rand.New(rand.NewPCG(1, 2))
	l.PacketConn, err = l.Direct.ListenPacket(ctx)
	return l, err
}

func (l *badLink) carry(packet []byte, inbound bool) (delivered [][]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	packet = slices.Clone(packet)
	if kindOf(packet) != payloadSerial {
		return [][]byte{packet}
	}
	switch l.luck.IntN(5) {
	case 0:
		return nil
	case 1:
		delivered = [][]byte{packet, packet}
	case 2:
		if inbound {
			l.held = append(l.held, packet)
			return nil
		}
		fallthrough
	default:
		delivered = [][]byte{packet}
	}
	if inbound {
		delivered, l.held = append(delivered, l.held...), nil
	}
	return delivered
}

func (l *badLink) WriteTo(p []byte, to net.Addr) (int, error) {
	for _, packet := range l.carry(p, false) {
		_, _ = l.PacketConn.WriteTo(packet, to)
	}
	return len(p), nil
}

func (l *badLink) ReadFrom(buf []byte) (int, net.Addr, error) {
	for len(l.arrived) == 0 {
		n, from, err := l.PacketConn.ReadFrom(buf)
		if err != nil {
			return 0, nil, err
		}
		l.arrived, l.lastFrom = l.carry(buf[:n], true), from
	}
	n := copy(buf, l.arrived[0])
	l.arrived = l.arrived[1:]
	return n, l.lastFrom, nil
}

func TestNoByteIsLostOrDoubledOnABadLink(t *testing.T) {
	_, port, c := serialFake(t, &badLink{}, patient)
	con := openConsole(t, c, bmc.IfFree)
	// Enough for each side's numbers to come round.
	shown, typed := noise(1, 4100), noise(2, 4100)
	port.FeedRX(shown)
	var writer sync.WaitGroup
	writer.Go(func() {
		_, err := con.Write(typed)
		assert.NoError(t, err)
	})
	requireOutput(t, con, shown)
	writer.Wait()
	assert.Equal(t, string(typed), port.TXString())
	port.FeedRX([]byte("end"))
	requireOutput(t, con, []byte("end"))
}

func TestAHeldConsoleIsTakenOnlyOnRequest(t *testing.T) {
	f, port, c := serialFake(t, &dial.Direct{}, patient)
	first := openConsole(t, c, bmc.IfFree)
	_, err := c.Console(t.Context(), bmc.IfFree)
	require.ErrorIs(t, err, bmc.ErrHeld)
	assert.Zero(t, f.count(freesSerial))
	requirePower(t, c, fleet.PowerOff)

	second := openConsole(t, c, bmc.Take)
	_, err = io.ReadAll(first)
	require.ErrorIs(t, err, bmc.ErrTaken)
	require.NoError(t, first.Close())
	port.FeedRX([]byte("still mine"))
	requireOutput(t, second, []byte("still mine"))

	require.NoError(t, second.Close())
	assert.Eventually(t, func() bool { return f.core.SOL.ActiveSessionID(1) == 0 }, patient, time.Millisecond)
	_, err = second.Write([]byte("late"))
	assert.Error(t, err)
}

func TestALostReplyIsNotTakenForSomeoneElse(t *testing.T) {
	f, port, c := serialFake(t, &dial.Direct{}, patient)
	lost := false
	f.set(hooks{reply: func(reply []byte) [][]byte {
		if !lost && slices.Contains(f.commands, opensSerial) {
			lost = true
			return nil
		}
		return [][]byte{reply}
	}})
	_, err := openConsole(t, c, bmc.IfFree).Write([]byte("hello"))
	require.NoError(t, err)
	assert.Equal(t, "hello", port.TXString())
	assert.Zero(t, f.count(freesSerial))
}

func TestAnIdleConsoleIsKeptAliveUntilItsBMCDies(t *testing.T) {
	f, _, c := serialFake(t, &dial.Direct{}, brief)
	con := openConsole(t, c, bmc.IfFree)
	require.Eventually(t, func() bool { return f.count("06 4b 01 01") >= 2 }, patient, time.Millisecond)
	f.set(hooks{drop: func(packet) bool { return true }})
	_, err := io.ReadAll(con)
	require.ErrorContains(t, err, "stopped answering")
	assert.Equal(t, fault.Transient, fault.KindOf(err))
}

func TestASpareConsoleGivesUpTheLastSession(t *testing.T) {
	f, _, c := serialFake(t, &dial.Direct{}, patient)
	full := func(reply []byte) [][]byte {
		if kindOf(reply) == payloadOpenReply && f.core.SOL.ActiveSessionID(1) != 0 {
			reply[17] = byte(statusNoResources)
		}
		return [][]byte{reply}
	}
	con := openConsole(t, c, bmc.Spare)
	f.set(hooks{reply: full})
	requirePower(t, c, fleet.PowerOff)
	_, err := io.ReadAll(con)
	assert.ErrorContains(t, err, "no session to spare")
}

func TestSerialOverLANSwitchedOff(t *testing.T) {
	t.Parallel()
	_, c := connect(t, patient, hooks{})
	_, err := c.Console(t.Context(), bmc.Take)
	require.ErrorContains(t, err, "has Serial over LAN switched off")
	assert.Equal(t, fault.Permanent, fault.KindOf(err))
}

func TestAConsoleWithAWrongPasswordTriesOnce(t *testing.T) {
	f := startFake(t, hooks{})
	c := testNetwork(t).Controller(testNode(t, f.LocalAddr().String(), "admin", "wrong", patient))
	for range 3 {
		_, err := c.(bmc.Serial).Console(t.Context(), bmc.IfFree)
		require.Equal(t, fault.Rejected, fault.KindOf(err))
	}
	assert.Equal(t, 1, f.logins())
}
