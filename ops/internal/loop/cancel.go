package loop

import (
	"context"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// cancelPeriod is how often a run asks the store whether it has been cancelled.
const cancelPeriod = 250 * time.Millisecond

// cancelled is why a run's context ended, when another process asked for that.
type cancelled struct{ by string }

func (c cancelled) Error() string { return "cancelled by " + c.by }

// Unwrap is for code that reports a context's cause, to which this is an interruption like any other.
func (cancelled) Unwrap() error { return context.Canceled }

// watchForCancel returns a context that also ends when another process cancels the lease's run. The lease may be nil.
func watchForCancel(ctx context.Context, lease *store.Lease) (_ context.Context, stop func()) {
	if lease == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	check := func() {
		// A store that fails is for the run's next save to find.
		if by, _ := lease.CancelledBy(ctx); by != "" {
			cancel(cancelled{fleet.Clean(by)})
		}
	}
	check() // it may have come while the run planned again
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(cancelPeriod):
				check()
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		wg.Wait()
	}
}
