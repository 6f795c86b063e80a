// Package expiry waits until clients have forgotten an answer that named a withdrawn server.
package expiry

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Table holds the time at which each withdrawn server's last answer expires. The zero value is ready.
type Table struct {
	mu    sync.Mutex
	until map[pool.Server]time.Time
}

// Start notes that an answer given just now lives for ttl. It never shortens a wait.
func (t *Table) Start(s pool.Server, ttl time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.until == nil {
		t.until = map[pool.Server]time.Time{}
	}
	if until := time.Now().Add(ttl); until.After(t.until[s]) {
		t.until[s] = until
	}
}

// Started reports whether a wait has been started and not seen to its end.
func (t *Table) Started(s pool.Server) bool { return !t.deadline(s).IsZero() }

func (t *Table) deadline(s pool.Server) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.until[s]
}

// Wait waits out what Start began, or else all of ttl. Then it asks whether the server is still out.
func (t *Table) Wait(
	ctx context.Context, s pool.Server, ttl time.Duration, say func(string), listed func() (bool, error),
) error {
	if !t.Started(s) {
		t.Start(s, ttl)
	}
	until := t.deadline(s)
	if left := time.Until(until); left > 0 {
		say(fmt.Sprintf("waiting %s for clients to forget its address", wholeSeconds(left)))
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return fault.Errorf(fault.Transient, "clients may use its address for another %s: %w",
				wholeSeconds(time.Until(until)), dial.Stopped(ctx))
		}
	}
	t.mu.Lock()
	if t.until[s].Equal(until) {
		delete(t.until, s)
	}
	t.mu.Unlock()
	in, err := listed()
	if err == nil && in {
		return fault.Errorf(fault.Transient,
			"%s is back in the pool: something else has added it since it was withdrawn", s.Name)
	}
	return err
}

func wholeSeconds(d time.Duration) time.Duration {
	return (max(d, 1) + time.Second - 1).Truncate(time.Second)
}
