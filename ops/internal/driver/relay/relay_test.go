package relay

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func connect(t *testing.T) *Client {
	farIn, nearOut := io.Pipe()
	nearIn, farOut := io.Pipe()
	ended := make(chan error, 1)
	go func() { ended <- Serve(t.Context(), farIn, farOut); farOut.Close() }()
	c, err := Connect(io.MultiReader(strings.NewReader("a login script's words"), nearIn), nearOut)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close(); <-ended })
	return c
}

func listen(t *testing.T) net.PacketConn {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func say(t *testing.T, from net.PacketConn, text string, to net.Addr) {
	_, err := from.WriteTo([]byte(text), to)
	require.NoError(t, err)
}

func hear(t *testing.T, conn net.PacketConn) (string, net.Addr) {
	buffer := make([]byte, 100)
	n, from, err := conn.ReadFrom(buffer)
	require.NoError(t, err)
	return string(buffer[:n]), from
}

func TestOnlyAnAddressThatWasWrittenToIsHeard(t *testing.T) {
	socket, bmc, unknown := connect(t).Socket(), listen(t), listen(t)
	say(t, socket, "question", bmc.LocalAddr())
	text, relay := hear(t, bmc)
	assert.Equal(t, "question", text)
	say(t, unknown, "noise", relay)
	say(t, bmc, "answer", relay)
	text, from := hear(t, socket)
	assert.Equal(t, "answer", text)
	assert.Equal(t, bmc.LocalAddr().String(), from.String())
}

func TestLookup(t *testing.T) {
	c := connect(t)
	addrs, err := c.Lookup(t.Context(), "localhost")
	require.NoError(t, err)
	assert.True(t, addrs[0].IsLoopback())
	_, err = c.Lookup(t.Context(), "no..name")
	assert.EqualError(t, err, "lookup no..name on the jump host: no such host")
}

func TestServeEndsWithItsInput(t *testing.T) {
	assert.NoError(t, Serve(t.Context(), strings.NewReader(""), io.Discard))
	assert.ErrorContains(t, Serve(t.Context(), strings.NewReader("hello, relay\n"), io.Discard), "not a frame")
}

func FuzzReadFrame(f *testing.F) {
	f.Add(frame{kind: datagram, id: 1, peer: netip.MustParseAddrPort("192.0.2.1:623"), data: []byte("rmcp")}.encode())
	f.Add(frame{kind: datagram, id: 2, peer: netip.MustParseAddrPort("[fe80::1%eth0]:623")}.encode())
	f.Add(frame{kind: question, id: 3, data: []byte("bmc1")}.encode())
	f.Add([]byte{1, 0, 0, 0, 0, 0, 1, 255})
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		if got, err := readFrame(r); err == nil {
			assert.Equal(t, data[:len(data)-r.Len()], got.encode())
		} else if len(data) > 0 {
			assert.NotErrorIs(t, err, io.EOF, "a cut frame is no clean end")
		}
	})
}

func FuzzReadHello(f *testing.F) {
	f.Add("motd\n" + greeting + "1\n")
	f.Add(greeting + "2\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if readHello(bufio.NewReaderSize(strings.NewReader(text), maxChatter)) == nil {
			assert.Contains(t, text, greeting)
		}
	})
}
