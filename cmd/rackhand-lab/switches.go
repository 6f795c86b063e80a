package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/examples/lab"
)

func faultCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fault NODE NAME [on|off]",
		Short: "Switch a fault of a node in the running lab",
		Args:  arguments(2, 3),
		RunE: func(_ *cobra.Command, args []string) error {
			return flip(request{Action: "fault", Node: args[0], Fault: args[1]}, append(args, "on")[2])
		},
	}
}

func powerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "power NODE on|off",
		Short: "Press a node's power button in the running lab",
		Args:  arguments(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			return flip(request{Action: "power", Node: args[0]}, args[1])
		},
	}
}

func faultsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "faults",
		Short: "List the faults, and the nodes on which each is switched on",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			resp, err := send(request{})
			if err != nil && !errors.Is(err, errNoLab) {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "FAULT\tON\tEFFECT")
			for _, f := range lab.Faults() {
				nodes := "-"
				if on := resp.Faults[f.Name]; len(on) > 0 {
					nodes = strings.Join(on, ",")
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", f.Name, nodes, f.Effect)
			}
			return table.Flush()
		},
	}
}

func flip(req request, position string) error {
	if position != "on" && position != "off" {
		return fmt.Errorf("want on or off, not %q", position)
	}
	req.On = position == "on"
	_, err := send(req)
	return err
}

func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: rackhand-lab %s", cmd.Use)
		}
		return nil
	}
}
