// Command rackhand-lab runs a simulated rack, and a command against it.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/examples/lab"
)

const (
	inventoryVariable = "RACKHAND_INVENTORY"
	exitScenario      = 1 // a scenario's check failed
	// As in env and timeout, the lab's own codes keep clear of those that the command may use.
	exitLab       = 125
	exitCannotRun = 126
	exitNotFound  = 127
)

// An exitError ends the program with a code. With no error, it has nothing to add.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

func main() {
	err := rootCommand().Execute()
	if err == nil {
		return
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		exit = &exitError{exitLab, err}
	}
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "rackhand-lab:", exit.err)
	}
	os.Exit(exit.code)
}

func rootCommand() *cobra.Command {
	config := lab.Config{BootTime: 2 * time.Second, Demo: true}
	var workers int
	var scenarioName string
	root := &cobra.Command{
		Use:   "rackhand-lab [flags] [-- COMMAND...]",
		Short: "Run a simulated rack on this machine's loopback",
		Long: "rackhand-lab starts a simulated rack, runs COMMAND with " + inventoryVariable +
			" set, and cleans up.\n" +
			"With no command, it prints that variable for another shell and runs until it is interrupted.",
		Example: `  rackhand-lab -- rackhand              # the console; press a
  rackhand-lab -- rackhand apply --yes
  rackhand-lab -- sh                    # then try: rackhand-lab power cp1 off
  rackhand-lab --scenario dead-bmc      # watch an incident play out`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unknown command %q; to run a program in the lab, put -- before it", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("scenario") {
				if cmd.Flags().Changed("nodes") {
					return errors.New("a scenario has its own nodes; leave out --nodes")
				}
				return runScenario(scenarioName, config.Dir, args)
			}
			if workers < 0 || workers > maxWorkers {
				return fmt.Errorf("--nodes takes 0 to %d workers, not %d", maxWorkers, workers)
			}
			config.Nodes = lab.DefaultNodes(workers)
			return run(config, args)
		},
	}
	root.Flags().IntVar(&workers, "nodes", 9, "run `N` workers beside the three etcd members")
	root.Flags().StringVar(&config.Dir, "dir", "",
		"keep the inventory and the nodes' files in this new `FOLDER` (default: a temporary one)")
	root.Flags().StringVar(&scenarioName, "scenario", "",
		"play the incident `NAME`; with a command, only set its scene")
	root.AddCommand(faultCommand(), faultsCommand(), powerCommand(), scenariosCommand())
	return root
}

// maxWorkers is what fits in the lab's largest subnet, in round figures.
const maxWorkers = 1900
