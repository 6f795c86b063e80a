package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops/fleet"
)

func erasuresCommand(a *app) *cobra.Command {
	var c choice
	cmd := &cobra.Command{
		Use:     "erasures [NODES]",
		Short:   "Print the record of each secure erase, also of nodes that are forgotten",
		Example: "  rackhand erasures w03\n  rackhand erasures --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, found, err := a.recorded(cmd.Context(), &c, args)
			var erasures []fleet.Erasure
			if found {
				erasures, err = a.engine.Erasures(cmd.Context(), names)
			}
			if err != nil {
				return err
			}
			return a.printErasures(erasures)
		},
	}
	c.register(cmd)
	return cmd
}

func (p *printer) printErasures(erasures []fleet.Erasure) error {
	if p.json {
		return p.out.Document(struct {
			Version  int             `json:"version"`
			Erasures []fleet.Erasure `json:"erasures"`
		}{output.JSONVersion, output.List(erasures)})
	}
	rows := [][]output.Cell{output.Heading("ENDED", "NODE", "SERIAL", "MODEL", "SIZE", "METHOD", "WHO", "OUTCOME")}
	for _, e := range erasures {
		outcome := output.Cell{Text: "verified", Color: output.Green}
		if !e.Verified {
			outcome = output.Cell{Text: "failed: " + e.Reason, Color: output.Red}
		}
		rows = append(rows, []output.Cell{
			{Text: e.Ended.Local().Format(time.DateTime)}, {Text: e.Node}, {Text: cmp.Or(e.Serial, e.WWN, "-")},
			{Text: cmp.Or(e.Model, "-")}, {Text: fleet.Bytes(e.Size)}, {Text: cmp.Or(e.Method, "-")}, {Text: e.Who},
			outcome,
		})
	}
	p.out.Print(p.out.Table(rows))
	return nil
}
