// Package jump reaches the servers' network through one SSH connection, or a chain of them, which all drivers share.
package jump

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// How long after the link was lost it is still waited for.
const (
	Patience      = 10 * time.Minute // by work under way: enough for a server to reboot
	ShortPatience = 15 * time.Second // by someone who has asked for something new
)

const (
	loginTimeout = 15 * time.Second
	keepAlive    = 5 * time.Second
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

var errClosed = errors.New("the connection to the jump host is closed")

// Link is a dial.Dialer. It connects when it is first used, and from then on whenever the connection is lost.
// A nil Link stands for no jump host: it is always up, and can't dial.
type Link struct {
	name      string
	relayPath string
	hops      []hop
	invalid   error // why there are no hops
	keepAlive time.Duration

	open   context.Context // ends when Close begins
	cancel context.CancelFunc
	start  sync.Once
	keeper sync.WaitGroup
	wake   chan struct{}

	mu      sync.Mutex
	changed chan struct{} // replaced at each change of what follows
	chain   *chain        // nil while down
	direct  bool          // the jump host turned out to be this machine
	problem error         // of the last try
	lost    time.Time     // zero until it has been up
	mark    Mark
}

// Mark identifies a period in which the link neither came up nor went down. See Held.
type Mark uint64

// New returns the link through those hops, or nil if there are none beyond this machine. It touches no network.
func New(written []inventory.Hop) *Link {
	if len(written) == 0 {
		return nil
	}
	last := written[len(written)-1]
	l := &Link{
		name: last.Address, relayPath: last.Relay, keepAlive: keepAlive, wake: make(chan struct{}, 1),
		changed: make(chan struct{}),
	}
	l.hops, l.invalid = route(written)
	l.hops = dropLocalHops(l.hops)
	if len(l.hops) == 0 && l.invalid == nil {
		return nil
	}
	l.open, l.cancel = context.WithCancel(context.Background())
	return l
}

// Close ends the connection, and all that goes through it.
func (l *Link) Close() error {
	if l != nil {
		l.cancel()
		l.start.Do(func() {})
		l.keeper.Wait()
	}
	return nil
}

func (l *Link) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	close(l.changed)
	l.changed = make(chan struct{})
}

// remainingHops is the hops that are left once the first one's name has been resolved.
func (l *Link) remainingHops(ctx context.Context) []hop {
	if len(l.hops) == 0 || l.hops[0].ProxyCommand != "" {
		return l.hops
	}
	ctx, cancel := context.WithTimeout(ctx, longestPause)
	defer cancel()
	if ips, _ := net.DefaultResolver.LookupIP(ctx, "ip", l.hops[0].HostName); resolvesToLocal(l.hops[0].HostName, ips) {
		return l.hops[1:]
	}
	return l.hops
}

func (l *Link) keep() {
	hops := l.remainingHops(l.open)
	if l.invalid != nil {
		l.change(func() { l.problem = fmt.Errorf("jump host %s: %w", l.name, l.invalid) })
		return
	}
	if len(hops) == 0 {
		l.change(func() { l.direct = true })
		return
	}
	for pause := firstPause; l.open.Err() == nil; pause = min(2*pause, longestPause) {
		c, err := l.connect(l.open, hops)
		if err != nil {
			l.change(func() { l.problem = err })
		} else if l.serveChain(c) > longestPause {
			pause = firstPause
		}
		again := time.After(pause)
		if fault.KindOf(err) == fault.Rejected {
			again = nil // more tries could lock the account
		}
		select {
		case <-again:
		case <-l.wake:
		case <-l.open.Done():
		}
	}
}

// serveChain lets callers use the chain until it breaks, and returns how long it was up.
func (l *Link) serveChain(c *chain) time.Duration {
	began := time.Now()
	l.change(func() { l.chain, l.problem, l.mark = c, nil, l.mark+1 })
	select {
	case <-c.ended:
	case <-l.open.Done():
		c.stopRelay()
	}
	l.drop(c)
	c.close()
	return time.Since(began)
}

// drop takes a chain out of use, once it is known to have broken.
func (l *Link) drop(c *chain) {
	l.change(func() {
		if l.chain == c {
			l.chain, l.lost, l.mark = nil, time.Now(), l.mark+1
			l.problem = fault.Errorf(fault.Transient, "jump host %s: lost the connection", l.name)
		}
	})
}

// ResetAuth tries again at once, even after a refused login.
func (l *Link) ResetAuth() {
	if l == nil || l.invalid != nil {
		return
	}
	l.change(func() {
		if l.problem != nil {
			l.problem = nil
			select {
			case l.wake <- struct{}{}:
			default:
			}
		}
	})
}

// await returns the chain, or nil if the jump host is this machine. A link that has never been up gets one try.
func (l *Link) await(ctx context.Context, patience time.Duration) (*chain, Mark, error) {
	l.start.Do(func() { l.keeper.Go(l.keep) })
	for {
		l.mu.Lock()
		c, direct, problem, mark, changed, left := l.chain, l.direct, l.problem, l.mark,
			l.changed, time.Until(l.lost.Add(patience))
		l.mu.Unlock()
		var tired <-chan time.Time
		switch {
		case l.open.Err() != nil:
			return nil, mark, errClosed
		case c != nil || direct:
			return c, mark, nil
		case problem == nil:
		case left <= 0 || fault.KindOf(problem) != fault.Transient:
			return nil, mark, problem
		default:
			tired = time.After(left)
		}
		select {
		case <-changed:
		case <-tired:
		case <-l.open.Done():
		case <-ctx.Done():
			return nil, mark, fault.Errorf(fault.Transient, "waiting for jump host %s: %w", l.name, dial.Stopped(ctx))
		}
	}
}

// Await waits until the link is up. The error names the jump host.
func (l *Link) Await(ctx context.Context, patience time.Duration) (Mark, error) {
	if l == nil {
		return 0, nil
	}
	_, mark, err := l.await(ctx, patience)
	return mark, err
}

// Held reports whether the link has been up ever since Await returned mark. If it has not, a node that didn't answer
// may be fine. Held pings the jump host, because a connection can die without any error.
func (l *Link) Held(ctx context.Context, mark Mark) bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	c, direct, same := l.chain, l.direct, l.mark == mark
	l.mu.Unlock()
	if c == nil || !same {
		return direct
	}
	err := c.ping(ctx)
	if err != nil && ctx.Err() == nil {
		l.drop(c)
	}
	return err == nil
}

// Status returns the link's state, or nil if no jump host is used. It doesn't connect.
func (l *Link) Status() *fleet.Link {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.direct {
		return nil
	}
	status := &fleet.Link{Name: l.name, Up: l.chain != nil}
	if l.problem != nil {
		status.Problem = &fleet.Problem{
			Reason: fleet.Clean(l.problem.Error()), Lasting: fault.KindOf(l.problem) != fault.Transient,
		}
	}
	return status
}
