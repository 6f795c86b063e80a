package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand-lab/internal/scenario"
	"github.com/rackhand/rackhand/examples/lab"
)

func scenariosCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "scenarios",
		Short: "List the incidents that --scenario plays",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), scenarioTable())
			return err
		},
	}
}

func scenarioTable() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "SCENARIO\tSTORY")
	for _, sc := range scenario.All() {
		fmt.Fprintf(table, "\n%s\t%s", sc.Name, sc.Summary)
	}
	_ = table.Flush() // to memory
	return text.String()
}

// runScenario plays a scenario or, with a command, sets its scene and runs the command there.
func runScenario(name, dir string, command []string) error {
	sc, ok := scenario.Find(name)
	if !ok {
		return fmt.Errorf("unknown scenario %q; there are these:\n%s", name, scenarioTable())
	}
	rackhand, err := findRackhand()
	if err != nil {
		return err
	}
	config := sc.Config()
	config.Dir = dir
	// Standard output is the command's, if there is one.
	tell, out := sc.Play, os.Stdout
	if len(command) > 0 {
		tell, out = sc.Set, os.Stderr
	}
	return withRack(config, func(rack *lab.Rack, signals <-chan os.Signal) error {
		// Caught, so that a reader that has gone, such as head, fails a write and the rack is cleaned up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		fmt.Fprintf(out, "%s\n# To watch, paste that line into another shell, and run rackhand there.\n",
			exportLine(rack))
		var err error
		done := make(chan struct{})
		go func() {
			defer close(done)
			err = tell(ctx, rack, rackhand, out)
		}()
		select {
		case sig := <-signals:
			stop()
			<-done
			return &exitError{code: 128 + int(sig.(syscall.Signal))}
		case <-done:
			if err != nil {
				return &exitError{exitScenario, fmt.Errorf("%s failed: %w", name, err)}
			}
		}
		if len(command) == 0 {
			return nil
		}
		return runCommand(command, rack.Inventory(), signals)
	})
}

// findRackhand prefers the rackhand beside this program, as a command's PATH does.
func findRackhand() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, name := range []string{filepath.Join(filepath.Dir(self), "rackhand"), "rackhand"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("a scenario needs rackhand, which is neither beside rackhand-lab nor on PATH")
}
