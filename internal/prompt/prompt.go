// Package prompt asks the operator for a passphrase or a code in the middle of a login. A process has one terminal,
// so this is shared by all of it: whoever owns the screen says how to borrow it.
package prompt

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/term"
)

// ErrNobody says that there is no terminal to ask at.
var ErrNobody = errors.New("there is no terminal to ask at")

// A Lender calls ask while the terminal is free for it, and returns once that is over. It may decline to.
type Lender func(ask func())

var (
	lender atomic.Pointer[Lender]
	asking sync.Mutex
	// before is the terminal's state while a question has changed it.
	before atomic.Pointer[term.State]
)

// Use lets questions be asked on standard input and standard error, until undo is called.
func Use(l Lender) (undo func()) {
	old := lender.Swap(&l)
	return func() {
		lender.Store(old)
		if state := before.Swap(nil); state != nil {
			_ = term.Restore(int(os.Stdin.Fd()), state) // nobody will answer now; the terminal may be gone too
		}
	}
}

// Possible reports whether anybody could be asked.
func Possible() bool { return lender.Load() != nil }

// Secret asks one question at a time, and doesn't show the answer. The question must be fit to print.
func Secret(question string) (answer string, err error) {
	asking.Lock()
	defer asking.Unlock()
	err = ErrNobody
	if lend := lender.Load(); lend != nil {
		(*lend)(func() { answer, err = read(question) })
	}
	return answer, err
}

func read(question string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", ErrNobody
	}
	before.Store(state)
	defer before.Store(nil)
	fmt.Fprint(os.Stderr, question+" ")
	defer fmt.Fprintln(os.Stderr)
	answer, err := term.ReadPassword(fd)
	return string(answer), err
}
