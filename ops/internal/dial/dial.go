// Package dial names the one way that drivers reach the network, so that a jump host is no special case.
package dial

import (
	"context"
	"net"
)

// Dialer opens connections and datagram sockets.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// ListenPacket opens a UDP socket that can write to any address.
	ListenPacket(ctx context.Context) (net.PacketConn, error)
}

// Direct dials from this machine.
type Direct struct{ net.Dialer }

// ListenPacket opens a UDP socket on a port of the system's choice.
func (*Direct) ListenPacket(ctx context.Context) (net.PacketConn, error) {
	return new(net.ListenConfig).ListenPacket(ctx, "udp", ":0")
}
