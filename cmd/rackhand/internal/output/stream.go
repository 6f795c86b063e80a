// Package output writes to standard output and standard error: colour, tables, JSON, and a queue for slow readers.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Stream is standard output or standard error. It keeps its first failure, so that printing needs no checks.
type Stream struct {
	Palette
	file     *os.File
	Terminal bool
	Failed   atomic.Pointer[error]
}

// NewStream uses colour only on a terminal that allows it.
func NewStream(file *os.File) *Stream {
	terminal := term.IsTerminal(int(file.Fd()))
	colour := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &Stream{file: file, Terminal: terminal, Palette: Palette{colour}}
}

func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if err != nil {
		s.Failed.CompareAndSwap(nil, &err)
	}
	return n, err
}

// Failure returns the error of the first write that failed, if any.
func (s *Stream) Failure() error {
	if err := s.Failed.Load(); err != nil {
		return *err
	}
	return nil
}

// Print writes the text. Failure tells whether that worked.
func (s *Stream) Print(text string) {
	if text != "" {
		_, _ = s.Write([]byte(text))
	}
}

// Printf is Print with a format.
func (s *Stream) Printf(format string, args ...any) { s.Print(fmt.Sprintf(format, args...)) }

// JSONVersion is the "version" of every JSON document.
const JSONVersion = 1

// Document prints a result as indented JSON.
func (s *Stream) Document(value any) error {
	text, err := encode(value, "  ")
	s.Print(text)
	return err
}

// JSONLine is for the flat records that are printed one a line, whose encoding can't fail.
func JSONLine(value any) string {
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

// escapeControls escapes what JSON allows as it is, but a terminal would obey.
// Such characters occur only inside strings.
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

// List keeps an empty list from being null in JSON.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// WhenGone calls gone once the stream's far end has closed. No SIGHUP says so under ssh without a
// terminal, and a quiet watch would otherwise find out only in its next repair.
func (s *Stream) WhenGone(gone func()) {
	for fds := []unix.PollFd{{Fd: int32(s.file.Fd())}}; !s.Lost(); { //nolint:gosec // 1 or 2
		_, _ = unix.Poll(fds, 1000)
		if fds[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
			break
		} else if fds[0].Revents != 0 { // macOS can't poll a terminal
			time.Sleep(time.Second)
		}
	}
	gone()
}

// Lost reports whether a write has failed for want of a reader.
func (s *Stream) Lost() bool {
	err := s.Failure()
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) ||
		s.Terminal && errors.Is(err, syscall.EIO)
}
