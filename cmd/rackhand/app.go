package main

import (
	"cmp"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

// app is what every command shares: the global flags, the output and the engine.
type app struct {
	file    string
	json    bool
	options ops.Options

	lifetimes
	out, err *stream
	spool    spool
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
func (a *app) withInventory(command string) string {
	if a.file == "" {
		return command
	}
	return command + " -i " + quote(a.file)
}

// withRunFlags makes a suggested command also run as this one did: by the same route, and no more steps at once.
func (a *app) withRunFlags(command string) string {
	if a.options.NoJump {
		command += " --no-jump"
	}
	if n := a.options.Parallel; n > 0 && n != ops.DefaultParallel {
		command += fmt.Sprint(" --parallel ", n)
	}
	return a.withInventory(command)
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
type choice struct {
	labels []string
	all    bool
}

func (c *choice) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&c.labels, "label", "l", nil, "choose nodes by `KEY=VALUE`: a label, rack, cluster, group, state or outdated")
	cmd.Flags().BoolVar(&c.all, "all", false, "choose every node")
}

func (c *choice) selector(names []string) (inventory.Selector, error) {
	if c.all && len(names) > 0 {
		return inventory.Selector{}, usagef("give node names or --all, not both")
	}
	// An unset shell variable must not come to mean every node.
	if expanded, err := inventory.Expand(names...); err != nil {
		return inventory.Selector{}, &ops.UsageError{Err: err}
	} else if len(names) > 0 && len(expanded) == 0 {
		return inventory.Selector{}, usagef("the list of nodes is empty")
	}
	return inventory.Selector{Names: names, Labels: c.labels, All: c.all}, nil
}

// openFor is open for a reading command, to which no choice means all nodes.
func (a *app) openFor(c *choice, names []string) (inventory.Selector, error) {
	sel, err := c.selector(names)
	if err != nil {
		return sel, err
	}
	sel.All = sel.All || sel.Empty()
	return sel, a.open()
}
