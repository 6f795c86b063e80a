package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

var severityColors = map[fleet.Severity]output.Color{
	fleet.SeverityOK: output.Green, fleet.SeverityWarning: output.Yellow,
	fleet.SeverityCritical: output.Red, fleet.SeverityUnknown: output.Faint,
}

type sensorJSON struct {
	Name     string         `json:"name"`
	Value    *float64       `json:"value,omitempty"`
	Unit     string         `json:"unit"`
	Severity fleet.Severity `json:"severity"`
	Detail   string         `json:"detail"`
}

type sensorsJSON struct {
	Name    string       `json:"name"`
	Sensors []sensorJSON `json:"sensors"`
	Reason  string       `json:"reason"`
}

func sensorsCommand(a *app) *cobra.Command {
	var c choice
	cmd := &cobra.Command{
		Use:     "sensors [NODES]",
		Short:   "Print temperatures, fans, voltages and power supplies, asking only BMCs",
		Example: "  rackhand sensors w03\n  rackhand sensors -l rack=a1 --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := a.chosen(cmd, &c, args)
			if err != nil {
				return err
			}
			readings := map[string]ops.SensorReading{}
			if err := a.engine.Sensors(cmd.Context(), names, func(r ops.SensorReading) {
				readings[r.Node] = r
			}); err != nil {
				return err
			}
			r := newSurvey[sensorsJSON](a, "NODE", "SENSOR", "VALUE", "SEVERITY", "DETAIL")
			for _, name := range names {
				reading := readings[name]
				doc := sensorsJSON{
					name, []sensorJSON{}, r.explain(name, reading.Problem, len(reading.Sensors), "has no sensors"),
				}
				for _, s := range reading.Sensors {
					doc.Sensors = append(doc.Sensors, sensorJSON{s.Name, s.Value, s.Unit, s.Severity, s.Detail})
					r.rows = append(r.rows, []output.Cell{
						{Text: name}, {Text: s.Name}, {Text: cmp.Or(s.Reading(), "-")},
						severityCell(s.Severity), {Text: s.Detail},
					})
				}
				r.nodes = append(r.nodes, doc)
			}
			return r.print()
		},
	}
	c.register(cmd)
	return cmd
}

type bmcEventJSON struct {
	ID       string         `json:"id"`
	Time     time.Time      `json:"time,omitzero"`
	Source   string         `json:"source"`
	Message  string         `json:"message"`
	Severity fleet.Severity `json:"severity"`
	Cleared  bool           `json:"cleared"`
}

type bmcEventsJSON struct {
	Name   string         `json:"name"`
	Events []bmcEventJSON `json:"events"`
	Reason string         `json:"reason"`
}

func eventsCommand(a *app) *cobra.Command {
	var c change
	var last tail
	cmd := &cobra.Command{
		Use:     "events [NODES]",
		Short:   "Print the hardware's event log, asking only BMCs",
		Example: "  rackhand events w03\n  rackhand events -l rack=a1 -n 5 --json\n  rackhand events w03 --ack",
		RunE: func(cmd *cobra.Command, args []string) error {
			changes := len(c.request.Variants()) > 0
			if err := checkEventsFlags(cmd, changes); err != nil {
				return err
			}
			if changes {
				return c.run(cmd.Context(), a, args)
			}
			names, err := a.chosen(cmd, &choice{c.request.Choice()}, args)
			if err != nil {
				return err
			}
			readings := map[string]ops.EventReading{}
			if err := a.engine.Events(cmd.Context(), names, last.limit(), func(r ops.EventReading) {
				readings[r.Node] = r
			}); err != nil {
				return err
			}
			r := newSurvey[bmcEventsJSON](a, "NODE", "TIME", "SEVERITY", "SOURCE", "EVENT")
			for _, name := range names {
				reading := readings[name]
				doc := bmcEventsJSON{
					name, []bmcEventJSON{}, r.explain(name, reading.Problem, len(reading.Events), "has logged nothing"),
				}
				if last.none() {
					reading.Events = nil
				}
				for _, e := range reading.Events {
					doc.Events = append(doc.Events,
						bmcEventJSON{e.ID, e.Time, e.Source, e.Message, e.Severity, e.Cleared})
					when := "-"
					if !e.Time.IsZero() {
						when = e.Time.Local().Format(time.DateTime)
					}
					r.rows = append(r.rows, []output.Cell{
						{Text: name}, {Text: when}, severityCell(e.Severity),
						{Text: cmp.Or(e.Source, "-")}, {Text: e.Message},
					})
				}
				r.nodes = append(r.nodes, doc)
			}
			return r.print()
		},
	}
	c.register(cmd, command.Command{Verb: plan.Events})
	cmd.Flags().VarP(&last, "lines", "n", "print only the last `N` entries of each node (default all)")
	return cmd
}

// checkEventsFlags refuses the flags that are only for reading with those that change something, and the reverse.
func checkEventsFlags(cmd *cobra.Command, changes bool) error {
	if changes && cmd.Flags().Changed("lines") {
		return usagef("-n can't go with --clear or --ack, which take the whole log")
	}
	for _, name := range append([]string{"plan"}, changeFlags...) {
		choosesNodes := name == "label" || name == "all" || name == "except"
		if !changes && !choosesNodes && cmd.Flags().Changed(name) {
			return usagef("--%s needs --clear or --ack", name)
		}
	}
	return nil
}

func severityCell(s fleet.Severity) output.Cell {
	return output.Cell{Text: string(s), Color: severityColors[s]}
}

// survey gathers what many BMCs said, as a table and as JSON.
type survey[T any] struct {
	*printer
	inventory *inventory.Inventory
	nodes     []T
	rows      [][]output.Cell
	remarks   strings.Builder
	outcome   error
}

func newSurvey[T any](a *app, titles ...string) *survey[T] {
	return &survey[T]{
		printer: a.printer, inventory: a.engine.Inventory(), rows: [][]output.Cell{output.Heading(titles...)},
	}
}

// explain notes why a node has no rows, and returns the reason if that is a failure.
func (s *survey[T]) explain(name string, problem *fleet.Problem, rows int, empty string) string {
	switch {
	case problem != nil:
		s.outcome = exitFailed
		fmt.Fprintf(&s.remarks, "%s: %s\n", name, problem.Reason)
		return problem.Reason
	case s.inventory.Node(name).BMC == nil:
		fmt.Fprintf(&s.remarks, "%s: it has no BMC\n", name)
	case rows == 0:
		fmt.Fprintf(&s.remarks, "%s: its BMC %s\n", name, empty)
	}
	return ""
}

func (s *survey[T]) print() (err error) {
	if s.json {
		err = s.out.Document(struct {
			Version int `json:"version"`
			Nodes   []T `json:"nodes"`
		}{output.JSONVersion, output.List(s.nodes)})
	} else if len(s.rows) > 1 {
		s.out.Print(s.out.Table(s.rows))
	}
	s.err.Print(s.remarks.String())
	return cmp.Or(err, s.outcome)
}
