package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// errSilent ends an exchange that has used up its tries.
var errSilent = errors.New("no answer")

// transport sends packets to one BMC, and resends those that get no answer.
type transport struct {
	socket *socket
	addr   netip.AddrPort

	// The wait before a packet is sent again grows from first to longest.
	first, longest time.Duration
	// minWait is the lower bound of that wait. It is raised when the BMC turns out to be slow.
	minWait time.Duration
	// expected is how long to wait before the first repeat. It starts long, since a repeat only adds to the queue
	// of a slow BMC, and then follows the replies.
	expected time.Duration
	// sendErr is why the last packet couldn't be sent. The packet is treated as lost, since the cause may be transient.
	sendErr error
}

func newTransport(s *socket, addr netip.AddrPort, timeout time.Duration) *transport {
	first := min(max(timeout/20, 100*time.Millisecond), 500*time.Millisecond, timeout/4)
	return &transport{
		socket: s, addr: addr, first: first, longest: min(max(timeout/8, first), 2*time.Second),
		expected: min(timeout/5, 2*time.Second),
	}
}

func (l *transport) send(datagram []byte) {
	_, l.sendErr = l.socket.conn.WriteTo(datagram, net.UDPAddrFromAddrPort(l.addr))
}

// exchange calls send, and calls it again whenever no reply arrives in time, until accept takes a packet. If tries is
// above zero, it gives up after that many attempts.
func (l *transport) exchange(ctx context.Context, tries int, send func(try int), accept func(packet) bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	inbox, stop := l.socket.listen(l.addr)
	defer stop()
	try, wait, sent := 0, l.first, time.Now()
	began := sent
	send(try)
	timer := time.NewTimer(max(wait, l.expected))
	defer timer.Stop()
	for {
		select {
		case datagram := <-inbox:
			if p, ok := parsePacket(datagram); ok && accept(p) {
				l.learn(time.Since(began), try > 0)
				return nil
			}
		case <-timer.C:
			if left := l.minWait - time.Since(sent); left > 0 || len(inbox) > 0 {
				timer.Reset(max(left, time.Millisecond))
				continue
			}
			try++
			if try == tries {
				return errSilent
			}
			wait, sent = min(wait*3/2, l.longest), time.Now()
			send(try)
			timer.Reset(wait)
		case <-l.socket.broken:
			return fmt.Errorf("the socket broke: %w", l.socket.err)
		case <-ctx.Done():
			if l.sendErr != nil && errors.Is(context.Cause(ctx), errTimeout) {
				return l.sendErr
			}
			return context.Cause(ctx)
		}
	}
}

// learn adapts to the time that a reply took. After a repeat, that may be of either packet, so it is only an upper
// bound: the next request waits longer, and so gets a true measure.
func (l *transport) learn(took time.Duration, repeated bool) {
	if repeated {
		l.expected = min(took*3/2, 2*l.longest)
		return
	}
	l.expected = took * 3 / 2
	l.minWait = max(l.minWait/2, l.expected)
}

// pause waits before try number n at a busy BMC, and reports whether there is time left for it.
func pause(ctx context.Context, n int) bool {
	select {
	case <-time.After(25 * time.Millisecond << min(n, 5)):
		return true
	case <-ctx.Done():
		return false
	}
}

// resolve finds a host's address. BMCs that have both kinds are more often reachable by IPv4.
func resolve(ctx context.Context, d dial.Dialer, host string, port uint16) (netip.AddrPort, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return netip.AddrPortFrom(addr.Unmap(), port), nil
	}
	addrs, err := dial.Lookup(ctx, d, host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	for _, addr := range addrs {
		if addr.Unmap().Is4() {
			return netip.AddrPortFrom(addr.Unmap(), port), nil
		}
	}
	return netip.AddrPortFrom(addrs[0], port), nil
}
