package ipmi

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// port gives a group of BMCs one socket: opened when first needed, and again if it breaks, as one
// through a jump host may.
type port struct {
	dialer  dial.Dialer
	opening chan struct{} // a lock whose wait can be given up

	mu     sync.Mutex
	socket *socket
	closed bool
}

func newPort(d dial.Dialer) *port {
	return &port{dialer: d, opening: make(chan struct{}, 1)}
}

func (p *port) open(ctx context.Context) (*socket, error) {
	select {
	case p.opening <- struct{}{}:
		defer func() { <-p.opening }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if p.socket != nil && !p.socket.isBroken() {
		return p.socket, nil
	}
	conn, err := p.dialer.ListenPacket(ctx)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = conn.Close()
		return nil, errClosed
	}
	p.socket = newSocket(conn)
	return p.socket, nil
}

func (p *port) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.socket != nil {
		_ = p.socket.conn.Close()
		<-p.socket.broken
	}
}

// socket hands each datagram to whoever is listening for its source.
type socket struct {
	conn   net.PacketConn
	broken chan struct{} // closed once err is set
	err    error

	mu      sync.Mutex
	inboxes map[netip.AddrPort][]chan []byte
}

func newSocket(conn net.PacketConn) *socket {
	if c, ok := conn.(interface{ SetReadBuffer(int) error }); ok {
		_ = c.SetReadBuffer(1 << 20) // room for duplicates, where the system allows it
	}
	s := &socket{conn: conn, broken: make(chan struct{}), inboxes: map[netip.AddrPort][]chan []byte{}}
	go s.read()
	return s
}

func (s *socket) read() {
	defer close(s.broken)
	buf := make([]byte, 1500)
	for {
		n, from, err := s.conn.ReadFrom(buf)
		if err != nil {
			s.err = err
			_ = s.conn.Close()
			return
		}
		s.mu.Lock()
		for _, inbox := range s.inboxes[addrPort(from)] {
			select {
			case inbox <- slices.Clone(buf[:n]):
			default: // one BMC's flood must not hold up the others
			}
		}
		s.mu.Unlock()
	}
}

func (s *socket) isBroken() bool {
	select {
	case <-s.broken:
		return true
	default:
		return false
	}
}

// listen returns the datagrams that come from one address, until stop is called.
func (s *socket) listen(from netip.AddrPort) (datagrams <-chan []byte, stop func()) {
	inbox := make(chan []byte, 16)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inboxes[from] = append(s.inboxes[from], inbox)
	return inbox, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inboxes[from] = slices.DeleteFunc(s.inboxes[from], func(c chan []byte) bool { return c == inbox })
		if len(s.inboxes[from]) == 0 {
			delete(s.inboxes, from)
		}
	}
}

func addrPort(addr net.Addr) netip.AddrPort {
	var ap netip.AddrPort
	if udp, ok := addr.(*net.UDPAddr); ok {
		ap = udp.AddrPort()
	} else if addr != nil {
		ap, _ = netip.ParseAddrPort(addr.String()) // nobody listens for the zero address
	}
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}
