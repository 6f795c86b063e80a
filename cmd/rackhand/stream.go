package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/term"
)

// stream is standard output or standard error. It keeps its first failure, so that printing needs no checks.
type stream struct {
	palette
	file     *os.File
	terminal bool
	failed   atomic.Pointer[error]
}

func newStream(file *os.File) *stream {
	terminal := term.IsTerminal(int(file.Fd()))
	colour := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &stream{file: file, terminal: terminal, palette: palette{colour}}
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if err != nil {
		s.failed.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (s *stream) failure() error {
	if err := s.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *stream) print(text string) {
	if text != "" {
		_, _ = s.Write([]byte(text))
	}
}

func (s *stream) printf(format string, args ...any) { s.print(fmt.Sprintf(format, args...)) }

// jsonVersion is the "version" of every JSON document.
const jsonVersion = 1

// document prints a result as indented JSON.
func (s *stream) document(value any) error {
	text, err := encode(value, "  ")
	s.print(text)
	return err
}

// jsonLine is for the flat records that are printed one a line, whose encoding can't fail.
func jsonLine(value any) string {
	text, _ := encode(value, "")
	return text
}

func encode(value any, indent string) (string, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return escapeControls(b.String()), err
}

// escapeControls escapes what JSON allows as it is, but a terminal would obey. Such characters occur only inside strings.
func escapeControls(text string) string {
	obeyed := func(r rune) bool {
		return r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	}
	if !strings.ContainsFunc(text, obeyed) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if obeyed(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// list keeps an empty list from being null in JSON.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
