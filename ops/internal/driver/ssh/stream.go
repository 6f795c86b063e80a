package ssh

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/rackhand/rackhand/ops/internal/redact"
)

const (
	// maxLine bounds a line of output. A longer one is sanitized, and then passed on in pieces.
	maxLine = 8 << 10
	// heldBack is how much of an unfinished line waits for the rest. No secret that is read from a file or
	// a command is longer.
	heldBack = 64 << 10
	// maxPartial bounds the memory for a line that never ends.
	maxPartial = 4 * heldBack
	// maxLast bounds the line that an error quotes, in characters.
	maxLast = 300
)

// notes separates a stream into a command's output and the wrapper's notes.
// A note starts, anywhere in a line, with a mark that is new for each session, and ends with the line.
type notes struct {
	mark []byte
	data func([]byte)
	note func(word, rest string)
	held []byte
}

func (n *notes) Write(p []byte) (int, error) {
	rest := append(n.held, p...)
	for {
		at := bytes.Index(rest, n.mark)
		if at < 0 {
			at = len(rest)
			if last := bytes.LastIndexByte(rest, n.mark[0]); last >= 0 && bytes.HasPrefix(n.mark, rest[last:]) {
				at = last
			}
		}
		if at > 0 {
			n.data(rest[:at])
		}
		line, after, whole := bytes.Cut(rest[at:], []byte("\n"))
		if !whole {
			n.held = append(n.held[:0], line[:min(len(line), maxLine)]...)
			return len(p), nil
		}
		word, args, _ := strings.Cut(strings.TrimSpace(string(line[len(n.mark):])), " ")
		n.note(word, args)
		rest = after
	}
}

// lines cuts output at newlines, and at the carriage returns that progress meters print.
type lines struct {
	emit    func(string)
	redact  redact.Redactor
	partial []byte
	afterCR bool
}

func (l *lines) write(p []byte) {
	for _, b := range p {
		switch {
		case b == '\n' && l.afterCR:
		case b == '\n':
			l.end()
		case b == '\r':
			l.afterCR = l.afterCR || len(l.partial) > 0
			l.flush()
			continue
		default:
			if len(l.partial) >= maxPartial {
				l.spill()
			}
			l.partial = append(l.partial, b)
		}
		l.afterCR = false
	}
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		l.end()
	}
}

func (l *lines) end() {
	line := string(l.partial)
	l.partial = l.partial[:0]
	if len(line) <= maxLine {
		l.emit(line)
		return
	}
	l.emitPieces(l.redact.Sanitize(line))
}

func (l *lines) emitPieces(text string) {
	for text != "" {
		size := runeStart(text, maxLine)
		l.emit(text[:size])
		text = text[size:]
	}
}

// spill passes on the start of a very long line. It looks for a place where a cut changes nothing, which
// shows that no secret lies across it.
func (l *lines) spill() {
	line := string(l.partial)
	whole := l.redact.Sanitize(line)
	for back := 0; back <= heldBack; back = 2*back + 7 {
		at := runeStart(line, len(line)-heldBack-back)
		head := l.redact.Sanitize(line[:at])
		if head+l.redact.Sanitize(line[at:]) == whole {
			l.emitPieces(head)
			l.partial = append(l.partial[:0], line[at:]...)
			return
		}
	}
	// The line is one secret after another, so what is held back is redacted already.
	at := runeStart(whole, max(len(whole)-heldBack, 0))
	l.emitPieces(whole[:at])
	l.partial = append(l.partial[:0], whole[at:]...)
}

// runeStart is the last place in text, up to at, that is not inside a character.
func runeStart(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for i := at; i > 0 && i > at-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return at
}

// transcript hands a command's lines to its caller, and remembers the last that said something.
type transcript struct {
	stdout, stderr lines
	last           string
	redact         redact.Redactor
}

func newTranscript(secrets redact.Redactor, output func(line string, stderr bool)) *transcript {
	t := &transcript{redact: secrets}
	emit := func(stderr bool) func(string) {
		return func(line string) {
			if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, kubeadmTrailer) {
				t.last = line
			}
			if output != nil {
				output(line, stderr)
			}
		}
	}
	t.stdout = lines{emit: emit(false), redact: secrets}
	t.stderr = lines{emit: emit(true), redact: secrets}
	return t
}

func (t *transcript) write(p []byte, stderr bool) {
	if stderr {
		t.stderr.write(p)
	} else {
		t.stdout.write(p)
	}
}

func (t *transcript) flush() {
	t.stdout.flush()
	t.stderr.flush()
}

// dropPartial forgets a line whose end is lost. It may stop in the middle of a secret.
func (t *transcript) dropPartial() { t.stdout.partial = t.stdout.partial[:0] }

// kubeadmTrailer follows each of kubeadm's errors, and would be quoted in place of the cause.
const kubeadmTrailer = "To see the stack trace of this error"

// lastLine is the last line that said something, fit to quote in an error.
func (t *transcript) lastLine() string { return Excerpt(t.redact, t.last) }

// Excerpt makes a line of output fit to quote in an error. It redacts first, since nobody can recognize half a secret.
func Excerpt(secrets redact.Redactor, line string) string {
	text := []rune(strings.TrimSpace(secrets.Sanitize(line)))
	if len(text) > maxLast {
		text = append(text[:maxLast-1], '…')
	}
	return string(text)
}
