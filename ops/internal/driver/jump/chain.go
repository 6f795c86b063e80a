package jump

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// chain is a login on each hop, each made through the one before.
type chain struct {
	name    string // of the last hop so far
	clients []*ssh.Client
	ended   chan struct{}

	pinging chan struct{} // a lock whose wait can be given up
	proved  time.Time     // when the last ping that was answered left

	relayMu sync.Mutex
	relay   *relayRun
}

func (c *chain) last() *ssh.Client { return c.clients[len(c.clients)-1] }

// dialer reaches the next hop.
func (c *chain) dialer() dial.Dialer {
	if len(c.clients) == 0 {
		return &dial.Direct{}
	}
	return &forwarder{name: c.name, client: c.last()}
}

func (l *Link) extend(ctx context.Context, c *chain, h hop) error {
	h.Timeout, h.KeepAlive = loginTimeout, l.keepAlive
	client, err := h.Open(ctx, c.dialer())
	if err != nil {
		return fmt.Errorf("jump host %s: %w", h.name, err)
	}
	c.name, c.clients = h.name, append(c.clients, client)
	return nil
}

func (l *Link) connect(ctx context.Context, hops []hop) (*chain, error) {
	c := &chain{ended: make(chan struct{}), pinging: make(chan struct{}, 1)}
	for _, h := range hops {
		if err := l.extend(ctx, c, h); err != nil {
			c.close()
			return nil, err
		}
	}
	// The last connection runs inside all the others, so it ends with any of them.
	go func() { _ = c.last().Wait(); close(c.ended) }()
	return c, nil
}

func (c *chain) close() {
	for _, client := range slices.Backward(c.clients) {
		client.Close()
	}
}

// ping returns nil once the last hop has answered a ping that left after the call. Callers share pings.
func (c *chain) ping(ctx context.Context) error {
	asked, result := time.Now(), make(chan error, 1)
	select {
	case c.pinging <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	go func() {
		defer func() { <-c.pinging }()
		var err error
		if now := time.Now(); !c.proved.After(asked) {
			_, _, err = c.last().SendRequest("keepalive@openssh.com", true, nil)
			if err == nil {
				c.proved = now
			}
		}
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Trust pins the host key of the hop that shows that fingerprint, and returns the hop's name.
// The hops before it must be trusted already.
func (l *Link) Trust(ctx context.Context, fingerprint string) (string, error) {
	if l == nil {
		return "", errors.New("no jump host is in use")
	}
	if l.invalid != nil {
		return "", l.invalid
	}
	c := &chain{}
	defer c.close()
	hops := l.remainingHops(ctx)
	for i, h := range hops {
		h.Timeout = loginTimeout
		if found, err := h.Trust(ctx, c.dialer(), fingerprint); err != nil {
			return "", fmt.Errorf("jump host %s: %w", h.name, err)
		} else if found {
			return h.name, nil
		}
		if i < len(hops)-1 {
			if err := l.extend(ctx, c, h); err != nil {
				return "", err
			}
		}
	}
	return "", fmt.Errorf("no jump host shows the key %s; nothing was pinned", fingerprint)
}
