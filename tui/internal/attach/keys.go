package attach

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// readKeys passes input on until ctx ends, which gives nil. It reads only what is there, so that no
// read is left behind to swallow a key of whatever has the terminal next.
func readKeys(ctx context.Context, in *os.File, keys chan<- []byte) error {
	var escape escape
	for buf := make([]byte, 4096); ctx.Err() == nil; {
		if ready, err := readable(int(in.Fd())); err != nil {
			return err
		} else if !ready {
			continue
		}
		n, err := in.Read(buf)
		typed, left := escape.filter(buf[:n])
		if len(typed) > 0 {
			select {
			case keys <- typed:
			case <-ctx.Done():
			}
		}
		if left {
			return errLeft
		} else if err != nil {
			return err
		}
	}
	return nil
}

// readable waits a moment for input. It uses select, since macOS can't poll a terminal.
func readable(fd int) (bool, error) {
	var set unix.FdSet
	set.Set(fd)
	moment := unix.NsecToTimeval((50 * time.Millisecond).Nanoseconds())
	n, err := unix.Select(fd+1, &set, nil, nil, &moment)
	if errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return n > 0, err
}

// escape finds "~." at the start of a line, as ssh does. There, "~~" is one tilde.
type escape struct{ midLine, tilde bool }

func (e *escape) filter(keys []byte) (typed []byte, left bool) {
	for _, key := range keys {
		switch {
		case e.tilde && key == '.':
			return typed, true
		case e.tilde && key != '~':
			typed = append(typed, '~')
		case !e.tilde && !e.midLine && key == '~':
			e.tilde = true
			continue
		}
		typed = append(typed, key)
		e.tilde, e.midLine = false, key != '\r' && key != '\n'
	}
	return typed, false
}
