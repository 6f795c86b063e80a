package ipmi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// pingTries allows for a datagram that is lost.
const pingTries = 3

// presencePing is ASF's, in an RMCP header: the IANA number 4542, the type 80h, a tag, and no data.
var presencePing = []byte{0x06, 0x00, 0xff, 0x06, 0x00, 0x00, 0x11, 0xbe, 0x80, 0x72, 0x00, 0x00}

// isPong reports whether a datagram answers the ping, and says that IPMI is there.
// A desktop's management engine may answer too, without that bit.
func isPong(p []byte) bool {
	const typePong, entities, hasIPMI = 0x40, 20, 0x80
	return len(p) > entities && p[0] == 0x06 && bytes.Equal(p[3:8], presencePing[3:8]) && p[8] == typePong &&
		p[entities]&hasIPMI != 0
}

// A Pinger sends presence pings, which need no login, from one socket. It is safe for concurrent use.
type Pinger struct {
	socket *socket
	close  func()
}

// NewPinger opens its socket through d.
func NewPinger(ctx context.Context, d dial.Dialer) (*Pinger, error) {
	conn, err := d.ListenPacket(ctx)
	if err != nil {
		return nil, err
	}
	return &Pinger{newSocket(conn), sync.OnceFunc(func() { _ = conn.Close() })}, nil
}

// Close closes the socket.
func (p *Pinger) Close() { p.close() }

// Ping reports whether a BMC answers within the wait. An error says that it can't be known.
func (p *Pinger) Ping(ctx context.Context, to netip.AddrPort, wait time.Duration) (bool, error) {
	answers, stop := p.socket.listen(to)
	defer stop()
	for range pingTries {
		_, err := p.socket.conn.WriteTo(presencePing, net.UDPAddrFromAddrPort(to))
		if err != nil && !errors.Is(err, syscall.EHOSTUNREACH) && !errors.Is(err, syscall.EHOSTDOWN) {
			return false, fmt.Errorf("can't send to %s: %w", to.Addr(), withoutOperation(err))
		}
		for again := time.After(wait / pingTries); again != nil; {
			select {
			case answer := <-answers:
				if isPong(answer) {
					return true, nil
				}
			case <-again:
				again = nil
			case <-p.socket.broken:
				return false, fmt.Errorf("can't hear from %s: %w", to.Addr(), withoutOperation(p.socket.err))
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
	}
	return false, nil
}

func withoutOperation(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
