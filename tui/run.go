// Package tui is rackhand's console. It draws the engine's snapshots and turns keys into requests.
// It never blocks, and never talks to a node.
package tui

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rackhand/rackhand/internal/prompt"

	"github.com/rackhand/rackhand/internal/view"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// Run shows the console on the process's terminal until the operator quits, ctx ends or the terminal
// goes. The end of ctx, SIGINT and SIGTERM cancel running work. Without its terminal, confirmed work
// runs to its end and nothing else starts. In all those cases Run returns a context's error.
// An edit of the inventory makes it close the engine, and go on with one of its own.
// It returns only once no work runs, and first prints the summaries of the runs that were left unfinished.
func Run(ctx context.Context, engine *ops.Engine) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	screen, release := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer release()
	reopen := func(inv *inventory.Inventory) (work.Engine, error) { return ops.Open(inv, engine.Options()) }
	return open(ctx, screen, engine, reopen, terminal{os.Stdin, os.Stdout, os.Getenv})
}

// redrawPeriod is the least time between two redraws for news, so that a busy fleet leaves time for keys.
const redrawPeriod = 50 * time.Millisecond

// open runs work for as long as ctx lasts, and draws for as long as screen does, which is no longer.
func open(ctx, screen context.Context, engine work.Engine, reopen work.Opener, term terminal) error {
	screen, gone := context.WithCancel(screen)
	defer gone()
	runner := work.Start(ctx, engine, reopen)
	context.AfterFunc(screen, runner.Leave) // a stalled terminal must not delay this
	m := newModel(screen, engine, runner, term)
	program := tea.NewProgram(m, tea.WithInput(keyboard{line{term.in, gone}, &m.lastRead}),
		tea.WithOutput(line{term.out, gone}),
		tea.WithAltScreen(), tea.WithoutSignalHandler())
	go func() {
		for {
			select {
			case <-runner.Changes():
				program.Send(stateChanged{})
				time.Sleep(redrawPeriod)
			case <-screen.Done():
				program.Quit()
				return
			}
		}
	}()
	undo := prompt.Use(m.lendTo(program))
	_, err := program.Run()
	undo()
	runner.Leave()
	if active := runner.State().Active(); len(active) > 0 {
		doing := "Finishing"
		m.leftAt = cmp.Or(m.leftAt, time.Now())
		if ctx.Err() != nil {
			doing = "Stopping"
		}
		fmt.Fprintf(term.out, "%s %s...\n", doing, view.Count(len(active), "run"))
	}
	m.report(term.out, runner.Finish())
	if err != nil && screen.Err() == nil {
		return fmt.Errorf("the console failed: %w", err)
	}
	return screen.Err()
}

// report leaves on the normal screen what is undone, and what ended too late to be read.
func (m *model) report(out io.Writer, state work.State) {
	// The terminal does the wrapping, so that a suggested command can be copied whole.
	p := page.Page{Theme: m.page.Theme, Width: 1 << 20, Now: time.Now()}
	for _, r := range state.Runs {
		if state.Unfinished(r) || !m.leftAt.IsZero() && r.Ended.After(m.leftAt) {
			fmt.Fprintln(out, p.Encode(ansi.Strip(strings.Join(page.Run(p, r), "\n"))))
		}
	}
}
