// Package machine is where a pool lives: here, or on a node that is reached over SSH.
package machine

import (
	"context"
	"net"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Machine runs scripts under sh and opens sockets. A script that fails gives a *ssh.ExitError.
// Values reach a script only through env and input.
type Machine interface {
	// Output runs a script and returns its standard output.
	Output(ctx context.Context, script string, env map[string]string) (string, error)
	// Feed runs a script that reads input.
	Feed(ctx context.Context, script string, env map[string]string, input string) error
	// Dial connects to a "tcp" address or a "unix" socket.
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// patience bounds one question and its answer.
const patience = 15 * time.Second

// Talk holds one short exchange on a new connection. It counts an error from talk as no answer.
func Talk(ctx context.Context, m Machine, network, address string, talk func(net.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := m.Dial(ctx, network, address)
	if err != nil {
		return err
	}
	// A forwarded connection has no deadlines, and even closing it waits for the far side.
	done := make(chan error, 1)
	go func() {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		done <- talk(conn)
	}()
	select {
	case err = <-done:
		if err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	return noAnswer(ctx, address, err)
}

func noAnswer(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		err = dial.Stopped(ctx)
	}
	if op, ok := err.(*net.OpError); ok { //nolint:errorlint // only an outermost one repeats the address
		err = op.Err
	}
	return fault.Errorf(fault.Transient, "no answer from %s: %w", address, err)
}
