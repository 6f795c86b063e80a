package ops

import (
	"strings"

	"github.com/rackhand/rackhand/ops/plan"
)

// RefusedError says that nothing was changed, and why.
type RefusedError struct {
	Reason   string
	Refusals []plan.Refusal // by node, where the reason lies with nodes
}

func (e *RefusedError) Error() string {
	lines := []string{e.Reason}
	for _, r := range e.Refusals {
		lines = append(lines, r.Node+": "+r.Reason)
	}
	return strings.Join(lines, "\n  ")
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

func stale(why string) error {
	return &RefusedError{Reason: "refused: the plan is stale, since " + why + "; plan again"}
}
