package tui

import (
	"os"
	"sync/atomic"
)

type terminal struct {
	in, out *os.File
	getenv  func(string) string
}

// A line is one direction of the terminal. It notices that the terminal has gone even if no SIGHUP
// says so, which bubbletea doesn't: it ignores the end of input, and failed writes.
type line struct {
	*os.File
	gone func()
}

func (l line) Read(p []byte) (int, error) { return l.check(l.File.Read(p)) }

func (l line) Write(p []byte) (int, error) { return l.check(l.File.Write(p)) }

func (l line) check(n int, err error) (int, error) {
	if err != nil {
		l.gone()
	}
	return n, err
}

// A keyboard notes how much each read gave. bubbletea cuts a paste at its spaces and line breaks,
// so that a word looks like a key.
type keyboard struct {
	line
	lastRead *atomic.Int32
}

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.line.Read(p)
	k.lastRead.Store(int32(n))
	return n, err
}
