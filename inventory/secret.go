package inventory

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// Secret is a value that is read only when needed, and never printed. Copies share what was read.
type Secret struct{ source *source }

// A source is where a secret comes from. It holds the value only inside functions, where reflection can't follow.
type source struct {
	name  string
	fetch func(context.Context) (string, error)
	learn func(string) // tells the inventory's redactor
	// column is set for {csv: FILE, column: NAME}, until For has chosen a node's row.
	column *csvColumn

	turn  chan struct{} // held while fetching
	value atomic.Pointer[func() string]

	failure  error
	failedAt time.Time
}

// failureTTL is how long a failure is cached, so that a failing command doesn't run once for every node that asks.
const failureTTL = 2 * time.Second

// IsSet reports whether the inventory gives this secret.
func (s Secret) IsSet() bool { return s.source != nil }

// Source says where the secret comes from, to complete a sentence such as "Fix BMC_PASSWORD".
func (s Secret) Source() string {
	if s.source == nil {
		return "the password in the inventory"
	}
	return s.source.name
}

// Resolve returns the value, or "" if the secret isn't set. It is read once for all nodes that share it.
func (s Secret) Resolve(ctx context.Context) (string, error) {
	src := s.source
	if src == nil {
		return "", nil
	}
	if value := src.value.Load(); value != nil {
		return (*value)(), nil
	}
	select {
	case src.turn <- struct{}{}:
		defer func() { <-src.turn }()
	case <-ctx.Done():
		return "", src.interrupted(ctx)
	}
	if value := src.value.Load(); value != nil {
		return (*value)(), nil
	}
	if src.failure != nil && time.Since(src.failedAt) < failureTTL {
		return "", src.failure
	}
	value, err := src.fetch(ctx)
	switch {
	case err == nil:
		src.settle(value)
		return value, nil
	case ctx.Err() != nil: // says nothing of the source, so the next caller tries again
		return "", src.interrupted(ctx)
	}
	src.failure, src.failedAt = err, time.Now()
	return "", err
}

func (s *source) settle(value string) {
	s.learn(value)
	s.value.Store(new(func() string { return value }))
}

func (s *source) interrupted(ctx context.Context) error {
	return fmt.Errorf("waiting for %s: %w", s.name, ctx.Err())
}

// String is "[secret]", or empty if the secret isn't set.
func (s Secret) String() string {
	if !s.IsSet() {
		return ""
	}
	return redacted
}

// Format prints String for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText gives String to JSON and other encodings.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
