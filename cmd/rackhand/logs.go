package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

const followPeriod = 250 * time.Millisecond

// tail is the flag -n. As with tail(1), 0 means no old lines; left out, it means all.
type tail struct {
	lines int
	given bool
}

func (t *tail) Set(text string) (err error) {
	t.lines, err = strconv.Atoi(text)
	if err != nil || t.lines < 0 {
		return errors.New("it takes a number of lines")
	}
	t.given = true
	return nil
}

func (t *tail) String() string { return strconv.Itoa(t.lines) }
func (t *tail) Type() string   { return "int" }
func (t *tail) none() bool     { return t.given && t.lines == 0 }

// limit is for the engine, to which 0 means all. Asking for one line finds where the log ends.
func (t *tail) limit() int {
	if t.none() {
		return 1
	}
	return t.lines
}

func logsCommand(a *app) *cobra.Command {
	var c choice
	var follow bool
	var last tail
	cmd := &cobra.Command{
		Use:     "logs [NODES]",
		Short:   "Print what was done on nodes, and what they said",
		Example: "  rackhand logs w03\n  rackhand logs -l rack=a1 -f -n 20",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, found, err := a.recorded(cmd.Context(), &c, args)
			if err != nil || !found {
				return err
			}
			return a.printLogs(cmd.Context(), a.engine, names, last, follow)
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new lines until interrupted")
	cmd.Flags().VarP(&last, "lines", "n", "start with the last `N` lines (default all)")
	return cmd
}

func (p *printer) printLogs(ctx context.Context, engine *ops.Engine, names []string, last tail, follow bool) error {
	var after int64
	for ; ; last = (tail{}) {
		lines, err := engine.Logs(ctx, names, after, last.limit())
		if err != nil {
			return err
		}
		var b strings.Builder
		for _, line := range lines {
			after = line.ID
			switch {
			case last.none():
			case p.json:
				b.WriteString(output.JSONLine(line))
			default:
				fmt.Fprintf(&b, "%s %s: %s\n", p.out.Paint(output.Faint, line.Time.Local().Format(time.DateTime)),
					line.Node, fleet.Clean(line.Text))
			}
		}
		p.out.Print(b.String())
		if !follow || p.out.Failed.Load() != nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPeriod):
		}
	}
}

// recorded opens the engine and resolves a choice of nodes, among which may be names that only the
// store still knows. No names means all of them, unless found is false.
func (a *app) recorded(ctx context.Context, c *choice, args []string) (names []string, found bool, err error) {
	sel, err := a.openFor(c, args)
	if err != nil {
		return nil, false, err
	}
	if len(sel.Labels) > 0 || len(sel.Except) > 0 {
		names, err = a.engine.Select(ctx, sel)
		return names, len(names) > 0, err
	}
	if names, err = inventory.Expand(args...); err != nil {
		return nil, false, err
	}
	for _, name := range names {
		if err := checkKnown(ctx, a.engine, name); err != nil {
			return nil, false, err
		}
	}
	return names, true, nil
}

func checkKnown(ctx context.Context, engine *ops.Engine, name string) error {
	if engine.Inventory().Node(name) != nil {
		return nil
	}
	names := []string{name}
	if entries, err := engine.History(ctx, names, 1); err != nil || len(entries) > 0 {
		return err
	}
	if lines, err := engine.Logs(ctx, names, 0, 1); err != nil || len(lines) > 0 {
		return err
	}
	_, err := engine.Select(ctx, inventory.Selector{Names: names})
	return err
}
