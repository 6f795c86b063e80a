package jump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var errBroken = errors.New("lost the connection")

// DialContext connects from the jump host, which resolves the name. While the link is down, it waits.
func (l *Link) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	for {
		c, _, err := l.await(ctx, Patience)
		if err != nil {
			return nil, err
		}
		if c == nil {
			return new(dial.Direct).DialContext(ctx, network, address)
		}
		conn, err := c.dialer().DialContext(ctx, network, address)
		if !errors.Is(err, errBroken) || c.ping(ctx) == nil || ctx.Err() != nil {
			return conn, err
		}
		l.drop(c)
	}
}

// forwarder dials from one hop.
type forwarder struct {
	name   string
	client *ssh.Client
}

// causes maps the text of sshd's dial errors back to error numbers, so that drivers can handle them as they would
// without a jump host.
var causes = map[string]syscall.Errno{
	"connection refused": syscall.ECONNREFUSED, "no route to host": syscall.EHOSTUNREACH,
	"network is unreachable": syscall.ENETUNREACH, "timed out": syscall.ETIMEDOUT,
}

func (f *forwarder) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	channel, err := f.client.DialContext(ctx, network, address)
	if err == nil {
		return adapt(channel), nil
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case ctx.Err() != nil:
		return nil, &net.OpError{Op: "dial", Net: network, Err: ctx.Err()}
	case !refused:
		return nil, fault.Errorf(fault.Transient, "jump host %s: %w (%w)", f.name, errBroken, err)
	case refusal.Reason == ssh.Prohibited || refusal.Reason == ssh.UnknownChannelType:
		return nil, fmt.Errorf("jump host %s %w; see AllowTcpForwarding and PermitOpen in its sshd_config",
			f.name, dial.ErrForbidden)
	}
	cause := fmt.Errorf("jump host %s says: %s", f.name, cmp.Or(fleet.Clean(refusal.Message), "no connection"))
	for text, errno := range causes {
		if strings.Contains(strings.ToLower(refusal.Message), text) {
			cause = errno
		}
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: cause}
}

func (*forwarder) ListenPacket(context.Context) (net.PacketConn, error) {
	return nil, errors.ErrUnsupported // only the last hop has a relay
}

// adapt gives a channel what a socket has: deadlines, and a Close that doesn't wait for the far side.
func adapt(channel net.Conn) net.Conn {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, channel)
	}()
	go func() {
		defer channel.Close()
		_, _ = io.Copy(channel, far)
		_, _ = io.Copy(io.Discard, far) // the peer has hung up, and its last words are still to be read
	}()
	return socket{near}
}

type socket struct{ net.Conn }

func (s socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if errors.Is(err, io.ErrClosedPipe) {
		err = &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	return n, err
}
