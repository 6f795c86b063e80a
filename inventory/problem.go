package inventory

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// Problem is one thing wrong with an inventory. It never holds a secret's value.
type Problem struct {
	File    string
	Line    int // zero when it concerns the whole file
	Message string
	Fix     string
}

// String is "file:line: message; fix".
func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
	}
	text += ": " + p.Message
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return text
}

// Problems is all that is wrong with an inventory, by file and then by line.
type Problems []Problem

// Error has one problem a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// A valueError is what is wrong with one value, worded to follow that value in a sentence.
type valueError struct{ what, fix string }

func valueErrorf(fix, format string, args ...any) *valueError {
	return &valueError{fmt.Sprintf(format, args...), fix}
}

// strayKey is a secret's key that a mistyped separator has made part of a value.
var strayKey = lazy.Regexp(`(?i)(password|passphrase|secret)[:=\s]`)

// quote shows a value in a message: escaped, short, and without what may be a password.
func quote(value string) string {
	if at := strayKey().FindStringIndex(value); at != nil {
		value = value[:at[1]] + "…"
	}
	if at := strings.LastIndexByte(value, '@'); at >= 0 && strings.Contains(value[:at], ":") {
		value = "…" + value[at:]
	}
	return strconv.Quote(shorten(value, 64))
}

var quoted = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)

// redactQuoted covers a secret that was also pasted into another key. It leaves a message's own words
// alone, as the password may be "password".
func redactQuoted(message string, redact func(string) string) string {
	return quoted().ReplaceAllStringFunc(message, func(shown string) string {
		if value, err := strconv.Unquote(shown); err == nil {
			return strconv.Quote(redact(value))
		}
		return shown
	})
}

// quoteKey cuts a key where a mistyped separator, as in "password:hunter2", may have joined it to its value.
func quoteKey(key string) string {
	if i := strings.IndexAny(key, ":= \t"); i >= 0 {
		key = key[:i+1] + "…"
	}
	return quote(key)
}

func shorten(text string, runes int) string {
	for i := range text {
		runes--
		if runes < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// oneOf words a list of choices.
func oneOf(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
