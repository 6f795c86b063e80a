package ops

import (
	"context"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/notify"
	"github.com/rackhand/rackhand/ops/internal/reconcile"
)

// WatchOptions say what a watch does besides looking.
type WatchOptions struct {
	// Repair also repairs drift that nobody confirmed, by safe steps alone. It reports alerts, and
	// tells the notify command of those and of changes of state. This is apply --watch.
	Repair bool
	// Nodes limits repairs and such reports to these. None means all.
	Nodes []string
	// Snapshot is called with each new snapshot, the first from the store alone. It must not block.
	Snapshot func(*fleet.Snapshot)
	// Event is called with the events of work that the watch starts, and its notices. It must not block for long.
	Event func(fleet.Event)
	// Work, if set, takes the place of the watch's context in the runs that it starts. Ending the watch
	// then lets a run under way finish.
	Work context.Context
}

// Watch polls the fleet until ctx ends. Confirmed work that an unhealthy node held up goes on
// when that recovers. Watch returns once such work has ended too.
func (e *Engine) Watch(ctx context.Context, opts WatchOptions) {
	publish := func(snap *fleet.Snapshot) {
		if opts.Snapshot != nil {
			opts.Snapshot(snap)
		}
	}
	if e.opts.ReadOnly {
		e.observer.Poll(ctx, publish)
		return
	}
	// The first snapshots have what was seen before the watch, such as a node still off that a run has since started.
	began := time.Now()
	reporter := changeReporter{engine: e, changes: notify.NewChanges(opts.Nodes, began), emit: opts.Event}
	defer e.notifier.ReportTo(func(err error) { reporter.notice("", err.Error()) })()
	health := map[string]fleet.State{}
	options := reconcile.Options{Repair: opts.Repair, Nodes: opts.Nodes, Event: opts.Event, Work: opts.Work}
	reconcile.Watch(ctx, e.loop, &e.backlog, options, func(snap *fleet.Snapshot) {
		publish(snap)
		if snap.ServicesAt.Before(began) {
			return
		}
		e.noteHealth(ctx, snap, began, health, opts.Event)
		if opts.Repair { // or each open console would tell of the same change
			reporter.report(ctx, snap)
		}
	})
}

// Focus says which nodes an operator is looking at. A watch asks those first, and more often. It does no I/O.
func (e *Engine) Focus(names []string) { e.observer.Focus(names) }

// noteHealth keeps in history what the state forgets: that a node was unhealthy, and why.
func (e *Engine) noteHealth(
	ctx context.Context, snap *fleet.Snapshot, began time.Time, last map[string]fleet.State, emit func(fleet.Event),
) {
	var entries []fleet.Entry
	for _, n := range snap.Nodes {
		if n.Seen.At.Before(began) {
			continue
		}
		was := last[n.Name]
		last[n.Name] = n.State
		var text string
		switch {
		case n.State == fleet.Unhealthy && was != fleet.Unhealthy, n.State == fleet.Error && was == fleet.Ready:
			text = string(n.State) + ": " + n.Reason
		case n.State == fleet.Ready && (was == fleet.Unhealthy || was == fleet.Error):
			text = "ready again"
		default:
			continue
		}
		entry := e.loop.Stamp("", "watch")
		entry.Time, entry.Node, entry.Action, entry.Outcome, entry.Text = snap.At, n.Name, "health", "seen", text
		entries = append(entries, entry)
		e.store.Log(n.Name, text)
		if emit != nil {
			emit(fleet.Event{Type: fleet.Notice, Time: snap.At, Node: n.Name, Text: text})
		}
	}
	if len(entries) > 0 && snap.StoreID != "" {
		_ = e.store.Note(ctx, entries...) // watching goes on where the store can't be written
	}
}
