package ssh

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	errClosed    = errors.New("SSH connections are closed")
	errNoAddress = errors.New("no address to reach it at over SSH; set address in the inventory")
	errLost      = errors.New("lost the SSH connection")
	errSilent    = errors.New("timed out")
)

// Host is one node's SSH server. Its methods may be called from many goroutines.
type Host struct {
	*endpoint
	*keyChecker
	conn *conn

	dialing chan struct{} // held while logging in, so that callers share the result
	// sshd allows ten channels a connection. Two are spare, so that a command can always be killed.
	channels, spare chan struct{}

	mu       sync.Mutex
	rejected error // latched, so that polling can't lock the account
	// worked is the key of the last login, which is offered first. After a password, it is nil and byPassword is set.
	worked     ssh.PublicKey
	byPassword bool
}

// Check tests what can be tested without the network: the credentials load, and the host key is known if it must be.
func (h *Host) Check(ctx context.Context) error {
	if h.node.Address == "" {
		return errNoAddress
	}
	if _, err := h.credentials(ctx); err != nil {
		return err
	}
	pins, err := h.pins()
	if err != nil {
		return err
	}
	if pins.empty() && !h.node.SSH.AcceptNew {
		return h.suggestConfig(fault.Errorf(fault.Permanent,
			"host key of %s is not in %s; check it, then: rackhand trust %s",
			h.to().address, h.to().pinFile, h.node.Name))
	}
	return nil
}

// Connect logs in, or proves that the kept connection still answers.
func (h *Host) Connect(ctx context.Context) error {
	c, err := h.use(ctx, func(c *conn, fresh bool) error {
		if fresh {
			return nil
		}
		return c.ping()
	})
	if err == nil {
		h.pool.release(c)
	}
	return err
}

// Drop closes the kept connection.
func (h *Host) Drop() {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	if h.conn != nil {
		h.pool.discardLocked(h.conn)
	}
}

// ResetAuth allows another login after a refused one.
func (h *Host) ResetAuth() {
	if h.node.SSH.Config && h.Proxy() != nil {
		h.Proxy().ResetAuth()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rejected = nil
}

func (h *Host) reject(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rejected = fault.As(fault.Rejected, err)
	return h.rejected
}

func (h *Host) loginRejection() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.rejected
}

// use borrows a connection on which first succeeded. A kept one that turns out to be dead is replaced,
// so first must have no effect on the node. It is left running if ctx ends.
func (h *Host) use(ctx context.Context, first func(c *conn, fresh bool) error) (*conn, error) {
	for {
		c, fresh, alone, err := h.connection(ctx)
		if err != nil {
			return nil, err
		}
		patience := h.node.Timeouts.SSH
		if alone && !fresh {
			patience /= 3 // giving up costs only a new login
		}
		result := make(chan error, 1)
		go func() { result <- first(c, fresh) }()
		select {
		case err = <-result:
		case <-time.After(patience):
			err = errSilent
		case <-ctx.Done():
			h.pool.release(c)
			return nil, h.interrupted(ctx)
		}
		if err == nil {
			return c, nil
		}
		h.pool.discard(c)
		if fresh {
			return nil, h.lost(err)
		}
	}
}

func (h *Host) connection(ctx context.Context) (c *conn, fresh, alone bool, err error) {
	if err := h.acquireSlot(ctx, h.dialing); err != nil {
		return nil, false, false, err
	}
	defer func() { <-h.dialing }()
	if err := h.loginRejection(); err != nil {
		return nil, false, false, err
	}
	if c, alone := h.pool.borrow(h); c != nil {
		return c, false, alone, nil
	}
	if c, err = h.login(ctx); err != nil {
		return nil, false, false, err
	}
	if err := h.pool.keep(c); err != nil {
		return nil, false, false, err
	}
	go c.keepAlive(h.node.Timeouts.SSH)
	return c, true, true, nil
}

// acquireSlot waits for room in slots.
func (h *Host) acquireSlot(ctx context.Context, slots chan struct{}) error {
	if ctx.Err() == nil {
		select {
		case slots <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return h.interrupted(ctx)
}

// interrupted is the fault for a context that ended before the node had answered.
func (h *Host) interrupted(ctx context.Context) error {
	return fault.Errorf(fault.Transient, "no answer from SSH at %s: %w", h.to().address, dial.Stopped(ctx))
}

func (h *Host) lost(cause error) error {
	return fault.Errorf(fault.Transient, "%w to %s: %s", errLost, h.to().address, brief(cause))
}

// pause waits longer with each attempt, with jitter. It reports false if ctx ends first.
func pause(ctx context.Context, attempt int) bool {
	wait := 25 * time.Millisecond << min(attempt, 5)
	select {
	case <-time.After(wait + rand.N(wait)):
		return true
	case <-ctx.Done():
		return false
	}
}
