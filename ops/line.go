package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// A Line joins a terminal to a node. Its bytes pass as they are, control sequences too. Read ends with
// io.EOF, a *ShellError or the reason why the line broke. Close it before the engine.
type Line interface {
	io.ReadWriteCloser
	// Resize does nothing on a serial line, which has no size.
	Resize(columns, rows int) error
}

// ShellError says that a shell exited with a status other than 0.
type ShellError struct{ Status int }

func (e *ShellError) Error() string { return fmt.Sprintf("the shell exited with status %d", e.Status) }

// HeldError says that someone else has a node's serial console.
type HeldError struct {
	Node string
	// Run is the one at work on the node, if any. An install holds the console in order to record it.
	Run *fleet.Holder
}

func (e *HeldError) Error() string {
	if e.Run == nil {
		return "someone else has the serial console of " + e.Node
	}
	return fleet.Clean(fmt.Sprintf(
		"the serial console of %s is in use, probably by %s's %s, which records an install in the node's log and goes on without it",
		e.Node, e.Run.Who, e.Run.Command))
}

// ConsoleOptions say what Console may override.
type ConsoleOptions struct {
	// Take takes the console from whoever has it. Without it, that is a *HeldError.
	Take bool
	// ForceIdentity accepts a BMC that is not the one on record.
	ForceIdentity bool
}

// Console connects to a node's serial port through its BMC. ctx bounds only the connecting.
func (e *Engine) Console(ctx context.Context, name string, opts ConsoleOptions) (Line, error) {
	n, err := e.lineTo(ctx, name)
	if err != nil {
		return nil, err
	}
	if n.BMC == nil {
		return nil, &RefusedError{
			Reason: fmt.Sprintf("%s has no BMC, and so no serial console. For a shell: rackhand ssh %[1]s", name),
		}
	}
	controller := e.drivers.BMC(n)
	serial := e.drivers.Console(n)
	if serial == nil {
		return nil, &RefusedError{Reason: fmt.Sprintf("%s: there is no serial console over Redfish. "+
			"Switch IPMI over LAN on in the BMC, and give the node bmc: {console: ipmi}; or use the BMC's web console", name)}
	}
	controller.ResetAuth()
	state := e.store.Latest(ctx)
	if pinned := state.Nodes[name].Identity; pinned != (fleet.Identity{}) && !opts.ForceIdentity {
		found, err := controller.Identity(ctx)
		if err != nil {
			return nil, e.lineError(name, err)
		}
		if _, differ := pinned.Compare(found.Usable()); differ {
			return nil,
				&RefusedError{Reason: e.text.Sanitize(fmt.Sprintf("refused: the BMC of %s is %s, but %s is on record. "+
					"Check bmc.address, or: rackhand console %[1]s --force identity", name, found.Usable(), pinned))}
		}
	}
	claim := bmc.IfFree
	if opts.Take {
		claim = bmc.Take
	}
	port, err := serial.Console(ctx, claim)
	if errors.Is(err, bmc.ErrHeld) {
		return nil, e.held(ctx, n)
	} else if err != nil {
		return nil, e.lineError(name, err)
	}
	e.noteLine(ctx, name, "console", "the serial console")
	return &line{port, func(int, int) error { return nil }, e, name}, nil
}

func (e *Engine) held(ctx context.Context, n *inventory.Node) error {
	held := &HeldError{Node: n.Name}
	if snap, err := e.observer.Observe(ctx, nil, 0); err == nil && n.Workflow != nil && n.Workflow.Installs() {
		if seen := snap.Node(n.Name); seen != nil {
			held.Run = seen.Holder
		}
	}
	return held
}

// Shell logs in to a node over SSH, on a terminal of that kind (as in TERM) and size. ctx bounds only the login.
func (e *Engine) Shell(ctx context.Context, name, kind string, columns, rows int) (Line, error) {
	n, err := e.lineTo(ctx, name)
	if err != nil {
		return nil, err
	}
	// The store has the node's host key, so it must be readable.
	state, err := e.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	wrong, err := e.wrongHosts(ctx, state, []*inventory.Node{n})
	if err != nil {
		return nil, err
	}
	if wrong[name] != nil {
		return nil, e.lineError(name, wrong[name])
	}
	host := e.hostOf(ctx, n)
	host.ResetAuth()
	terminal, err := host.Terminal(ctx, kind, columns, rows)
	if err != nil {
		return nil, e.lineError(name, err)
	}
	if err := host.Pin(); err != nil {
		_ = terminal.Close()
		return nil, e.lineError(name, err)
	}
	e.noteLine(ctx, name, "ssh", "a shell")
	return &line{terminal, terminal.Resize, e, name}, nil
}

func (e *Engine) lineTo(ctx context.Context, name string) (*inventory.Node, error) {
	if e.opts.ReadOnly {
		return nil, errReadOnly
	}
	nodes, err := e.nodes([]string{name})
	if err != nil {
		return nil, err
	}
	return nodes[0], e.awaitLink(ctx)
}

// noteLine adds to the history, if there is one. A line opens even where the store can't be written.
func (e *Engine) noteLine(ctx context.Context, name, command, text string) {
	if e.store.Latest(ctx).ID == "" {
		return
	}
	entry := e.loop.Stamp("", command)
	entry.Time, entry.Node, entry.Action, entry.Outcome, entry.Text = time.Now(), name, command, "started", text
	_ = e.store.Note(ctx, entry)
}

// lineError is fit to be shown.
func (e *Engine) lineError(name string, err error) error {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &ShellError{exit.Status}
	}
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped one is a broken line
		return err
	}
	return errors.New(name + ": " + e.text.Sanitize(err.Error()))
}

type line struct {
	io.ReadWriteCloser
	resize func(columns, rows int) error
	engine *Engine
	node   string
}

func (l *line) Read(p []byte) (int, error) {
	n, err := l.ReadWriteCloser.Read(p)
	return n, l.engine.lineError(l.node, err)
}

func (l *line) Resize(columns, rows int) error { return l.resize(columns, rows) }
