package ops

import (
	"context"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/notify"
)

// A changeReporter is the part of a watch that tells of changes and alerts.
type changeReporter struct {
	engine  *Engine
	changes *notify.Changes
	emit    func(fleet.Event) // may be nil
}

// report gives each change to the notify command. An alert also goes to the operator, the log and the history.
func (r changeReporter) report(ctx context.Context, snap *fleet.Snapshot) {
	e := r.engine
	var entries []fleet.Entry
	for _, change := range r.changes.Since(snap) {
		e.notifier.Send(change)
		if change.Type == notify.State {
			continue
		}
		text := e.text.Sanitize(strings.TrimPrefix(change.Text, change.Node+": "))
		entry := e.loop.Stamp("", "watch")
		entry.Time, entry.Node, entry.Action, entry.Outcome, entry.Text = snap.At, change.Node, "alert", "seen", text
		entries = append(entries, entry)
		if change.Node != "" {
			e.store.Log(change.Node, text)
		}
		r.notice(change.Node, text)
	}
	if len(entries) > 0 && snap.StoreID != "" {
		_ = e.store.Note(ctx, entries...) // watching goes on where the store can't be written
	}
}

func (r changeReporter) notice(node, text string) {
	if r.emit != nil {
		r.emit(fleet.Event{Type: fleet.Notice, Time: time.Now(), Node: node, Text: text})
	}
}
