package tui

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui/internal/work"
)

const (
	patience = 20 * time.Second

	enter, esc, tab = "\r", "\x1b", "\t"
	pageUp          = "\x1b[5~"
	pageDown        = "\x1b[6~"
	eraseLine       = "\x15"
	// closedMark is written once the console has returned, so that a test knows it has all the output.
	closedMark = "[closed]"
)

// An operator sits at a virtual terminal that shows the console.
type operator struct {
	t   *testing.T
	pty *os.File
	// interrupt is as SIGTERM, and hangUp as SIGHUP.
	interrupt, hangUp context.CancelFunc
	ended             chan struct{}
	err               error

	mu      sync.Mutex
	term    *vt.Emulator
	written strings.Builder
}

func sitDown(t *testing.T, engine work.Engine, env ...string) *operator {
	const width, height = 80, 24
	t.Helper()
	master, tty, err := pty.Open()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	screen, hangUp := context.WithCancel(ctx)
	o := &operator{
		t: t, pty: master, interrupt: cancel, hangUp: hangUp, ended: make(chan struct{}), term: vt.NewEmulator(width, height),
	}
	require.NoError(t, pty.Setsize(master, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
	vars := map[string]string{"LANG": "C.UTF-8"}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	reopen := func(inv *inventory.Inventory) (work.Engine, error) { return ops.Open(inv, ops.Options{}) }
	go func() { _, _ = io.Copy(o, master) }()
	go func() {
		defer close(o.ended)
		o.err = open(ctx, screen, engine, reopen, terminal{tty, tty, func(name string) string { return vars[name] }})
		_, _ = tty.WriteString(closedMark)
	}()
	t.Cleanup(func() {
		cancel()
		<-o.ended
		tty.Close()
		master.Close()
	})
	o.sees("NODE")
	o.seesNo("reading the store")
	return o
}

func (o *operator) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.written.Write(data)
	return o.term.Write(data)
}

func (o *operator) screen() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.term.String()
}

func (o *operator) output() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.String()
}

// reading is the screen as one line of words, so that a story doesn't depend on padding or wrapping.
func (o *operator) reading() string { return strings.Join(strings.Fields(o.screen()), " ") }

func (o *operator) types(keys string) {
	o.t.Helper()
	_, err := o.pty.WriteString(keys)
	require.NoError(o.t, err)
}

func (o *operator) pastes(text string) { o.types("\x1b[200~" + text + "\x1b[201~") }

func (o *operator) resizes(width, height int) {
	o.mu.Lock()
	o.term.Resize(width, height)
	o.mu.Unlock()
	require.NoError(o.t, pty.Setsize(o.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
	require.NoError(o.t, syscall.Kill(os.Getpid(), syscall.SIGWINCH))
}

func (o *operator) waits(what string, until func() bool) {
	o.t.Helper()
	for deadline := time.Now().Add(patience); !until(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			o.t.Fatalf("waited in vain for %s; the screen:\n%s", what, o.screen())
		}
	}
}

func (o *operator) sees(texts ...string) {
	o.t.Helper()
	for _, text := range texts {
		o.waits(text, func() bool { return strings.Contains(o.reading(), text) })
	}
}

func (o *operator) seesNo(text string) {
	o.t.Helper()
	o.waits("the end of "+text, func() bool { return !strings.Contains(o.reading(), text) })
}

// leaves waits until the console has closed, and returns what it returned.
func (o *operator) leaves() error {
	o.t.Helper()
	o.sees(closedMark)
	<-o.ended
	return o.err
}
