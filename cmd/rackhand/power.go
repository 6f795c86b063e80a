package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

func (a *app) powerStatusCommand() *cobra.Command {
	var c choice
	cmd := &cobra.Command{
		Use:     "status [NODES]",
		Short:   "Print NAME on|off|unknown a line, asking only BMCs",
		Example: "  rackhand power status\n  rackhand power status -l rack=a1",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := a.openFor(&c, args)
			if err != nil {
				return err
			}
			names, err := a.engine.Select(cmd.Context(), sel)
			if err != nil {
				return err
			}
			return a.powerStatus(cmd.Context(), names)
		},
	}
	c.register(cmd)
	return cmd
}

type powerJSON struct {
	Name   string      `json:"name"`
	Power  fleet.Power `json:"power"`
	Reason string      `json:"reason"`
}

// powerStatus prints each reading as soon as those before it are in.
func (a *app) powerStatus(ctx context.Context, names []string) error {
	early := map[string]ops.PowerReading{}
	readings := make([]powerJSON, 0, len(names))
	var outcome error
	err := a.engine.Power(ctx, names, func(r ops.PowerReading) {
		early[r.Node] = r
		var lines, problems strings.Builder
		for _, name := range names[len(readings):] {
			r, ok := early[name]
			if !ok {
				break
			}
			reading := powerJSON{Name: name, Power: r.Power}
			lines.WriteString(name + " " + string(r.Power) + "\n")
			if r.Problem != nil {
				reading.Reason, outcome = r.Problem.Reason, exitFailed
				problems.WriteString(name + ": " + r.Problem.Reason + "\n")
			}
			readings = append(readings, reading)
		}
		if !a.json {
			a.spool.add(a.out, lines.String())
		}
		a.spool.add(a.err, problems.String())
	})
	if err == nil && a.json {
		err = a.out.document(struct {
			Version int         `json:"version"`
			Nodes   []powerJSON `json:"nodes"`
		}{jsonVersion, readings})
	}
	if err != nil {
		return err
	}
	return outcome
}
