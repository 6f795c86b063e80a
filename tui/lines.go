package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui/internal/attach"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// Attach gives the process's terminal to a line, until the operator types "~.", the line ends or ctx
// does. It closes the line, and leaves the terminal as it was. title says what the line is to.
func Attach(ctx context.Context, line ops.Line, title string) error {
	return attach.Run(ctx, line, os.Stdin, os.Stdout, greeting(os.Stderr, title))
}

func greeting(out io.Writer, title string) func() {
	return func() { fmt.Fprintf(out, "Connected to %s. To leave, type ~. at the start of a line.\r\n", title) }
}

func lineActions() []action {
	unless := func(lacks func(*model) string) func(*model) string {
		return func(m *model) string {
			if why := cmp.Or(textIf(m.readOnly, "rackhand is read-only"), noCursor(m)); why != "" {
				return why
			}
			return lacks(m)
		}
	}
	return []action{
		{name: "ssh", keys: keys("s"), modes: browsing, alone: true, hint: "ssh",
			help: "a shell on the cursor's node", do: openShell,
			disabled: unless(func(m *model) string {
				return textIf(m.inv.Node(m.cursor()).Address == "", "the node has no address")
			})},
		{name: "console", keys: keys("C"), modes: browsing, alone: true,
			help: "the serial console of the cursor's node; ~. leaves",
			do:   func(m *model) { m.openSerial(m.cursor(), false) },
			disabled: unless(func(m *model) string {
				return textIf(m.inv.Node(m.cursor()).BMC == nil, "the node has no BMC")
			})},
	}
}

func openShell(m *model) {
	name, columns, rows := m.cursor(), m.page.Width, m.height
	m.connect(name, func(ctx context.Context, e work.Engine) (ops.Line, error) {
		return e.Shell(ctx, name, cmp.Or(m.term.getenv("TERM"), "vt100"), columns, rows)
	})
}

func (m *model) openSerial(name string, take bool) {
	m.connect("the serial console of "+name, func(ctx context.Context, e work.Engine) (ops.Line, error) {
		return e.Console(ctx, name, ops.ConsoleOptions{Take: take})
	})
}

// connecting is on show while a line opens, and stays to say why it didn't, or why it broke.
type connecting struct {
	promptDelay
	title  string
	hangUp func()
	err    error
	held   *ops.HeldError
}

func (m *model) connect(title string, open func(context.Context, work.Engine) (ops.Line, error)) {
	result, hangUp := m.runner.Dial(open)
	d := &connecting{title: title, hangUp: hangUp}
	m.push(d)
	m.cmds = append(m.cmds, func() tea.Msg {
		dialled := <-result
		return later(func() { d.answered(m, dialled.Line, dialled.Err) })
	})
}

func (d *connecting) answered(m *model, line ops.Line, err error) {
	switch {
	case m.top() != d || m.closing:
		d.hangUp()
		d.err = context.Canceled
	case err != nil:
		d.err = err
		d.held, _ = errors.AsType[*ops.HeldError](err)
		if d.held != nil {
			d.hold(m, settleTime)
		}
	default:
		m.cmds = append(m.cmds,
			tea.Exec(attached{ownStreams{}, m.onScreen, m.term, line, d.title}, func(err error) tea.Msg {
				return later(func() { d.ended(m, err) })
			}))
	}
}

func (d *connecting) ended(m *model, err error) {
	d.hangUp()
	m.takeMouse()
	exit, exited := errors.AsType[*ops.ShellError](err)
	if err != nil && !exited {
		d.err = err
		return
	}
	if m.top() == d {
		m.pop()
	}
	if exited {
		m.message = d.title + ": " + exit.Error()
	}
}

func (d *connecting) mode() mode {
	if d.open {
		return inQuestion
	}
	return inPlanning
}

func (d *connecting) leave(*model) { d.hangUp() }

func (d *connecting) move(*model, int) {}

func (d *connecting) typed(m *model, _ key) {
	if d.held != nil && !d.open {
		d.typedAhead(m)
	}
}

func (d *connecting) yes(m *model) {
	m.pop()
	m.openSerial(d.held.Node, true)
}

func (d *connecting) draw(m *model, height int) []string {
	p, text, question := m.page, "Connecting...", ""
	if d.err != nil {
		text = d.err.Error()
	}
	if d.open {
		question = p.Bold.Render("Take it? [y/N]")
	}
	var body []string
	for line := range strings.SplitSeq(text, "\n") {
		body = append(body, style.Hang(" ", line, p.Plain, p.Width-1)...)
	}
	return new(scroll).frame(m, "To "+d.title, append(body, "", " "+question), height)
}

// attached is a line as a command, for which bubbletea gives up the terminal.
type attached struct {
	ownStreams
	screen context.Context
	term   terminal
	line   ops.Line
	title  string
}

func (a attached) Run() error {
	return attach.Run(a.screen, a.line, a.term.in, a.term.out, greeting(a.term.out, a.title))
}
