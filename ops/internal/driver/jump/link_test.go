package jump

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/jump/jumptest"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func newLink(t *testing.T, hops ...inventory.Hop) *Link {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	l := New(hops)
	t.Cleanup(func() { l.Close() })
	return l
}

func echoTCP(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	return listener
}

func echoes(ctx context.Context, l *Link, address string) error {
	conn, err := l.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "hello")
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 5))
	}
	return err
}

func TestDialsShareOneLazyLoginOnEachHop(t *testing.T) {
	outer, inner := jumptest.Start(t), jumptest.Start(t)
	inner.Names = map[string]string{"node.invalid": "127.0.0.1"}
	l := newLink(t, outer.Hop, inner.Hop)
	assert.False(t, l.Status().Up)
	assert.Zero(t, outer.Connections.Load())
	address := fmt.Sprint("node.invalid:", echoTCP(t).Addr().(*net.TCPAddr).Port)
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() { assert.NoError(t, echoes(t.Context(), l, address)) })
	}
	wg.Wait()
	assert.EqualValues(t, 1, outer.Connections.Load())
	assert.EqualValues(t, 1, inner.Connections.Load())
	assert.True(t, l.Status().Up)
}

func TestATargetLooksAsItDoesOnADirectDial(t *testing.T) {
	l, target := newLink(t, jumptest.Start(t).Hop), echoTCP(t)
	conn, err := l.DialContext(t.Context(), "tcp", target.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetReadDeadline(time.Now()))
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

	target.Close()
	_, err = l.DialContext(t.Context(), "tcp", target.Addr().String())
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	assert.ErrorAs(t, err, new(*net.OpError))
}

func TestForbiddenForwardingSaysWhatToChange(t *testing.T) {
	s := jumptest.Start(t)
	s.Forbid = true
	err := echoes(t.Context(), newLink(t, s.Hop), echoTCP(t).Addr().String())
	assert.ErrorIs(t, err, dial.ErrForbidden)
	assert.ErrorContains(t, err, "AllowTcpForwarding")
}

func TestADialWaitsOutAnOutage(t *testing.T) {
	s, address := jumptest.Start(t), echoTCP(t).Addr().String()
	l := newLink(t, s.Hop)
	mark, err := l.Await(t.Context(), 0)
	require.NoError(t, err)
	assert.True(t, l.Held(t.Context(), mark))

	s.SetDown(true)
	assert.False(t, l.Held(t.Context(), mark))
	_, err = l.Await(t.Context(), 0)
	assert.ErrorContains(t, err, "jump host 127.0.0.1")
	assert.NotNil(t, l.Status().Problem)
	dialled := make(chan error, 1)
	go func() { dialled <- echoes(t.Context(), l, address) }()
	require.Eventually(t, func() bool { return s.Connections.Load() > 2 }, time.Minute, time.Millisecond)
	s.SetDown(false)
	require.NoError(t, <-dialled)
	assert.False(t, l.Held(t.Context(), mark), "it is another connection")
}

func TestASilentConnectionIsReplaced(t *testing.T) {
	s := jumptest.Start(t)
	l := newLink(t, s.Hop)
	l.keepAlive = 100 * time.Millisecond
	mark, err := l.Await(t.Context(), 0)
	require.NoError(t, err)
	s.Freeze()
	assert.False(t, l.Held(t.Context(), mark))
	assert.NoError(t, echoes(t.Context(), l, echoTCP(t).Addr().String()))
}

func TestARefusedLoginIsTriedAgainOnlyWhenAsked(t *testing.T) {
	s := jumptest.Start(t)
	s.Hop.User = "nobody"
	l := newLink(t, s.Hop)
	for tries := 1; tries <= 2; tries++ {
		for range 3 {
			_, err := l.Await(t.Context(), Patience)
			assert.ErrorContains(t, err, `rejected user "nobody"`)
			assert.Equal(t, fault.Rejected, fault.KindOf(err))
		}
		assert.EqualValues(t, tries, s.Connections.Load())
		l.ResetAuth()
	}
}

