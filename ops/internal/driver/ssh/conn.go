package ssh

import (
	"container/list"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/melbahja/goph"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// conn is a logged-in connection.
type conn struct {
	*goph.Client
	host  *Host
	wire  *activityConn
	users int
	idle  *list.Element
}

// activityConn records that the peer has sent something, for the keep-alive.
type activityConn struct {
	net.Conn
	heard atomic.Bool
}

func (w *activityConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.heard.Store(true)
		ackNow(w.Conn)
	}
	return n, err
}

func (c *conn) ping() error {
	_, _, err := c.SendRequest("keepalive@openssh.com", true, nil)
	return err
}

// keepAlive discards the connection when it ends, or when two pings in a row go unanswered.
func (c *conn) keepAlive(every time.Duration) {
	defer c.host.pool.discard(c)
	ended := make(chan struct{})
	go func() { _ = c.Wait(); close(ended) }()
	tick := time.NewTicker(every)
	defer tick.Stop()
	for silent := 0; silent < 3; {
		select {
		case <-ended:
			return
		case <-tick.C:
		}
		if c.wire.heard.Swap(false) {
			silent = 0
			continue
		}
		silent++
		go c.ping() //nolint:errcheck // the answer counts when it is heard
	}
}

// handshake dials and shakes hands within the SSH time-out. An error from verify comes back as it is.
func (h *Host) handshake(
	parent context.Context, pins pins, auth func(*loginClock) goph.Auth, verify func(ssh.PublicKey) error,
) (*conn, error) {
	if h.node.Address == "" {
		return nil, errNoAddress
	}
	if err := h.to().err; err != nil {
		return nil, err
	}
	if proxy := h.Proxy(); proxy != nil {
		if err := proxy.Ready(parent); err != nil {
			return nil, err
		}
	}
	clock := startClock(parent, h.node.Timeouts.SSH)
	defer clock.stop()
	ctx := clock.ctx
	for attempt := 0; ; attempt++ {
		var verdict atomic.Pointer[error]
		c, err := h.handshakeOnce(ctx, &ssh.ClientConfig{
			User:              h.to().User,
			Auth:              auth(clock),
			HostKeyAlgorithms: pins.algorithms(),
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				err := verify(key)
				verdict.Store(&err)
				return err
			},
		})
		verified := verdict.Load()
		mismatch, _ := errors.AsType[*ssh.AlgorithmNegotiationError](err)
		switch {
		case err == nil:
			return c, nil
		case verified != nil && *verified != nil:
			return nil, *verified
		case parent.Err() != nil:
			return nil, h.interrupted(parent)
		case ctx.Err() != nil:
			return nil, fault.Errorf(fault.Transient, "no answer from SSH at %s within %s (timeouts.ssh)",
				h.to().address, h.node.Timeouts.SSH)
		case errors.Is(err, dial.ErrForbidden):
			return nil, err
		case mismatch != nil:
			return nil, fault.Errorf(fault.Permanent,
				"SSH at %s offers no %s algorithm that is still safe; update its sshd", h.to().address, mismatch.What)
		case verified != nil && refusal(err) != nil:
			return nil, refusal(err)
		case (verified == nil || clock.waited.Swap(false)) && hungUp(err) && attempt < 6 && pause(ctx, attempt):
			// sshd drops logins at random once ten are under way, and any that keeps it waiting.
		default:
			return nil, fault.Errorf(fault.Transient, "no answer from SSH at %s: %s", h.to().address, brief(err))
		}
	}
}

func (h *Host) handshakeOnce(ctx context.Context, config *ssh.ClientConfig) (*conn, error) {
	socket, err := h.dial(ctx)
	if err != nil {
		return nil, err
	}
	disarm := context.AfterFunc(ctx, func() { socket.Close() })
	w := &activityConn{Conn: socket}
	transport, channels, requests, err := ssh.NewClientConn(w, h.to().address, config)
	disarm()
	if err != nil {
		return nil, err
	}
	client := &goph.Client{
		Client: ssh.NewClient(transport, channels, requests),
		Config: &goph.Config{User: config.User, Addr: h.to().HostName, Port: uint(h.to().Port)},
	}
	return &conn{Client: client, host: h, wire: w}, nil
}

// refusal returns errTooMany, errRefused or nil. It goes by the text, since the library has no type for a failed login.
func refusal(err error) error {
	text := strings.ToLower(err.Error())
	switch {
	case strings.Contains(text, "too many authentication failures"):
		return errTooMany
	case errors.Is(err, errRefused), strings.Contains(text, "unable to authenticate"):
		return errRefused
	// Message 51 is a refusal. An sshd without PAM offers keyboard-interactive, and then refuses without a question.
	case strings.Contains(text, "unexpected message type 51"):
		return errRefused
	}
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// brief is the cause of a network error, without the addresses that the message already has.
func brief(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if hungUp(err) {
		return "the host hung up"
	}
	return fleet.Clean(err.Error())
}
