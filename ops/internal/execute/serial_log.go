package execute

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/internal/view"
)

const (
	// loggedLines leaves most of a node's log to its steps. After that many, only the last screen is kept.
	loggedLines = 1500
	screenRows  = 25
	lineBytes   = 4096
	lineRunes   = 200
)

// bootToken is the secret in the addresses of a network boot, which iPXE and the kernel print.
var bootToken = lazy.Regexp(`\b[a-z2-7]{26}\b`)

// A transcript turns what a serial port shows into lines of a log.
type transcript struct {
	sanitize func(string) string
	log      func(line string)

	mu       sync.Mutex
	closed   bool
	line     []byte
	returned bool   // the cursor is back at the start of the line
	sequence []byte // an escape that has begun
	row      string
	last     string
	count    int
	tail     []string // the last of the lines beyond loggedLines
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range p {
		switch {
		case t.closed:
		case b == 0x1B:
			t.add(t.sequence...)
			t.sequence = []byte{b}
		case b == '\n':
			t.endLine()
		case len(t.sequence) > 0:
			t.escape(b)
		case b == '\r':
			t.returned = true
		case b == '\b':
			t.line = t.line[:max(0, len(t.line)-1)]
		case b != 0:
			if t.returned { // as a progress bar does
				t.line, t.returned = t.line[:0], false
			}
			t.add(b)
		}
	}
	return len(p), nil
}

func (t *transcript) add(text ...byte) {
	if len(t.line) < lineBytes {
		t.line = append(t.line, text...)
	}
}

// escape follows the cursor, since firmware moves it instead of ending lines. All else is left to sanitize.
func (t *transcript) escape(b byte) {
	t.sequence = append(t.sequence, b)
	control := t.sequence[1] == '['
	if control && len(t.sequence) < 64 && (len(t.sequence) == 2 || b < '@') {
		return
	}
	sequence := t.sequence
	t.sequence = nil
	switch {
	case !control:
		t.add(sequence...)
	case b == 'H' || b == 'f':
		row, _, _ := bytes.Cut(sequence[2:len(sequence)-1], []byte(";"))
		if string(row) != t.row {
			t.endLine()
		} else if !bytes.HasSuffix(t.line, []byte(" ")) {
			t.add(' ')
		}
		t.row = string(row)
	case b == 'J':
		t.endLine()
	}
}

func (t *transcript) text() string {
	// Cutting comes after tidying, so that no part of a secret escapes it.
	text := []rune(strings.TrimSpace(bootToken().ReplaceAllString(t.sanitize(string(t.line)), "[secret]")))
	if len(t.line) >= lineBytes {
		text = text[:max(0, len(text)-lineBytes/2)] // the line overflowed, perhaps in the middle of a secret
	}
	if len(text) > lineRunes {
		text = append(text[:lineRunes-1], '…')
	}
	return string(text)
}

func (t *transcript) endLine() {
	text := t.text()
	t.line, t.returned, t.sequence = t.line[:0], false, nil
	if text == "" || text == t.last {
		return
	}
	t.last = text
	t.count++
	if t.count <= loggedLines {
		t.log(text)
		return
	}
	t.tail = append(t.tail[max(0, len(t.tail)-screenRows+1):], text)
}

// lastLine is the latest that the present boot has shown, finished or not.
func (t *transcript) lastLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := t.text(); text != "" {
		return text
	}
	return t.last
}

// newBoot keeps an earlier boot's last line from being taken for this one's.
func (t *transcript) newBoot() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endLine()
	t.last = ""
}

// note logs a line of our own.
func (t *transcript) note(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.count >= loggedLines {
		return
	}
	t.endLine()
	t.count++
	t.log("[" + t.sanitize(text) + "]")
}

// close logs what was held back, and nothing after it.
func (t *transcript) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	t.endLine()
	if left := t.count - loggedLines - len(t.tail); left > 0 {
		t.log(fmt.Sprintf("[%s left out]", view.Count(left, "line")))
	}
	for _, text := range t.tail {
		t.log(text)
	}
	t.closed = true
}
