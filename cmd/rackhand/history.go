package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

func historyCommand(a *app) *cobra.Command {
	var (
		c            choice
		last         tail
		since        moment
		runs, failed bool
	)
	cmd := &cobra.Command{
		Use:   "history [NODES]",
		Short: "Print who did what to nodes, and how it ended",
		Example: `  rackhand history cp2
  rackhand history -n 20 --json
  rackhand history --since 12h --runs --failed`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			names, found, err := a.recorded(ctx, &c, args)
			if err != nil {
				return err
			}
			q := ops.HistoryQuery{Nodes: names, Since: since.at, Failed: failed, Limit: last.limit()}
			var entries []fleet.Entry
			var past []ops.PastRun
			switch {
			case !found, last.none():
			case runs:
				past, err = a.engine.Runs(ctx, q)
			default:
				entries, err = a.engine.FindHistory(ctx, q)
			}
			switch {
			case err != nil:
				return err
			case runs:
				return a.printRuns(past)
			}
			return a.printEntries(entries)
		},
	}
	c.register(cmd)
	flags := cmd.Flags()
	flags.VarP(&last, "lines", "n", "print only the last `N` entries or runs (default all)")
	flags.Var(&since, "since",
		"print only what is no older than `WHEN`: 90m, 12h, 7d, 2026-03-01 or '2026-03-01 14:00'")
	flags.BoolVar(&runs, "runs", false, "print one line for each run")
	flags.BoolVar(&failed, "failed", false, "print only what failed, was interrupted or was killed")
	return cmd
}

// moment is the flag --since: an age, or a date and time.
type moment struct {
	at   time.Time
	text string
}

func (m *moment) String() string { return m.text }
func (m *moment) Type() string   { return "string" }

func (m *moment) Set(text string) error {
	m.text = text
	if age, ok := parseAge(text); ok {
		m.at = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			m.at = at
			return nil
		}
	}
	return errors.New("it takes an age such as 90m, 12h or 7d, or a time such as 2026-03-01 or '2026-03-01 14:00'")
}

// parseAge adds whole days to Go's durations.
func parseAge(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	if number, ok := strings.CutSuffix(text, "d"); ok {
		days, err := strconv.Atoi(number)
		return time.Duration(min(days, int(math.MaxInt64/day))) * day, err == nil && days > 0
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age > 0
}

var outcomeColors = map[string]output.Color{"failed": output.Red, "interrupted": output.Yellow, "started": output.Faint}

func (p *printer) printEntries(entries []fleet.Entry) error {
	if p.json {
		return p.out.Document(struct {
			Version int           `json:"version"`
			Entries []fleet.Entry `json:"entries"`
		}{output.JSONVersion, output.List(entries)})
	}
	rows := [][]output.Cell{output.Heading("TIME", "WHO", "COMMAND", "NODE", "OUTCOME", "DETAIL")}
	for _, e := range entries {
		rows = append(rows, []output.Cell{
			{Text: e.Time.Local().Format(time.DateTime)}, {Text: e.Who + "@" + e.Where}, {Text: e.Command},
			{Text: e.Node}, {Text: e.Outcome, Color: outcomeColors[e.Outcome]}, {Text: e.Text},
		})
	}
	p.out.Print(p.out.Table(rows))
	return nil
}

func (p *printer) printRuns(runs []ops.PastRun) error {
	if p.json {
		return p.out.Document(struct {
			Version int           `json:"version"`
			Runs    []ops.PastRun `json:"runs"`
		}{output.JSONVersion, output.List(runs)})
	}
	rows := [][]output.Cell{output.Heading("STARTED", "WHO", "COMMAND", "TOOK", "OUTCOME", "NODES")}
	for _, r := range runs {
		rows = append(rows, []output.Cell{
			{Text: r.Started.Local().Format(time.DateTime)}, {Text: r.Who + "@" + r.Where}, {Text: runTitle(r)},
			{Text: output.Duration(r.Seconds)}, {Text: r.Outcome, Color: outcomeColors[r.Outcome]},
			{Text: nodesByOutcome(r)},
		})
	}
	p.out.Print(p.out.Table(rows))
	return nil
}

// runTitle cuts a long script short, since it would widen every line of the table.
func runTitle(r ops.PastRun) string {
	const longest = 40
	switch text := []rune(r.Text); {
	case len(text) == 0:
		return r.Command
	case len(text) > longest:
		return r.Command + ": " + string(text[:longest-1]) + "…"
	}
	return r.Command + ": " + r.Text
}

func nodesByOutcome(r ops.PastRun) string {
	var parts []string
	add := func(outcome string, nodes []string) {
		if len(nodes) > 0 {
			parts = append(parts, fmt.Sprintf("%d %s: %s", len(nodes), outcome, fleet.Fold(nodes)))
		}
	}
	add("failed", r.Failed)
	add("interrupted", r.Interrupted)
	add("running", r.Running)
	add("done", r.Done)
	return strings.Join(parts, "; ")
}
