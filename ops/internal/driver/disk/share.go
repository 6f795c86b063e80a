package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/relay"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Through a jump host, a pack crosses the link once, to a relay from which the nodes fetch it. Neither the relay nor
// the nodes' network is trusted: a node gets each frame's SHA-256 over SSH, and unpacks only a frame that has it.
const (
	// maxShares leaves the other relays their part of the ten sessions that sshd allows a connection.
	maxShares = 4
	// shareLinger is how long a relay is kept unused, for the next nodes of a rollout.
	shareLinger = 30 * time.Minute
	// shareRetryDelay is how long a failed start is remembered, so that a hundred nodes don't each try again.
	shareRetryDelay = 30 * time.Second
)

// A StartShare has the jump host serve the content. It returns nil if the jump host is this machine.
type StartShare func(ctx context.Context, content *io.SectionReader) (*relay.Share, error)

// ShareBy makes images reach the nodes by relays, on ports from low to high. Call it before any other method.
func (m *Images) ShareBy(start StartShare, low, high uint16) {
	m.shares = &shares{start: start, low: low, high: high, byContent: map[string]*share{}}
}

// shares are the relays of one jump host.
type shares struct {
	start     StartShare
	low, high uint16

	mu        sync.Mutex
	byContent map[string]*share
}

// A share is one start of a relay. Its relay, err and settledAt may be read once settled is closed.
type share struct {
	image     *Image // whose pack it was sent
	settled   chan struct{}
	relay     *relay.Share
	err       error
	settledAt time.Time

	users  int
	linger *time.Timer
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *share) over() bool {
	switch {
	case !isClosed(s.settled):
		return false
	case s.relay == nil:
		// After a lost link, the nodes all come again at once, and must not each get a copy of their own.
		return fault.KindOf(s.err) == fault.Transient || time.Since(s.settledAt) > shareRetryDelay
	case s.users == 0 && s.image.stale.Load():
		return true // its copy may be as damaged as the pack was
	}
	return isClosed(s.relay.Ended())
}

func (s *share) end() {
	<-s.settled
	if s.relay != nil {
		s.relay.Close()
	}
}

// acquire returns the image's share, which may still be starting. The caller must release it.
func (all *shares) acquire(ctx context.Context, img *Image) (*share, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for content, s := range all.byContent {
		inTheWay := s.users == 0 && all.byContent[img.fingerprint] == nil && len(all.byContent) == maxShares
		if s.over() || inTheWay {
			all.drop(content)
		}
	}
	s := all.byContent[img.fingerprint]
	if s == nil {
		if len(all.byContent) == maxShares {
			return nil, fmt.Errorf("the jump host is serving %d other images", maxShares)
		}
		s = &share{image: img, settled: make(chan struct{})}
		all.byContent[img.fingerprint] = s
		go func() {
			defer close(s.settled)
			// It isn't this node's alone, so it doesn't end with this node's step.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			s.relay, s.err = all.start(ctx, img.frames())
			s.settledAt = time.Now()
		}()
	}
	s.users++
	return s, nil
}

func (all *shares) release(img *Image, s *share) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s.users--
	if s.linger != nil {
		s.linger.Stop()
	}
	content := img.fingerprint
	s.linger = time.AfterFunc(shareLinger, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if s.users == 0 && all.byContent[content] == s {
			all.drop(content)
		}
	})
}

// drop needs mu.
func (all *shares) drop(content string) {
	go all.byContent[content].end()
	delete(all.byContent, content)
}

// close waits for the relays that run, so that their ports are free when it returns.
func (all *shares) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for content, s := range all.byContent {
		if isClosed(s.settled) {
			s.end()
		}
		all.drop(content)
	}
}

// errNoRelay means that the nodes are as near as the jump host is.
var errNoRelay = errors.New("there is no relay")

// fetch has the node take the pack from the jump host's relay. Only the loss of the node's connection is transient.
func (d *device) fetch(ctx context.Context, img *Image, progress func(done int64)) error {
	if img.shares == nil || len(img.pieces) == 0 {
		return errNoRelay
	}
	s, err := img.shares.acquire(ctx, img)
	if err != nil {
		return err
	}
	defer img.shares.release(img, s)
	select {
	case <-s.settled:
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.relay == nil {
		return fault.Errorf(fault.Permanent, "%w", cmp.Or(s.err, errNoRelay))
	}
	for _, program := range []string{"wget", "timeout", "zstd", "sha256sum"} {
		if d.tools[program] == "" {
			return fmt.Errorf("the node has no %s", program)
		}
	}
	locate := func() (string, error) {
		return s.relay.URL(ctx, d.host.Node().Address, img.shares.low, img.shares.high)
	}
	url, err := locate()
	if err != nil {
		return fault.Errorf(fault.Permanent, "%w", err)
	}
	var commands strings.Builder
	commands.WriteString(script("fetch") + pourFunction(img) + "rh_admit_all() {\n")
	for _, p := range img.pieces {
		fmt.Fprintf(&commands, "rh_admit %d %s\n", p.FrameSize, p.FrameSHA256)
	}
	commands.WriteString("}\nrh_fetch | rh_admit_all | rh_unpack | rh_pour || exit 1\n")
	err = d.stream(ctx, commands.String(), ssh.Command{Env: map[string]string{"RH_URL": url}}, progress)
	if _, failed := errors.AsType[*ssh.ExitError](err); failed {
		// The node knows only that the file was cut off. The relay may know why.
		if _, cause := locate(); cause != nil {
			return fault.Errorf(fault.Permanent, "%w", cause)
		}
	}
	return err
}
