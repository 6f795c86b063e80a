// Package process finds out whether another process on this machine is suspended, as by Ctrl-Z.
// Such a process keeps its locks and ports, so whoever needs them would wait for ever.
//
// The answers only explain a wait, and never let anyone take a lock. So what can't be seen counts as running.
package process

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"
)

// SuspendedError says that a suspended process is in the way.
type SuspendedError struct{ PID int }

func (e *SuspendedError) Error() string {
	return fmt.Sprintf(
		"process %d is suspended. Resume it (fg, or kill -CONT %[1]d), or end it (kill -KILL %[1]d)", e.PID)
}

// Check returns a *SuspendedError if the process is suspended, and otherwise nil.
func Check(pid int) error {
	if pid > 0 && suspended(pid) {
		return &SuspendedError{PID: pid}
	}
	return nil
}

// Lock waits for an exclusive lock on a file. It gives up, with a *SuspendedError, if the holder is suspended.
func Lock(ctx context.Context, lock *flock.Flock) error {
	const retryPeriod, checkPeriod = 10 * time.Millisecond, time.Second
	for {
		round, cancel := context.WithTimeout(ctx, checkPeriod)
		_, err := lock.TryLockContext(round, retryPeriod)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err := CheckFileLock(lock.Path()); err != nil {
			return fmt.Errorf("another rackhand holds %s, and its %w", lock.Path(), err)
		}
	}
}