func TestAnUnknownKeyStopsTheChainUntilItIsTrusted(t *testing.T) {
	outer, inner := jumptest.Start(t), jumptest.Start(t)
	require.NoError(t, os.Remove(inner.Hop.KnownHosts))
	l, fingerprint := newLink(t, outer.Hop, inner.Hop), ssh.FingerprintSHA256(inner.HostKey)
	_, err := l.Await(t.Context(), Patience)
	assert.ErrorContains(t, err, "rackhand trust-jump "+fingerprint)
	_, err = l.Trust(t.Context(), "SHA256:another")
	assert.ErrorContains(t, err, "nothing was pinned")
	assert.NoFileExists(t, inner.Hop.KnownHosts)
	assert.Zero(t, inner.Logins.Load())

	_, err = l.Trust(t.Context(), fingerprint)
	require.NoError(t, err)
	_, err = newLink(t, outer.Hop, inner.Hop).Await(t.Context(), 0)
	assert.NoError(t, err)
}

func TestSocketsShareOneRelayWhichComesBackWithTheLink(t *testing.T) {
	s := jumptest.Start(t)
	l := newLink(t, s.Hop)
	bmc, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer bmc.Close()
	require.NoError(t, bmc.SetDeadline(time.Now().Add(time.Minute)))
	for relays := 1; relays <= 2; relays++ {
		_, err = l.Await(t.Context(), Patience)
		require.NoError(t, err)
		var socket net.PacketConn
		for range 20 {
			socket, err = l.ListenPacket(t.Context())
			require.NoError(t, err)
			_, err = socket.WriteTo([]byte("ping"), bmc.LocalAddr())
			require.NoError(t, err)
			_, _, err = bmc.ReadFrom(make([]byte, 9))
			require.NoError(t, err)
		}
		assert.EqualValues(t, relays, s.Commands.Load())
		mark, _ := l.Await(t.Context(), 0)
		s.SetDown(true)
		_, _, err = socket.ReadFrom(make([]byte, 9))
		assert.ErrorContains(t, err, "has ended")
		assert.False(t, l.Held(t.Context(), mark))
		s.SetDown(false)
	}
}

func TestARelayThatWontStartSaysWhy(t *testing.T) {
	for want, c := range map[string]struct {
		stdout, stderr string
		status         uint32
	}{
		"not installed on jump host 127.0.0.1 (./my bin/rackhand)": {stderr: "sh: 1: rackhand: not found\n", status: 127},
		"too old": {stderr: "rackhand: unknown command \"relay\"\nSee 'rackhand --help'.\n",
			status: 4},
		"upgrade it there":                     {stdout: "rackhand relay protocol 0\n"},
		"upgrade rackhand here":                {stdout: "Welcome!\nrackhand relay protocol 99\n"},
		"ended at once: sh: Permission denied": {stderr: "sh: Permission denied\n", status: 126},
	} {
		s := jumptest.Start(t)
		s.Hop.Relay = "my bin/rackhand"
		s.Run = func(command string, channel ssh.Channel) uint32 {
			assert.Equal(t, "'./my bin/rackhand' relay", command)
			_, _ = io.WriteString(channel, c.stdout)
			_, _ = io.WriteString(channel.Stderr(), c.stderr)
			return c.status
		}
		_, err := newLink(t, s.Hop).ListenPacket(t.Context())
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fault.Permanent, fault.KindOf(err), want)
	}
}

func TestARelayFromBeforeVirtualMediaIsTooOld(t *testing.T) {
	s := jumptest.Start(t)
	s.Run = func(command string, channel ssh.Channel) uint32 {
		assert.Equal(t, "rackhand relay --listen", command)
		_, _ = io.WriteString(channel.Stderr(), "rackhand: unknown flag: --listen\n")
		return 4
	}
	_, err := newLink(t, s.Hop).Listen(t.Context())
	assert.ErrorContains(t, err, "too old to relay virtual media")
}
