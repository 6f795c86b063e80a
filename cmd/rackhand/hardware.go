package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

var severityTints = map[fleet.Severity]tint{
	fleet.SeverityOK: green, fleet.SeverityWarning: yellow, fleet.SeverityCritical: red, fleet.SeverityUnknown: faint,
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

func (a *app) sensorsCommand() *cobra.Command {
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
			if err := a.engine.Sensors(cmd.Context(), names, func(r ops.SensorReading) { readings[r.Node] = r }); err != nil {
				return err
			}
			r := newSurvey[sensorsJSON](a, "NODE", "SENSOR", "VALUE", "SEVERITY", "DETAIL")
			for _, name := range names {
				reading := readings[name]
				doc := sensorsJSON{name, []sensorJSON{}, r.explain(name, reading.Problem, len(reading.Sensors), "has no sensors")}
				for _, s := range reading.Sensors {
					doc.Sensors = append(doc.Sensors, sensorJSON{s.Name, s.Value, s.Unit, s.Severity, s.Detail})
					r.rows = append(r.rows, []cell{{text: name}, {text: s.Name}, {text: cmp.Or(s.Reading(), "-")}, severityCell(s.Severity), {text: s.Detail}})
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

func (a *app) eventsCommand() *cobra.Command {
	var c choice
	var last tail
	cmd := &cobra.Command{
		Use:     "events [NODES]",
		Short:   "Print the hardware's event log, asking only BMCs",
		Example: "  rackhand events w03\n  rackhand events -l rack=a1 -n 5 --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := a.chosen(cmd, &c, args)
			if err != nil {
				return err
			}
			readings := map[string]ops.EventReading{}
			if err := a.engine.Events(cmd.Context(), names, last.limit(), func(r ops.EventReading) { readings[r.Node] = r }); err != nil {
				return err
			}
			r := newSurvey[bmcEventsJSON](a, "NODE", "TIME", "SEVERITY", "SOURCE", "EVENT")
			for _, name := range names {
				reading := readings[name]
				doc := bmcEventsJSON{name, []bmcEventJSON{}, r.explain(name, reading.Problem, len(reading.Events), "has logged nothing")}
				if last.none() {
					reading.Events = nil
				}
				for _, e := range reading.Events {
					doc.Events = append(doc.Events, bmcEventJSON{e.ID, e.Time, e.Source, e.Message, e.Severity, e.Cleared})
					when := "-"
					if !e.Time.IsZero() {
						when = e.Time.Local().Format(time.DateTime)
					}
					r.rows = append(r.rows, []cell{{text: name}, {text: when}, severityCell(e.Severity), {text: cmp.Or(e.Source, "-")}, {text: e.Message}})
				}
				r.nodes = append(r.nodes, doc)
			}
			return r.print()
		},
	}
	c.register(cmd)
	cmd.Flags().VarP(&last, "lines", "n", "print only the last `N` entries of each node (default all)")
	return cmd
}

func severityCell(s fleet.Severity) cell { return cell{string(s), severityTints[s]} }

// chosen opens the engine, and returns the nodes that a reading command is to ask.
func (a *app) chosen(cmd *cobra.Command, c *choice, args []string) ([]string, error) {
	sel, err := a.openFor(c, args)
	if err != nil {
		return nil, err
	}
	return a.engine.Select(cmd.Context(), sel)
}

// survey gathers what many BMCs said, as a table and as JSON.
type survey[T any] struct {
	app     *app
	nodes   []T
	rows    [][]cell
	remarks strings.Builder
	outcome error
}

func newSurvey[T any](a *app, titles ...string) *survey[T] {
	return &survey[T]{app: a, rows: [][]cell{heading(titles...)}}
}

// explain notes why a node has no rows, and returns the reason if that is a failure.
func (s *survey[T]) explain(name string, problem *fleet.Problem, rows int, empty string) string {
	switch {
	case problem != nil:
		s.outcome = exitFailed
		fmt.Fprintf(&s.remarks, "%s: %s\n", name, problem.Reason)
		return problem.Reason
	case s.app.engine.Inventory().Node(name).BMC == nil:
		fmt.Fprintf(&s.remarks, "%s: it has no BMC\n", name)
	case rows == 0:
		fmt.Fprintf(&s.remarks, "%s: its BMC %s\n", name, empty)
	}
	return ""
}

func (s *survey[T]) print() (err error) {
	a := s.app
	if a.json {
		err = a.out.document(struct {
			Version int `json:"version"`
			Nodes   []T `json:"nodes"`
		}{jsonVersion, list(s.nodes)})
	} else if len(s.rows) > 1 {
		a.out.print(a.out.table(s.rows))
	}
	a.err.print(s.remarks.String())
	return cmp.Or(err, s.outcome)
}

// hardwareJSON is the part of a node's status that its BMC gives.
type hardwareJSON struct {
	Vendor string   `json:"vendor"`
	Model  string   `json:"model"`
	Serial string   `json:"serial"`
	Alerts []string `json:"alerts"`
	Unread string   `json:"hardware_reason,omitempty"`
}

func describeHardware(n *fleet.Node) hardwareJSON {
	h := cmp.Or(n.Hardware, &fleet.Hardware{})
	doc := hardwareJSON{h.Product.Vendor, h.Product.Model, cmp.Or(h.Product.Serial, n.Seen.Identity.Serial), list(h.Alerts), ""}
	if p := cmp.Or(h.Problem, n.Seen.BMC.Problem); p != nil {
		doc.Unread = p.Reason
	}
	return doc
}

// hardwareText is the lines below the table of status: each alert, and the nodes whose alerts aren't known.
// A single node's status also says what machine it is.
func hardwareText(pal palette, nodes []*fleet.Node) string {
	var b strings.Builder
	var reasons []string
	unread := map[string][]string{}
	for _, n := range nodes {
		h := n.Hardware
		if h == nil {
			continue
		}
		if len(nodes) == 1 && h.Product != (fleet.Product{}) {
			fmt.Fprintf(&b, "Machine: %s\n", h.Product)
		}
		for _, alert := range h.Alerts {
			fmt.Fprintf(&b, "%s on %s: %s\n", pal.paint(red, "Alert"), n.Name, alert)
		}
		if p := h.Problem; p != nil {
			if !slices.Contains(reasons, p.Reason) {
				reasons = append(reasons, p.Reason)
			}
			unread[p.Reason] = append(unread[p.Reason], n.Name)
		}
	}
	for _, reason := range reasons {
		fmt.Fprintf(&b, "Hardware of %s not read in full: %s\n", fleet.Fold(unread[reason]), reason)
	}
	return b.String()
}
