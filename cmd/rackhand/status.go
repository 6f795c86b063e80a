package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/ops/fleet"
)

func statusCommand(a *app) *cobra.Command {
	var c choice
	var check, noHardware bool
	cmd := &cobra.Command{
		Use:     "status [NODES]",
		Short:   "Show the state of nodes and clusters",
		Example: "  rackhand status\n  rackhand status -l state=error\n  rackhand status --check --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := a.openFor(&c, args)
			if err != nil {
				return err
			}
			var snap *fleet.Snapshot
			var nodes []*fleet.Node
			if noHardware {
				snap, nodes, err = a.engine.Status(cmd.Context(), sel)
			} else {
				snap, nodes, err = a.engine.StatusWithHardware(cmd.Context(), sel, check)
			}
			if err = cmp.Or(err, cmd.Context().Err()); err != nil {
				return err
			}
			if a.json {
				err = a.out.Document(render.StatusDocument(a.engine.Inventory(), snap, nodes))
			} else {
				a.out.Print(render.Status(a.out.Palette, snap, nodes))
			}
			if names := heldNames(nodes); len(names) > 0 {
				a.err.Print(suspendedText(cmd.Context(), a.engine, names))
			}
			if err == nil && check && render.NeedsAttention(snap, nodes) {
				return exitAttention
			}
			return err
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&check, "check", false,
		"exit 2 if a node is unhealthy, in error, interrupted, missing, outdated or has drift or an alert, "+
			"or a cluster has an unknown member or a certificate that is due")
	cmd.Flags().BoolVar(&noHardware, "no-hardware", false, "don't read sensors and events, and so show none of their alerts")
	return cmd
}

// heldNames lists the nodes that some run holds.
func heldNames(nodes []*fleet.Node) (names []string) {
	for _, n := range nodes {
		if n.Holder != nil {
			names = append(names, n.Name)
		}
	}
	return names
}
