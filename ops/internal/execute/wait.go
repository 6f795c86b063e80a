package execute

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// errTimedOut is poll's result when its limit has passed. Callers replace it with what they were waiting for.
var errTimedOut = fault.Errorf(fault.Transient, "timed out")

// poll calls try until it is done or fails, quickly at first.
func poll(ctx context.Context, limit time.Duration, try func() (done bool, err error)) error {
	began := time.Now()
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		spent := time.Since(began)
		if spent >= limit {
			return errTimedOut
		}
		pause := min(max(spent/10, 50*time.Millisecond), 3*time.Second, limit-spent)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// onTimeout replaces errTimedOut, and leaves any other result as it is.
func onTimeout(err, instead error) error {
	if errors.Is(err, errTimedOut) {
		return instead
	}
	return err
}

func transient(err error) bool { return fault.KindOf(err) == fault.Transient }

func transientf(format string, args ...any) error {
	return fault.Errorf(fault.Transient, format, args...)
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// acquire waits for a place in a semaphore. Its release may be called more than once.
func acquire(ctx context.Context, semaphore chan struct{}) (release func(), err error) {
	select {
	case semaphore <- struct{}{}:
		return sync.OnceFunc(func() { <-semaphore }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
