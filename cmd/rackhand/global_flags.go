package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops"
)

// globalFlags say which inventory every command takes, and how it opens the engine.
type globalFlags struct {
	file    string
	options ops.Options
}

func (g *globalFlags) path() string {
	return cmp.Or(g.file, os.Getenv("RACKHAND_INVENTORY"), "inventory.yaml")
}

// withInventory makes a suggested command reach the same inventory as this one.
func (g *globalFlags) withInventory(line string) string {
	if g.file == "" {
		return line
	}
	return line + " -i " + command.Quote(g.file)
}

// withRunFlags makes a suggested command also run as this one did: by the same route, and no more steps at once.
func (g *globalFlags) withRunFlags(line string) string {
	if g.options.NoJump {
		line += " --no-jump"
	}
	if n := g.options.Parallel; n > 0 && n != ops.DefaultParallel {
		line += fmt.Sprint(" --parallel ", n)
	}
	return g.withInventory(line)
}
