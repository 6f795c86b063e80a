package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/ops/fleet"
)

func factsCommand(a *app) *cobra.Command {
	var c choice
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "facts [NODES]",
		Short: "Print what machines are made of and what they run, asking BMCs and hosts",
		Long: "Print what machines are made of and what they run, asking BMCs and hosts.\n" +
			"The table is a summary. --csv and --json list each drive, network card and firmware version.",
		Example: "  rackhand facts\n  rackhand facts -l rack=a1 --csv >a1.csv",
		Args: func(*cobra.Command, []string) error {
			if asCSV && a.json {
				return errors.New("give --csv or --json, not both")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := a.chosen(cmd, &c, args)
			if err != nil {
				return err
			}
			readings := map[string]fleet.FactsReading{}
			keep := func(r fleet.FactsReading) { readings[r.Node] = r }
			if err := a.engine.Facts(cmd.Context(), names, keep); err != nil {
				return err
			}
			s := newSurvey[fleet.FactsReading](a, render.FactsTitles...)
			for _, name := range names {
				r := readings[name]
				r.Drives, r.NICs, r.Firmware = output.List(r.Drives), output.List(r.NICs), output.List(r.Firmware)
				s.nodes = append(s.nodes, r)
				s.remark(name, r.Reason, r.Failed)
				if !asCSV {
					s.rows = append(s.rows, render.FactsRow(r))
				}
			}
			if asCSV {
				a.out.Print(render.FactsCSV(s.nodes))
			}
			return s.print()
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV, for a spreadsheet")
	return cmd
}

// remark notes why a node's answer is incomplete, if it is.
func (s *survey[T]) remark(name, reason string, failed bool) {
	if reason != "" {
		fmt.Fprintf(&s.remarks, "%s: %s\n", name, reason)
	}
	if failed {
		s.outcome = exitFailed
	}
}

type biosJSON struct {
	Name       string            `json:"name"`
	Attributes map[string]string `json:"attributes"`
	Pending    map[string]string `json:"pending"`
	Reason     string            `json:"reason"`
}

func biosCommand(a *app) *cobra.Command {
	var c choice
	var diff bool
	cmd := &cobra.Command{
		Use:     "bios [NODES]",
		Short:   "Print BIOS settings and pending changes, asking only BMCs",
		Example: "  rackhand bios w03\n  rackhand bios -l rack=a1 --diff",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := a.chosen(cmd, &c, args)
			if err != nil {
				return err
			}
			byName := map[string]fleet.BIOSReading{}
			keep := func(r fleet.BIOSReading) { byName[r.Node] = r }
			if err := a.engine.BIOS(cmd.Context(), names, keep); err != nil {
				return err
			}
			readings := make([]fleet.BIOSReading, len(names))
			for i, name := range names {
				readings[i] = byName[name]
			}
			return printBIOS(a, readings, diff)
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&diff, "diff", false, "print only the attributes that differ among nodes of one model")
	return cmd
}

func printBIOS(a *app, readings []fleet.BIOSReading, diff bool) error {
	s, rows := newSurvey[biosJSON](a), render.BIOSRows
	if diff {
		readings, rows = render.BIOSDifferences(readings), render.BIOSDifferenceRows
	}
	for _, r := range readings {
		doc := biosJSON{r.Node, r.Attributes, r.Pending, r.Reason}
		if r.Reason != "" {
			doc.Attributes, doc.Pending = map[string]string{}, map[string]string{}
		}
		s.nodes = append(s.nodes, doc)
		job := ""
		if r.Busy != "" {
			job = "its BMC takes no BIOS change while the job " + r.Busy + " is pending"
		}
		s.remark(r.Node, cmp.Or(r.Reason, job), r.Failed)
	}
	if !a.json {
		s.rows = rows(readings)
		if diff && len(s.rows) == 1 {
			s.remarks.WriteString("No setting differs among the nodes of one model that were read.\n")
		}
	}
	return s.print()
}
