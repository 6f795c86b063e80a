package ops

import (
	"errors"

	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/plan"
)

// RefusedError says that nothing was changed, and why.
type RefusedError struct {
	Reason   string
	Refusals []plan.Refusal // by node, where the reason lies with nodes
}

func (e *RefusedError) Error() string {
	return (&loop.Refusal{Reason: e.Reason, Nodes: e.Refusals}).Error()
}

// UsageError says that the request itself is wrong, as when a name matches nothing.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

func usage(err error) error {
	if err == nil {
		return nil
	}
	return &UsageError{err}
}

var errReadOnly = &RefusedError{Reason: "refused: rackhand is read-only"}

// public gives the loop's errors this package's types.
func public(err error) error {
	if refusal, ok := errors.AsType[*loop.Refusal](err); ok {
		return &RefusedError{Reason: refusal.Reason, Refusals: refusal.Nodes}
	}
	if bad, ok := errors.AsType[*loop.BadRequest](err); ok {
		return usage(bad.Err)
	}
	return err
}
