// Package tui is rackhand's console. It draws the engine's snapshots and turns keys into requests.
// It never blocks, and never talks to a node.
package tui

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui/internal/look"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// backend is what the console uses of an engine.
type backend interface {
	work.Engine
	Inventory() *inventory.Inventory
	ReadOnly() bool
}

// Run shows the console on the process's terminal until the operator quits, ctx ends or the terminal
// hangs up; the last two cancel running work, and return the context's error. Run returns only once all
// work has stopped, and first prints the summaries of the runs that were left unfinished.
func Run(ctx context.Context, engine *ops.Engine) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTERM, os.Interrupt)
	defer stop()
	return open(ctx, engine, terminal{os.Stdin, os.Stdout, os.Getenv})
}

type terminal struct {
	in     io.Reader
	out    io.Writer
	getenv func(string) string
}

// newsPeriod is the least time between two redraws for news, so that a busy fleet leaves time for keys.
const newsPeriod = 50 * time.Millisecond

func open(ctx context.Context, engine backend, term terminal) error {
	crew := work.Start(ctx, engine)
	m := newModel(engine, crew, look.New(term.getenv))
	program := tea.NewProgram(m, tea.WithInput(term.in), tea.WithOutput(term.out), tea.WithAltScreen(), tea.WithoutSignalHandler())
	closed := make(chan struct{})
	go func() {
		for {
			select {
			case <-crew.News():
				program.Send(news{})
				time.Sleep(newsPeriod)
			case <-ctx.Done():
				program.Quit()
				return
			case <-closed:
				return
			}
		}
	}()
	_, err := program.Run()
	close(closed)
	if active := crew.State().Active(); len(active) > 0 {
		fmt.Fprintf(term.out, "Stopping %s...\n", look.Count(len(active), "run"))
	}
	m.report(term.out, crew.Stop())
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the console failed: %w", err)
	}
	return ctx.Err()
}

// report leaves on the normal screen what is undone, and what ended too late to be read.
func (m *model) report(out io.Writer, state work.State) {
	// The terminal does the wrapping, so that a suggested command can be copied whole.
	p := page.Page{Theme: m.page.Theme, Width: 1 << 20, Now: time.Now()}
	for _, r := range state.Runs {
		if state.Unfinished(r) || !m.leftAt.IsZero() && r.Ended.After(m.leftAt) {
			fmt.Fprintln(out, p.Encode(ansi.Strip(strings.Join(p.Run(r), "\n"))))
		}
	}
}
