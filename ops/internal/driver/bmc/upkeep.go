package bmc

import (
	"context"
	"errors"
)

// Restarter is a Controller that can restart itself, and leave the machine running.
type Restarter interface {
	// Restart sends the command once. It succeeds unless the BMC refuses, since one that obeys may not get to answer.
	Restart(ctx context.Context) error
	// Answers reports whether the BMC is there. It sends no login, which a BMC on its way down might count as failed.
	Answers(ctx context.Context) bool
}

// ErrLogChanged says that a log was not cleared, since it has changed.
var ErrLogChanged = errors.New("its event log has changed since it was read")

// A Clearing is about to clear an event log.
type Clearing struct {
	// Clear may return before the log is empty.
	Clear func(ctx context.Context) error
	// Guarded says that Clear fails with ErrLogChanged if an entry has arrived since PrepareClear.
	Guarded bool
}

// LogClearer is a Controller that can clear the log that Events reads.
type LogClearer interface {
	// PrepareClear changes nothing. Call it before reading the entries that are to be saved.
	PrepareClear(ctx context.Context) (Clearing, error)
}
