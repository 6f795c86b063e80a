package relay

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

const inboxSize = 1024

// socket is a UDP socket at the far end. It has no deadlines; close it to end a read.
type socket struct {
	client *Client
	id     uint32
	inbox  chan frame
	closed chan struct{}
	once   sync.Once
}

// Socket returns a new socket, which breaks when the relay ends.
func (c *Client) Socket() net.PacketConn {
	id, inbox := c.newInbox(inboxSize)
	return &socket{client: c, id: id, inbox: inbox, closed: make(chan struct{})}
}

func (s *socket) ReadFrom(p []byte) (int, net.Addr, error) {
	select {
	case f := <-s.inbox:
		return copy(p, f.data), net.UDPAddrFromAddrPort(f.peer), nil
	case <-s.closed:
		return 0, nil, net.ErrClosed
	case <-s.client.ended:
		return 0, nil, s.client.err
	}
}

func (s *socket) WriteTo(p []byte, addr net.Addr) (int, error) {
	peer, err := netip.ParseAddrPort(addr.String())
	if err != nil || len(p) > maxPayload || len(peer.Addr().Zone()) > 64 {
		return 0, fmt.Errorf("the relay can't send %d bytes to %s", len(p), addr)
	}
	select {
	case <-s.closed:
		return 0, net.ErrClosed
	case <-s.client.ended:
		return 0, s.client.err
	default:
	}
	s.client.offer(frame{kind: datagram, id: s.id, peer: peer, data: p}.encode())
	return len(p), nil
}

func (s *socket) Close() error {
	s.once.Do(func() {
		close(s.closed)
		s.client.dropInbox(s.id)
		s.client.offer(frame{kind: hangUp, id: s.id}.encode())
	})
	return nil
}

func (*socket) LocalAddr() net.Addr              { return &net.UDPAddr{} }
func (*socket) SetDeadline(time.Time) error      { return os.ErrNoDeadline }
func (*socket) SetReadDeadline(time.Time) error  { return os.ErrNoDeadline }
func (*socket) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }
