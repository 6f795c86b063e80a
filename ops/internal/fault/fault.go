// Package fault lets a driver say what kind of trouble it met, so that nothing above it matches on text.
package fault

import (
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/redact"
)

// Kind sorts faults by what should happen next.
type Kind int

// The kinds. An error that carries none counts as Permanent.
const (
	// Permanent needs a person: a failed command, a missing file, a changed host key.
	Permanent Kind = iota
	// Rejected is a refused login. It is permanent, and trying again may lock the account.
	Rejected
	// Transient may go away by itself: no answer, a busy peer.
	Transient
)

type fault struct {
	kind Kind
	err  error
}

func (f *fault) Error() string { return f.err.Error() }
func (f *fault) Unwrap() error { return f.err }

// As gives err a kind. The outermost kind wins. It returns nil for nil.
func As(kind Kind, err error) error {
	if err == nil {
		return nil
	}
	return &fault{kind, err}
}

// Errorf is fmt.Errorf with a kind. The text is one line that says what was tried, what came back
// and, where it is known, what to do. The caller adds the node's name.
func Errorf(kind Kind, format string, args ...any) error {
	return As(kind, fmt.Errorf(format, args...))
}

// KindOf returns the kind that err carries.
func KindOf(err error) Kind {
	if f, ok := errors.AsType[*fault](err); ok {
		return f.kind
	}
	return Permanent
}

// Problem describes an error for people and for the store. It returns nil for nil.
func Problem(err error, text redact.Redactor) *fleet.Problem {
	if err == nil {
		return nil
	}
	return &fleet.Problem{Reason: text.Sanitize(err.Error()), Lasting: KindOf(err) != Transient}
}
