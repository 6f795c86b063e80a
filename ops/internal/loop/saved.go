package loop

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// recentHistory is where the latest run on a plan's nodes is looked for first.
const recentHistory = 1000

// CheckNotRun refuses a saved plan whose nodes have been worked on since.
// Planning again doesn't show that a reboot, say, has been done already.
func (l *Loop) CheckNotRun(ctx context.Context, saved plan.Saved) error {
	last, err := l.LastRun(ctx, saved.Approval.Nodes())
	if err == nil && last.Run != saved.LastRun && last.Run != "" {
		return Stale(last.Who + " has run " + last.Command + " on " + last.Node)
	}
	return err
}

// These are the history's actions that have a run's ID, but no plan.
const (
	Exec = "exec"
	Copy = "copy"
)

// IsDirect reports whether an entry is of exec or copy.
func IsDirect(entry fleet.Entry) bool { return entry.Action == Exec || entry.Action == Copy }

// LastRun is the latest start of a planned step on any of the nodes, if there was one.
// A shell, a console, exec and copy don't count.
func (l *Loop) LastRun(ctx context.Context, nodes []string) (fleet.Entry, error) {
	if len(nodes) == 0 {
		return fleet.Entry{}, nil
	}
	for limit := recentHistory; ; limit *= 8 {
		entries, err := l.Store.History(ctx, nodes, limit)
		for _, entry := range slices.Backward(entries) {
			if entry.Outcome == "started" && entry.Run != "" && !IsDirect(entry) {
				return entry, nil
			}
		}
		if len(entries) < limit {
			return fleet.Entry{}, err
		}
	}
}
