package prompt

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// patience is how long a program that has printed something may run before it seems to wait for the operator.
	patience   = time.Second
	maxRelayed = 64 << 10
)

// A Relay is the standard error of a program that may want the operator to do something, such as to open a web page.
// A program that ends soon is never shown, so that the console doesn't flicker.
type Relay struct {
	clean  func(string) string
	closed chan struct{}

	mu   sync.Mutex
	text strings.Builder
}

// NewRelay returns a relay that makes each line fit to print with clean.
func NewRelay(clean func(string) string) *Relay {
	return &Relay{clean: clean, closed: make(chan struct{})}
}

func (r *Relay) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.text.Len() == 0 && len(p) > 0 {
		go r.show()
	}
	r.text.Write(p[:min(len(p), maxRelayed-r.text.Len())])
	return len(p), nil
}

// Close gives the terminal back, and returns what the program printed.
func (r *Relay) Close() (lines []string) {
	close(r.closed)
	return r.lines()
}

func (r *Relay) lines() (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range strings.Lines(r.text.String()) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, r.clean(line))
		}
	}
	return lines
}

func (r *Relay) stillRuns() bool {
	select {
	case <-r.closed:
		return false
	case <-time.After(patience):
		return true
	}
}

func (r *Relay) show() {
	lend := lender.Load()
	if lend == nil || !r.stillRuns() {
		return
	}
	asking.Lock()
	defer asking.Unlock()
	(*lend)(func() {
		for shown, runs := 0, true; runs; runs = r.stillRuns() {
			for _, line := range r.lines()[shown:] {
				fmt.Fprintln(os.Stderr, line)
				shown++
			}
		}
	})
}
