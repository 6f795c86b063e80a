package ssh

import (
	"context"
	"errors"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// DialContext connects from the node to a "tcp" address or a "unix" socket, as the login and never under
// sudo. The connection has no deadlines; close it to end a read.
func (h *Host) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	// Dial outside of use, which would mistake a slow target for a dead SSH connection.
	c, err := h.use(ctx, func(c *conn, fresh bool) error {
		if fresh {
			return nil
		}
		return c.ping()
	})
	if err != nil {
		return nil, err
	}
	socket, err := c.DialContext(ctx, network, address)
	if err == nil {
		return &forwarded{Conn: socket, release: sync.OnceFunc(func() { h.pool.release(c) })}, nil
	}
	h.pool.release(c)
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case ctx.Err() != nil:
		return nil, fault.Errorf(fault.Transient, "no answer from %s through SSH at %s: %w",
			address, h.to().address, dial.Stopped(ctx))
	case !refused:
		return nil, h.lost(err)
	case refusal.Reason == ssh.Prohibited || refusal.Reason == ssh.UnknownChannelType:
		return nil, fault.Errorf(fault.Permanent,
			"SSH at %s does not forward to %s; allow forwarding in its sshd_config", h.to().address, address)
	case network == "unix": // OpenSSH gives one answer for every cause
		return nil, fault.Errorf(fault.Transient,
			"no answer from %s through SSH at %s: nothing listens there, user %q may not open it, or sshd forbids forwarding",
			address, h.to().address, h.to().User)
	}
	return nil, fault.Errorf(fault.Transient, "no answer from %s through SSH at %s: %s",
		address, h.to().address, brief(errors.New(refusal.Message)))
}

// forwarded keeps its SSH connection borrowed until it is closed.
type forwarded struct {
	net.Conn
	release func()
}

func (f *forwarded) Close() error {
	defer f.release()
	return f.Conn.Close()
}
