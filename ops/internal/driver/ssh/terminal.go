package ssh

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Terminal is the login's own shell on a pty. It has a connection to itself, which nothing else drops.
type Terminal struct {
	conn    *conn
	session *ssh.Session
	in      io.Writer
	out     io.Reader
	ended   error
}

// Terminal logs in and starts a shell. kind is the value of TERM. ctx bounds only the start.
func (h *Host) Terminal(ctx context.Context, kind string, columns, rows int) (*Terminal, error) {
	c, err := h.login(ctx)
	if err != nil {
		return nil, err
	}
	go c.keepAlive(h.node.Timeouts.SSH)
	t := &Terminal{conn: c}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	late := time.AfterFunc(h.node.Timeouts.SSH, func() { c.Close() })
	err = t.start(kind, columns, rows)
	switch wanted, inTime := stop(), late.Stop(); {
	case !wanted:
		return nil, h.interrupted(ctx)
	case !inTime:
		return nil, h.lost(errSilent)
	case err != nil:
		c.Close()
		return nil, fault.Errorf(fault.Permanent,
			"SSH at %s gives user %q no terminal: %s. Check PermitTTY and the key's options there",
			h.to().address, h.to().User, brief(err))
	}
	return t, nil
}

func (t *Terminal) start(kind string, columns, rows int) (err error) {
	if t.session, err = t.conn.NewSession(); err != nil {
		return err
	}
	if t.in, err = t.session.StdinPipe(); err != nil {
		return err
	}
	if t.out, err = t.session.StdoutPipe(); err != nil {
		return err
	}
	if err := t.session.RequestPty(kind, rows, columns, nil); err != nil {
		return err
	}
	return t.session.Shell()
}

// Read ends with io.EOF once the shell has exited with 0, and with an *ExitError for any other status.
func (t *Terminal) Read(p []byte) (int, error) {
	if t.ended == nil {
		if n, err := t.out.Read(p); n > 0 || err == nil {
			return n, nil
		}
		t.ended = t.outcome(t.session.Wait())
	}
	return 0, t.ended
}

func (t *Terminal) outcome(err error) error {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &ExitError{Status: exit.ExitStatus()}
	}
	if err != nil {
		return t.conn.host.lost(io.EOF)
	}
	return io.EOF
}

func (t *Terminal) Write(p []byte) (int, error) { return t.in.Write(p) }

// Resize tells the shell of a new size.
func (t *Terminal) Resize(columns, rows int) error { return t.session.WindowChange(rows, columns) }

// Close hangs up.
func (t *Terminal) Close() error {
	_ = t.conn.Close() // the host may have been first
	return nil
}
