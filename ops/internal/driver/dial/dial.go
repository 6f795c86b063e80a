// Package dial names the one way that drivers reach the network, so that a jump host is no special case.
package dial

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// Dialer opens connections and datagram sockets.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// ListenPacket opens a UDP socket that can write to any address.
	ListenPacket(ctx context.Context) (net.PacketConn, error)
}

// ErrForbidden is in the error of a dial that a jump host's rules don't allow. Waiting won't help.
var ErrForbidden = errors.New("forbids forwarding")

// A resolver is a Dialer whose network has names of its own.
type resolver interface {
	Lookup(ctx context.Context, host string) ([]netip.Addr, error)
}

// Lookup returns a host's addresses, at least one, as they are known where d dials from.
func Lookup(ctx context.Context, d Dialer, host string) ([]netip.Addr, error) {
	if r, ok := d.(resolver); ok {
		return r.Lookup(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// Direct dials from this machine.
type Direct struct{ net.Dialer }

// ListenPacket opens a UDP socket on a port of the system's choice.
func (*Direct) ListenPacket(ctx context.Context) (net.PacketConn, error) {
	return new(net.ListenConfig).ListenPacket(ctx, "udp", ":0")
}

// Stopped is ctx.Err() in words for an operator. errors.Is still finds the context's own error in it.
func Stopped(ctx context.Context) error { return stoppedError{ctx.Err()} }

type stoppedError struct{ cause error }

func (e stoppedError) Unwrap() error { return e.cause }

func (e stoppedError) Error() string {
	if errors.Is(e.cause, context.DeadlineExceeded) {
		return "out of time"
	}
	return "interrupted"
}
