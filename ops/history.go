package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/loop"
)

// A HistoryQuery chooses entries or runs. The zero value chooses all.
type HistoryQuery struct {
	Nodes []string
	// Since keeps the entries of that time or later, or the runs that have such an entry.
	Since time.Time
	// Failed keeps what failed or was interrupted, and what was started by a process that died.
	Failed bool
	// Limit keeps the last so many of those.
	Limit int
}

// FindHistory returns the entries that a query chooses, oldest first.
func (e *Engine) FindHistory(ctx context.Context, q HistoryQuery) ([]fleet.Entry, error) {
	if q.Since.IsZero() && !q.Failed {
		return e.History(ctx, q.Nodes, q.Limit)
	}
	var found []fleet.Entry
	followed := map[nodeInRun]bool{} // the nodes that have a later entry in that run
	live, err := scanHistory(ctx, e, q.Nodes, func(entry fleet.Entry) bool {
		if entry.Time.Before(q.Since) || q.Limit > 0 && len(found) >= q.Limit && !q.Failed {
			return false
		}
		key := nodeInRun{entry.Run, entry.Node}
		unended := entry.Outcome == "started" && entry.Run != "" && !followed[key]
		followed[key] = followed[key] || entry.Outcome != "cancelled" && entry.Outcome != "saved"
		if !q.Failed || unended || entry.Outcome == "failed" || entry.Outcome == "interrupted" {
			found = append(found, entry)
		}
		return true
	})
	if q.Failed {
		found = slices.DeleteFunc(found, func(entry fleet.Entry) bool {
			return entry.Outcome == "started" && live.runs[entry.Run]
		})
	}
	return lastFew(found, q.Limit), err
}

// A PastRun sums up one run's entries.
type PastRun struct {
	ID      string `json:"run"`
	Who     string `json:"who"`
	Where   string `json:"where"`
	Command string `json:"command"`
	// Text is what exec ran, or what copy copied.
	Text    string    `json:"text"`
	Started time.Time `json:"started"`
	// Seconds is from its first entry to its last, or to now while it is running.
	Seconds float64 `json:"seconds"`
	// Outcome is running, failed, interrupted or done: the first of those that holds for the run or any node.
	Outcome     string   `json:"outcome"`
	Done        []string `json:"done"`
	Failed      []string `json:"failed"`
	Interrupted []string `json:"interrupted"`
	Running     []string `json:"running"`
}

// longestSilence is how far before a run's earliest known entry we look for more. The history has no index of runs.
const longestSilence = 24 * time.Hour

// Runs returns the runs that a query chooses, oldest first. Each counts only the query's nodes.
func (e *Engine) Runs(ctx context.Context, q HistoryQuery) ([]PastRun, error) {
	tallies := map[string]*tally{}
	enough := func() bool { return q.Limit > 0 && !q.Failed && len(tallies) >= q.Limit }
	horizon := time.Now()
	live, err := scanHistory(ctx, e, q.Nodes, func(entry fleet.Entry) bool {
		recent := !entry.Time.Before(q.Since)
		if recent && entry.Run != "" && tallies[entry.Run] == nil {
			tallies[entry.Run] = &tally{last: entry.Time, latest: map[string]fleet.Entry{}, spare: enough()}
		}
		if t := tallies[entry.Run]; t != nil {
			t.add(entry)
			if earliest := entry.Time.Add(-longestSilence); !t.spare && earliest.Before(horizon) {
				horizon = earliest
			}
		}
		return recent && !enough() || !entry.Time.Before(horizon)
	})
	var runs []PastRun
	for _, t := range tallies {
		run := t.sum(live)
		if !q.Failed || len(run.Failed)+len(run.Interrupted) > 0 {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b PastRun) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID))
	})
	return lastFew(runs, q.Limit), err
}

// A tally gathers a run's entries, newest first.
type tally struct {
	first  fleet.Entry
	last   time.Time
	latest map[string]fleet.Entry // by node; a failure, if it had one
	// spare says that enough runs had been found before it. It is not worth reading further back for.
	spare bool
}

func (t *tally) add(entry fleet.Entry) {
	// The entry of a cancellation has the run's ID, but somebody else's name and command.
	if entry.Outcome != "cancelled" || t.first.Run == "" {
		t.first = entry
	}
	if t.latest[entry.Node].Outcome == "" || entry.Outcome == "failed" {
		t.latest[entry.Node] = entry
	}
}

func (t *tally) sum(live liveWork) PastRun {
	first := t.first
	run := PastRun{
		ID: first.Run, Who: first.Who, Where: first.Where, Command: first.Command, Started: first.Time,
		Seconds: max(t.last.Sub(first.Time).Seconds(), 0), Outcome: "done",
		Done: []string{}, Failed: []string{}, Interrupted: []string{}, Running: []string{},
	}
	if loop.IsDirect(first) {
		run.Text = first.Text
	}
	for _, node := range slices.Sorted(maps.Keys(t.latest)) {
		outcome := t.latest[node].Outcome
		// Between two steps, a node's last entry says "done", but its record has the work that this run left.
		since, working := live.workSince[node]
		unfinished := working && !since.Before(first.Time) && !since.After(t.latest[node].Time)
		succeeded := outcome == "done" || outcome == "skipped"
		switch {
		case outcome == "failed":
			run.Failed = append(run.Failed, node)
		case succeeded && !unfinished:
			run.Done = append(run.Done, node)
		case outcome != "interrupted" && live.runs[run.ID]:
			run.Running = append(run.Running, node)
		default:
			run.Interrupted = append(run.Interrupted, node)
		}
	}
	switch {
	case live.runs[run.ID]:
		run.Outcome, run.Seconds = "running", max(time.Since(first.Time).Seconds(), 0)
	case len(run.Failed) > 0:
		run.Outcome = "failed"
	case len(run.Interrupted) > 0:
		run.Outcome = "interrupted"
	}
	return run
}

// lastFew turns a list that has the newest first into the last few of them, oldest first.
func lastFew[T any](newestFirst []T, limit int) []T {
	if limit > 0 {
		newestFirst = newestFirst[:min(limit, len(newestFirst))]
	}
	slices.Reverse(newestFirst)
	return newestFirst
}

type nodeInRun struct{ run, node string }

// liveWork is what the history alone can't say.
type liveWork struct {
	runs      map[string]bool      // those whose process holds a lock
	workSince map[string]time.Time // for each node with steps still to come, when the next one began to wait
}

// scanHistory visits entries, newest first, until visit has long had no use for them.
func scanHistory(ctx context.Context, e *Engine, nodes []string, visit func(fleet.Entry) bool) (liveWork, error) {
	live := liveWork{runs: map[string]bool{}}
	look := func() error {
		state, err := e.store.Load(ctx)
		if err != nil {
			return err
		}
		for _, holder := range state.Locks {
			live.runs[holder.Run] = true
		}
		live.workSince = map[string]time.Time{}
		for name, record := range state.Nodes {
			if record.Work != nil {
				live.workSince[name] = record.Work.Since
			}
		}
		return nil
	}
	// A run that ends during the scan has its lock before it, and one that begins has it afterwards.
	if err := look(); err != nil {
		return live, err
	}
	if err := e.store.ScanHistory(ctx, e.withFormerNames(ctx, nodes), visit); err != nil {
		return live, err
	}
	return live, look()
}
