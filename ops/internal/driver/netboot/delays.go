package netboot

import (
	"context"
	"slices"
	"sync"
	"time"
)

// lateAfter is the delay at which an answer may be of no use. Firmware waits about four seconds for its first one.
const lateAfter = 3 * time.Second

// delays remembers when the service kept machines waiting, so that their silence isn't blamed on them.
type delays struct {
	limit time.Duration // shorter ones are forgotten

	mu      sync.Mutex
	pending map[*time.Time]bool // when each piece of work under way began
	// past is in the order of ending. Each is longer than those after it, which keeps the list short.
	past []delay
}

type delay struct {
	ended time.Time
	took  time.Duration
}

func newDelays() *delays { return &delays{limit: lateAfter, pending: map[*time.Time]bool{}} }

// begin starts to time something that a machine waits for. end returns how long it took.
func (d *delays) begin() (end func() time.Duration) {
	began := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending[&began] = true
	return func() time.Duration {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.pending, &began)
		took := time.Since(began)
		if took >= d.limit {
			d.past = slices.DeleteFunc(d.past, func(old delay) bool { return old.took <= took })
			d.past = append(d.past, delay{time.Now(), took})
		}
		return took
	}
}

// worstSince returns the longest delay that ended after that time or still goes on, or 0 if none reached the limit.
func (d *delays) worstSince(since time.Time) (worst time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.past, func(old delay) bool { return old.ended.After(since) }); i >= 0 {
		worst = d.past[i].took
	}
	for began := range d.pending {
		if took := time.Since(*began); took >= d.limit {
			worst = max(worst, took)
		}
	}
	return worst
}

// watchClock notices when this process isn't run at all. Requests then wait in the kernel or are dropped there,
// and no timing of their answers shows it.
func (d *delays) watchClock(ctx context.Context) {
	for ctx.Err() == nil {
		end := d.begin()
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
		end()
	}
}
