package remote

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// maxLine bounds a line of output. A longer one is passed on in pieces.
const maxLine = 8 << 10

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
	partial []byte
	afterCR bool
}

func (l *lines) write(p []byte) {
	for _, b := range p {
		switch {
		case b == '\n' && l.afterCR:
		case b == '\n':
			l.emit(string(l.partial))
			l.partial = l.partial[:0]
		case b == '\r':
			l.afterCR = l.afterCR || len(l.partial) > 0
			l.flush()
			continue
		default:
			if len(l.partial) >= maxLine || len(l.partial) > maxLine-utf8.UTFMax && utf8.RuneStart(b) {
				l.flush()
			}
			l.partial = append(l.partial, b)
		}
		l.afterCR = false
	}
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		l.emit(string(l.partial))
		l.partial = l.partial[:0]
	}
}

// transcript hands a command's lines to its caller, and remembers the last that said something.
type transcript struct {
	stdout, stderr lines
	last           string
}

func newTranscript(output func(line string, stderr bool)) *transcript {
	t := &transcript{}
	emit := func(stderr bool) func(string) {
		return func(line string) {
			if text := strings.TrimSpace(line); text != "" {
				t.last = text
			}
			if output != nil {
				output(line, stderr)
			}
		}
	}
	t.stdout.emit, t.stderr.emit = emit(false), emit(true)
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
