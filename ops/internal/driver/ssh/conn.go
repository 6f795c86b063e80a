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

func (h *Host) login(ctx context.Context) (*conn, error) {
	creds, err := h.credentials(ctx)
	if err != nil {
		return nil, h.settingsOf(err)
	}
	defer creds.close()
	pins, err := h.pins()
	if err != nil {
		return nil, err
	}
	c, err := h.handshake(ctx, pins, creds.methods(), func(key ssh.PublicKey) error { return h.verify(pins, key) })
	if errors.Is(err, errRefused) {
		return nil, h.reject(fault.Errorf(fault.Rejected, "SSH at %s rejected user %q (tried %s); %s",
			h.address, h.node.SSH.User, creds, h.afterRefusal()))
	}
	return c, err
}

var errRefused = errors.New("login refused")

// handshake dials and shakes hands within the SSH time-out. An error from verify comes back as it is.
func (h *Host) handshake(
	parent context.Context, pins pins, auth []ssh.AuthMethod, verify func(ssh.PublicKey) error,
) (*conn, error) {
	if h.node.Address == "" {
		return nil, errNoAddress
	}
	ctx, cancel := context.WithTimeout(parent, h.node.Timeouts.SSH)
	defer cancel()
	for attempt := 0; ; attempt++ {
		var verdict atomic.Pointer[error]
		c, err := h.handshakeOnce(ctx, &ssh.ClientConfig{
			User:              h.node.SSH.User,
			Auth:              auth,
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
				h.address, h.node.Timeouts.SSH)
		case errors.Is(err, dial.ErrForbidden):
			return nil, err
		case mismatch != nil:
			return nil, fault.Errorf(fault.Permanent,
				"SSH at %s offers no %s algorithm that is still safe; update its sshd", h.address, mismatch.What)
		case verified != nil && refusal(err):
			return nil, errRefused
		case verified == nil && hungUp(err) && attempt < 6 && pause(ctx, attempt):
			// sshd drops logins at random once ten are under way.
		default:
			return nil, fault.Errorf(fault.Transient, "no answer from SSH at %s: %s", h.address, brief(err))
		}
	}
}

func (h *Host) handshakeOnce(ctx context.Context, config *ssh.ClientConfig) (*conn, error) {
	socket, err := h.pool.dialer.DialContext(ctx, "tcp", h.address)
	if err != nil {
		return nil, err
	}
	disarm := context.AfterFunc(ctx, func() { socket.Close() })
	w := &activityConn{Conn: socket}
	transport, channels, requests, err := ssh.NewClientConn(w, h.address, config)
	disarm()
	if err != nil {
		return nil, err
	}
	client := &goph.Client{
		Client: ssh.NewClient(transport, channels, requests),
		Config: &goph.Config{User: config.User, Addr: h.node.Address, Port: uint(h.node.SSH.Port)},
	}
	return &conn{Client: client, host: h, wire: w}, nil
}

// refusal goes by the text, since the library has no type for a failed login.
func refusal(err error) bool {
	text := strings.ToLower(err.Error())
	return errors.Is(err, errRefused) || strings.Contains(text, "unable to authenticate") ||
		strings.Contains(text, "too many authentication failures")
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
