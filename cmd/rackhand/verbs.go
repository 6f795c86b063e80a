package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops/plan"
)

// parents are the commands that only hold others, by name.
var parents = map[string]struct{ Short, Example string }{
	"power": {Short: "Read or change power through the BMC",
		Example: "  rackhand power status\n  rackhand power on --all --stagger 2s"},
	"bmc": {Short: "Look after the BMCs themselves", Example: "  rackhand bmc password --all --plan"},
	"boot": {Short: "Choose the next boot's device through the BMC",
		Example: "  rackhand boot pxe w01 && rackhand power cycle w01"},
}

// verbCommands makes the commands of one group of the table.
func verbCommands(a *app, group command.Group) []*cobra.Command {
	var commands []*cobra.Command
	for _, c := range command.All {
		path, flag := c.Typed()
		switch {
		case c.Group != group, flag != "": // such a flag belongs to another row's command
		case len(path) == 1:
			commands = append(commands, verbCommand(a, path[0], c))
		default:
			i := slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == path[0] })
			if i < 0 {
				i, commands = len(commands), append(commands, parentCommand(a, path[0]))
			}
			commands[i].AddCommand(verbCommand(a, path[1], c))
		}
	}
	return commands
}

func parentCommand(a *app, name string) *cobra.Command {
	cmd := parent(&cobra.Command{Use: name, Short: parents[name].Short, Example: parents[name].Example})
	if name == "power" {
		cmd.AddCommand(powerStatusCommand(a))
	}
	return cmd
}

// verbCommand makes a command that plans, confirms and applies.
func verbCommand(a *app, name string, of command.Command) *cobra.Command {
	var c change
	cmd := &cobra.Command{
		Use: name + " " + of.Usage(), Short: of.Short, Long: strings.TrimSpace(of.Short + ".\n" + of.Long), Example: of.Example,
		RunE: func(cmd *cobra.Command, args []string) error {
			if of.Verb == plan.Apply && cmd.Flags().Changed("from") {
				if err := checkFrom(cmd, c.from, args); err != nil {
					return err
				}
			}
			return c.run(cmd.Context(), a, args)
		},
	}
	c.register(cmd, of)
	if of.Verb == plan.Apply {

		cmd.Flags().BoolVar(&c.watch, "watch", false,
			"then keep repairing until interrupted; that never powers on, creates a cluster or destroys")
		cmd.Flags().StringVar(&c.from, "from", "", "run the plan that --plan --out saved in `FILE`, unless it is stale")
	}
	return cmd
}
