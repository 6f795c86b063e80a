package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

// app opens the engine for a command, and holds the parts that commands share.
type app struct {
	globalFlags
	*printer
	*lifetimes
	engine *ops.Engine
	// started says that the command line was understood.
	started bool
}

func newApp() *app {
	return &app{
		printer:   &printer{out: output.NewStream(os.Stdout), err: output.NewStream(os.Stderr)},
		lifetimes: new(lifetimes),
	}
}

func (a *app) asker() asker { return asker{a.err, a.audience} }

// open readies a.engine, which run closes.
func (a *app) open() error {
	inv, err := inventory.Load(a.path())
	if err != nil {
		return err
	}
	if a.engine, err = ops.Open(inv, a.options); err != nil {
		return fmt.Errorf("can't open the store: %w", err)
	}
	return nil
}

// choice is the flags that choose nodes.
type choice struct{ command.Choice }

func (c *choice) register(cmd *cobra.Command) { c.Register(cmd.Flags()) }

func (c *choice) selector(names []string) (inventory.Selector, error) {
	sel, err := c.Selector(names)
	if err != nil {
		return sel, &ops.UsageError{Err: err}
	}
	return sel, nil
}

// openFor is open for a reading command, to which no choice means all nodes.
func (a *app) openFor(c *choice, names []string) (inventory.Selector, error) {
	sel, err := c.selector(names)
	if err != nil {
		return sel, err
	}
	sel.All = sel.All || sel.Empty()
	if err := a.open(); err != nil {
		return sel, err
	}
	a.warnOfUnmatched(sel)
	return sel, nil
}

// warnOfUnmatched points out a term that selects nothing because of what may be a typo. The engine must be open.
func (a *app) warnOfUnmatched(sel inventory.Selector) {
	for _, warning := range a.engine.Inventory().Unmatched(sel) {
		a.err.Printf("rackhand: %s\n", warning)
	}
}

// checkSelector is for the commands that choose nodes without making a plan. The engine must be open.
func (a *app) checkSelector(command string, sel inventory.Selector, offline bool) error {
	if offline && len(a.engine.Inventory().LiveKeys(sel)) > 0 {
		return usagef("%s can't choose nodes by their state with --offline", command)
	}
	a.warnOfUnmatched(sel)
	return nil
}

// chosen opens the engine, and returns the nodes that a reading command is to ask.
func (a *app) chosen(cmd *cobra.Command, c *choice, args []string) ([]string, error) {
	sel, err := a.openFor(c, args)
	if err != nil {
		return nil, err
	}
	return a.engine.Select(cmd.Context(), sel)
}
