//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rackhand/rackhand/internal/test/program"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rackhand/rackhand/examples/lab"
)

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

// binary is the real program: the order in which its packages start is under test too.
var binary string

func TestMain(m *testing.M) {
	// Under nohup, rackhand would inherit that hang-ups are ignored. A signal that is caught is not passed on so.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "rackhand-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary, err = program.Build(dir, false)
	if err != nil {
		panic(err)
	}
	m.Run()
}

// workflows has "quick"; "fussy", which fails until /ok exists; and "gated", which waits for /go.
const workflows = `
workflows:
  quick:
    provision: [{name: set up, run: 'echo "hello from $RACKHAND_NODE"; touch /built'}]
    health: [{name: built, run: test -e /built}]
    teardown: [{name: clean up, run: rm /built}]
  fussy:
    provision: [{name: be fussy, run: 'test -e /ok || { echo "no such package" >&2; exit 7; }'}]
  gated:
    provision:
      - {name: wait at the gate, run: 'echo at the gate; while ! test -e /go; do sleep 0.05; done'}
      - {name: finish, run: 'echo through; touch /built'}
`

// site is an operator's machine, with a rack if the test needs one.
type site struct {
	*lab.Rack
	t   *testing.T
	dir string
	env []string
}

func newDesk(t *testing.T) *site {
	t.Parallel()
	dir := t.TempDir()
	return &site{t: t, dir: dir, env: []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "TERM=xterm-256color"}}
}

// newSite takes nodes as "NAME: KEYS", or as a bare name for the quick workflow.
func newSite(t *testing.T, nodes ...string) *site {
	s := newDesk(t)
	config := lab.Config{Extra: workflows, BootTime: time.Millisecond}
	for i, text := range nodes {
		name, keys, ok := strings.Cut(text, ": ")
		if !ok {
			keys = "workflow: quick"
		}
		config.Nodes = append(config.Nodes, lab.Node{Name: name, Rack: fmt.Sprint("a", i%2+1), Keys: keys})
	}
	var err error
	s.Rack, err = lab.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	s.env = append(s.env, "RACKHAND_INVENTORY="+s.Inventory())
	return s
}

func (s *site) touch(node, path string) {
	require.NoError(s.t, os.WriteFile(s.Path(node, path), nil, 0o600))
}

func (s *site) edit(from, to string) {
	text, err := os.ReadFile(s.Inventory())
	require.NoError(s.t, err)
	require.Contains(s.t, string(text), from)
	require.NoError(s.t, os.WriteFile(s.Inventory(), []byte(strings.ReplaceAll(string(text), from, to)), 0o600))
}

func (s *site) state(node string) string {
	return decode[statusDoc](s.t, s.run(0, "status --json "+node).out.String()).Nodes[0].State
}

type statusDoc struct{ Nodes []struct{ State string } }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *transcript) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type process struct {
	*exec.Cmd
	t        *testing.T
	out, err transcript
	ended    chan struct{}
	keyboard *os.File
}

// command splits line at spaces, and adds the other words as they are.
func (s *site) command(line string, words ...string) *process {
	p := &process{Cmd: exec.Command(binary, append(strings.Fields(line), words...)...), t: s.t, ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.dir, s.env, &p.out, &p.err
	return p
}

func (s *site) run(code int, line string, words ...string) *process {
	s.t.Helper()
	return s.command(line, words...).start().exits(code)
}

// atTerminal starts a command on a terminal that answers no query. Its screen is in out.
func (s *site) atTerminal(line, typedAhead string) *process {
	return s.command(line).onTerminal(true, typedAhead)
}

// onTerminal starts the process on a new terminal. Only a controlling one sends signals.
func (p *process) onTerminal(controlling bool, typedAhead string) *process {
	master, tty, err := pty.Open()
	require.NoError(p.t, err)
	defer tty.Close()
	defer master.Close()
	require.NoError(p.t, pty.Setsize(master, &pty.Winsize{Cols: 80, Rows: 24}))
	// Closing a blocking file would wait for the read that is under way, and so hang up nothing.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	require.NoError(p.t, err)
	require.NoError(p.t, unix.SetNonblock(fd, true))
	keyboard := os.NewFile(uintptr(fd), "keyboard")
	p.t.Cleanup(func() { keyboard.Close() })
	p.keyboard, p.Stdin, p.Stdout, p.Stderr = keyboard, tty, tty, tty
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: controlling}
	p.press(typedAhead)
	return p.start()
}

func (p *process) start() *process {
	require.NoError(p.t, p.Start())
	go func() {
		defer close(p.ended)
		if p.keyboard != nil {
			_, _ = p.keyboard.WriteTo(&p.out) // ends with EIO once the process has gone
		}
		_ = p.Wait() // exits reads the status
	}()
	p.t.Cleanup(func() {
		_ = p.Process.Kill()
		<-p.ended
	})
	return p
}

func (p *process) all() string { return p.out.String() + p.err.String() }

func (p *process) exits(code int) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%q still runs:\n%s", p.Args[1:], p.all())
	}
	require.Equal(p.t, code, p.ProcessState.ExitCode(), "%q:\n%s", p.Args[1:], p.all())
	return p
}

func (p *process) awaits(text string) *process {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) { assert.Contains(c, p.all(), text) }, patience, tick)
	return p
}

func (p *process) press(keys string) *process {
	_, err := p.keyboard.WriteString(keys)
	require.NoError(p.t, err)
	return p
}

func (p *process) signal(sig syscall.Signal) *process {
	require.NoError(p.t, p.Process.Signal(sig))
	return p
}

// prints checks standard output, and warns standard error.
func (p *process) prints(texts ...string) *process { p.t.Helper(); return p.has(&p.out, texts) }
func (p *process) warns(texts ...string) *process  { p.t.Helper(); return p.has(&p.err, texts) }

func (p *process) has(where *transcript, texts []string) *process {
	p.t.Helper()
	for _, text := range texts {
		assert.Contains(p.t, where.String(), text, "%q", p.Args[1:])
	}
	return p
}

// eventually polls in the test's own goroutine, so that the condition may run commands.
func (s *site) eventually(condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(tick) {
		require.True(s.t, time.Now().Before(deadline), "the condition never held")
	}
}
