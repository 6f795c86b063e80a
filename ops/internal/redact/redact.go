// Package redact makes text from outside fit to show and to store. Text must pass through it before it is cut,
// since nobody can recognize half a secret.
package redact

import "github.com/rackhand/rackhand/ops/fleet"

// A Redactor replaces the secrets that it knows. An inventory's Redact is one.
type Redactor func(string) string

// Sanitize returns the text as one line, with no secret and no control sequence.
func (redact Redactor) Sanitize(text string) string {
	// Redacting on both sides catches a secret that holds control characters, and one that is split by them.
	return redact(fleet.Clean(redact(text)))
}
