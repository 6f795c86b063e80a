// Package attach gives the terminal to a line until the operator leaves it or the line ends.
package attach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/rackhand/rackhand/ops"
)

const (
	// typeAhead is how many reads of the keyboard may wait for a slow line.
	typeAhead = 1024
	// grace bounds each wait on the way out: for the last keys to leave, and for a stalled screen.
	grace = time.Second

	// sane undoes what a full-screen program may have left: colours, the character set, the other screen,
	// a hidden cursor, key and mouse modes, no wrapping, and a scrolling region. It doesn't move the cursor.
	sane = "\x18\x1b[0m\x1b(B\x0f\x1b[?1047l\x1b[?25h\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[?7h\x1b7\x1b[r\x1b8"
)

var errLeft = errors.New("left")

// Run carries bytes both ways, and closes the line. It returns nil if the operator left or the line
// ended well. Either file may be something other than a terminal. greeting is shown once keys count.
func Run(ctx context.Context, line ops.Line, in, out *os.File, greeting func()) error {
	defer line.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	// Left to the runtime, this one would end the process with the terminal raw.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGQUIT)
	defer stop()

	fd, raw := int(in.Fd()), term.IsTerminal(int(in.Fd()))
	if raw {
		before, err := term.MakeRaw(fd)
		if err != nil {
			return fmt.Errorf("can't set the terminal up: %w", err)
		}
		defer term.Restore(fd, before) //nolint:errcheck // it fails only for a terminal that has gone
	}
	greeting()

	screen := &screen{file: out}
	defer screen.close()
	go func() { end(screen.show(line)) }()
	go followSize(ctx, line, int(out.Fd()))

	keys, sent := make(chan []byte, typeAhead), make(chan struct{})
	go func() {
		defer close(sent)
		for typed := range keys {
			_, _ = line.Write(typed) // Read tells why a line has ended
		}
	}()
	err := readKeys(ctx, in, keys)
	close(keys)
	switch {
	case errors.Is(err, errLeft):
		await(sent)
		return nil
	case err != nil && raw:
		return context.Canceled // the terminal has gone, as a hang-up would say
	}
	// When a script's input ends, the output goes on.
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func await(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(grace):
	}
}

func followSize(ctx context.Context, line ops.Line, fd int) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for ctx.Err() == nil {
		if columns, rows, err := term.GetSize(fd); err == nil {
			_ = line.Resize(columns, rows) // Read tells why a line has ended
		}
		select {
		case <-resized:
		case <-ctx.Done():
		}
	}
}

// A screen shows a line's output, and nothing once it is closed.
type screen struct {
	file *os.File

	mu     sync.Mutex
	closed bool
}

func (s *screen) show(line io.Reader) error {
	for buf := make([]byte, 32<<10); ; {
		n, err := line.Read(buf)
		if s.write(buf[:n]) != nil {
			return context.Canceled // nobody is looking any more
		}
		if err != nil {
			return err
		}
	}
}

func (s *screen) write(p []byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && len(p) > 0 {
		_, err = s.file.Write(p)
	}
	return err
}

func (s *screen) close() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
		if term.IsTerminal(int(s.file.Fd())) {
			_, _ = s.file.WriteString(sane + "\r\n")
		}
	}()
	await(done)
}
