package inventory

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	redacted = "[secret]"
	// Shorter secrets would match all over ordinary text, and be given away by it.
	minRedacted = 4
)

// Redact replaces with "[secret]" every secret of four bytes or more that is written in the file, a variable
// or a regular file, or has been resolved.
func (inv *Inventory) Redact(text string) string {
	if inv.redact == nil {
		return text
	}
	return inv.redact(text)
}

// Conceal has Redact cover a secret that was made while running.
func (inv *Inventory) Conceal(secret string) {
	if inv.conceal != nil {
		inv.conceal(secret)
	}
}

// A redactor finds secrets by their first bytes, so that its cost doesn't grow with their number.
type redactor struct {
	mu      sync.RWMutex
	values  map[string]bool
	lengths map[[minRedacted]byte][]int // of the values that start so, ascending
	starts  [256]bool                   // spares most positions the map

	// pending loads the secrets that can be read without side effects. They must be redacted even before rackhand needs
	// them, because a node may print one.
	pending []func()
	glanced sync.Once
}

// peekTimeout keeps a dead mount from holding up all output.
const peekTimeout = 2 * time.Second

func (r *redactor) addPending() {
	loaders, done := r.pending, make(chan struct{})
	go func() {
		defer close(done)
		for _, load := range loaders {
			load()
		}
	}()
	select {
	case <-done:
	case <-time.After(peekTimeout):
	}
}

func newRedactor() *redactor {
	return &redactor{values: map[string]bool{}, lengths: map[[minRedacted]byte][]int{}}
}

func (r *redactor) learn(value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(value)
	// Logs are redacted a line at a time.
	for line := range strings.Lines(value) {
		r.add(strings.TrimSpace(line))
	}
}

func (r *redactor) add(value string) {
	if len(value) < minRedacted || r.values[value] {
		return
	}
	r.values[value], r.starts[value[0]] = true, true
	start := startOf(value)
	if i, found := slices.BinarySearch(r.lengths[start], len(value)); !found {
		r.lengths[start] = slices.Insert(r.lengths[start], i, len(value))
	}
}

func startOf(text string) (start [minRedacted]byte) {
	copy(start[:], text)
	return start
}

// longest is the length of the longest secret that text starts with, or zero.
func (r *redactor) longest(text string) int {
	for _, length := range slices.Backward(r.lengths[startOf(text)]) {
		if length <= len(text) && r.values[text[:length]] {
			return length
		}
	}
	return 0
}

// redact covers secrets that overlap with one mark, so that no part of either is left.
func (r *redactor) redact(text string) string {
	r.glanced.Do(r.addPending)
	r.mu.RLock()
	defer r.mu.RUnlock()
	var out strings.Builder
	done := 0 // text[:done] is written or covered
	for i := 0; i+minRedacted <= len(text); i++ {
		if !r.starts[text[i]] {
			continue
		}
		end := i + r.longest(text[i:])
		if end == i || withinMark(text, i, end) {
			continue
		}
		if i >= done {
			out.WriteString(text[done:i])
			out.WriteString(redacted)
		}
		done = max(done, end)
	}
	if done == 0 {
		return text
	}
	out.WriteString(text[done:])
	return out.String()
}

// withinMark keeps the password "secret" from being found in text that was redacted before.
func withinMark(text string, start, end int) bool {
	from, to := max(end-len(redacted), 0), min(start+len(redacted), len(text))
	return from < to && strings.Contains(text[from:to], redacted)
}
