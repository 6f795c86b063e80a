package relay

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startInbound returns a listener with one open port, and what its far end returns.
func startInbound(t *testing.T, idle, keepAlive time.Duration) (*Inbound, netip.AddrPort, <-chan error) {
	farIn, nearOut := io.Pipe()
	nearIn, farOut := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer farOut.Close()
		ended <- serveInbound(t.Context(), farIn, farOut, idle)
	}()
	l, err := connectInbound(nearIn, nearOut, keepAlive)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	at, err := l.OpenFor(t.Context(), "127.0.0.1", 0, 0)
	require.NoError(t, err)
	return l, at, ended
}

func TestAStalledConnectionHoldsUpNoOther(t *testing.T) {
	l, at, ended := startInbound(t, time.Hour, time.Hour)
	assert.Equal(t, "127.0.0.1", at.Addr().String())
	again, err := l.OpenFor(t.Context(), "127.0.0.1", 0, 0)
	require.NoError(t, err)
	assert.Equal(t, at, again)

	data := bytes.Repeat([]byte("0123456789abcdef"), 1<<20)
	var client net.Conn
	for range 2 { // nobody reads the first
		client, err = net.Dial("tcp", at.String())
		require.NoError(t, err)
		defer client.Close()
		server, err := l.Accept()
		require.NoError(t, err)
		go pump(server, bytes.NewReader(data))
	}
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(data, got))

	require.NoError(t, l.Close())
	require.NoError(t, <-ended)
}

func TestTheFarEndStopsListeningWhenTheNearEndFallsSilent(t *testing.T) {
	l, at, ended := startInbound(t, time.Second, time.Hour)
	require.NoError(t, <-ended)
	_, err := l.Accept()
	require.ErrorIs(t, err, net.ErrClosed)
	port, err := net.Listen("tcp", at.String())
	require.NoError(t, err, "the port is free")
	port.Close()
}

func TestABusyPortIsPassedOverOrNamed(t *testing.T) {
	_, busy, _ := startInbound(t, time.Hour, time.Hour)
	l := Listen()
	defer l.Close()
	_, err := l.OpenFor(t.Context(), "127.0.0.1", busy.Port(), busy.Port())
	require.ErrorContains(t, err, "all in use")
	at, err := l.OpenFor(t.Context(), "127.0.0.1", busy.Port()-100, busy.Port())
	require.NoError(t, err)
	assert.Less(t, at.Port(), busy.Port())
}
