package main

import (
	"cmp"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

// app is what every command shares: the global flags, the output and the engine.
type app struct {
	file    string
	json    bool
	options ops.Options

	lifetimes
	out, err *output.Stream
	spool    output.Spool
	engine   *ops.Engine
	// started says that the command line was understood.
	started bool
	// busy says that stopping may take a while, so that a signal deserves an answer.
	busy atomic.Bool
}

func (a *app) path() string {
	return cmp.Or(a.file, os.Getenv("RACKHAND_INVENTORY"), "inventory.yaml")
}

// withInventory makes a suggested command reach the same inventory as this one.
func (a *app) withInventory(line string) string {
	if a.file == "" {
		return line
	}
	return line + " -i " + command.Quote(a.file)
}

// withRunFlags makes a suggested command also run as this one did: by the same route, and no more steps at once.
func (a *app) withRunFlags(line string) string {
	if a.options.NoJump {
		line += " --no-jump"
	}
	if n := a.options.Parallel; n > 0 && n != ops.DefaultParallel {
		line += fmt.Sprint(" --parallel ", n)
	}
	return a.withInventory(line)
}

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
	warnOfUnmatched(a, sel)
	return sel, nil
}

// warnOfUnmatched points out a term that selects nothing because of what may be a typo. The engine must be open.
func warnOfUnmatched(a *app, sel inventory.Selector) {
	for _, warning := range a.engine.Inventory().Unmatched(sel) {
		a.err.Printf("rackhand: %s\n", warning)
	}
}

// checkSelector is for the commands that choose nodes without making a plan. The engine must be open.
func checkSelector(a *app, command string, sel inventory.Selector, offline bool) error {
	if offline && len(a.engine.Inventory().LiveKeys(sel)) > 0 {
		return usagef("%s can't choose nodes by their state with --offline", command)
	}
	warnOfUnmatched(a, sel)
	return nil
}
