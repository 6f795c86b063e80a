package ops

import (
	"context"
	"io"

	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/driver/relay"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// Relay is the jump host's end of a link. It carries UDP for the rackhand at the other end of in and out,
// until in ends.
func Relay(ctx context.Context, in io.Reader, out io.Writer) error { return relay.Serve(ctx, in, out) }

// RelayInbound is the jump host's end of virtual media, or of an image that nodes share. It takes connections for the
// rackhand at the other end of in and out, until in ends or falls silent.
func RelayInbound(ctx context.Context, in io.Reader, out io.Writer) error {
	return relay.ServeInbound(ctx, in, out)
}

// TrustJump pins the host key of the jump host that shows that fingerprint, and returns the host's name.
func (e *Engine) TrustJump(ctx context.Context, fingerprint string) (string, error) {
	if e.opts.ReadOnly {
		return "", errReadOnly
	}
	name, err := e.drivers.Link.Trust(ctx, fingerprint)
	tried := map[ssh.Proxy]bool{nil: true}
	for _, n := range e.inv.Nodes {
		if err == nil || !n.SSH.Config {
			continue
		}
		if proxy := e.drivers.SSH.Host(n).Proxy(); !tried[proxy] {
			tried[proxy] = true
			name, err = proxy.Trust(ctx, fingerprint)
		}
	}
	return name, err
}

// awaitLink gives one refusal where each node would otherwise fail by itself.
func (e *Engine) awaitLink(ctx context.Context) error {
	e.drivers.Link.ResetAuth()
	_, err := e.drivers.Link.Await(ctx, jump.ShortPatience)
	if err != nil && ctx.Err() == nil {
		return &RefusedError{Reason: "refused: " + e.text.Sanitize(err.Error())}
	}
	return ctx.Err()
}
