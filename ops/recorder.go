package ops

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/internal/redact"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// A recorder writes a directRun to the history and the nodes' logs, once it has been started. It ignores the store's
// errors: exec is how one repairs things, so it runs even where the store can't be written.
type recorder struct {
	store   *store.Store
	secrets redact.Redactor
	stamp   fleet.Entry
	text    string
	started bool
	lease   *store.Lease
	writes  sync.WaitGroup
	ended   func(*fleet.Summary)
	began   time.Time

	mu      sync.Mutex
	open    map[string]bool // the nodes that have no outcome yet
	summary fleet.Summary
}

func newRecorder(e *Engine, command, text string) *recorder {
	stamp := e.loop.Stamp(execute.NewID(), command)
	stamp.Action = command
	return &recorder{
		store: e.store, secrets: e.text, stamp: stamp, text: e.text.Sanitize(text), open: map[string]bool{},
		ended: e.loop.Ended, began: time.Now(), summary: fleet.Summary{Run: stamp.Run, Command: command},
	}
}

func (r *recorder) entry(node, outcome, text string) fleet.Entry {
	entry := r.stamp
	entry.Time, entry.Node, entry.Outcome, entry.Text = time.Now(), node, outcome, text
	return entry
}

func (r *recorder) start(ctx context.Context, names []string) {
	// This lock keeps nobody out. It ends with the process, so the history can tell a killed run from a live one.
	holder := fleet.Holder{Who: r.stamp.Who + "@" + r.stamp.Where, Command: r.stamp.Command, Run: r.stamp.Run}
	var err error
	if r.lease, err = r.store.Lock(ctx, holder, []store.Key{store.RunKey(r.stamp.Run)}); err != nil {
		return
	}
	r.started = true
	entries := make([]fleet.Entry, len(names))
	for i, name := range names {
		entries[i], r.open[name] = r.entry(name, "started", r.text), true
	}
	_ = r.store.Note(ctx, entries...)
}

// log takes a line that has been redacted.
func (r *recorder) log(node, line string) {
	if r.started {
		r.store.Log(node, line)
	}
}

// end doesn't wait for the disk. The store puts all the writes that are waiting into one commit.
func (r *recorder) end(ctx context.Context, node, outcome, result string) {
	if !r.started {
		return
	}
	result = r.secrets.Sanitize(result)
	r.mu.Lock()
	delete(r.open, node)
	switch s := &r.summary; outcome {
	case "done":
		s.Done = append(s.Done, node)
	case "failed":
		s.Failed = append(s.Failed, fleet.Setback{Node: node, Problem: fleet.Problem{Reason: result}})
	default:
		s.Interrupted = append(s.Interrupted, node)
	}
	r.mu.Unlock()
	r.log(node, r.stamp.Command+" "+outcome+": "+result)
	entry := r.entry(node, outcome, r.text+": "+result)
	r.writes.Go(func() { _ = r.store.Note(context.WithoutCancel(ctx), entry) })
}

// finish gives an outcome to the nodes whose turn never came, and waits until all is written.
func (r *recorder) finish(ctx context.Context) {
	if !r.started {
		return
	}
	for _, node := range slices.Sorted(maps.Keys(r.open)) {
		r.end(ctx, node, "interrupted", "not run")
	}
	r.writes.Wait()
	_ = r.lease.Release()
	r.summary.Seconds = time.Since(r.began).Seconds()
	r.ended(&r.summary)
}
