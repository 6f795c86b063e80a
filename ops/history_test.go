package ops

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

func engineWithHistory(t *testing.T, entries ...fleet.Entry) *Engine {
	file := filepath.Join(t.TempDir(), "dc1.yaml")
	require.NoError(t, os.WriteFile(file, []byte("store: state\nnodes: [{name: 'w[1-5]'}]\n"), 0o600))
	inv, err := inventory.Load(file)
	require.NoError(t, err)
	e, err := Open(inv, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	require.NoError(t, e.store.Note(t.Context(), entries...))
	return e
}

func TestARunsNodesByOutcome(t *testing.T) {
	start := time.Now().Add(-time.Hour)
	var entries []fleet.Entry
	for i, step := range [][2]string{
		{"w1", "started"}, {"w1", "skipped"}, {"w2", "failed"}, {"w3", "started"}, {"w3", "done"}, {"w3", "started"},
		{"w4", "started"}, {"w4", "done"}, {"w5", "cancelled"},
	} {
		entries = append(entries, fleet.Entry{
			Time: start.Add(time.Duration(i) * time.Second), Who: "ann", Run: "a", Command: "apply",
			Node: step[0], Outcome: step[1],
		})
	}
	entries[8].Who, entries[8].Command = "bob", "cancel"
	e := engineWithHistory(t, append(entries, fleet.Entry{Node: "w1", Command: "ssh", Outcome: "started"})...)
	runs, err := e.Runs(t.Context(), HistoryQuery{})
	require.NoError(t, err)
	require.Len(t, runs, 1)
	assert.Equal(t, PastRun{
		ID: "a", Who: "ann", Command: "apply", Started: runs[0].Started, Seconds: 8, Outcome: "failed",
		Done: []string{"w1", "w4"}, Failed: []string{"w2"}, Interrupted: []string{"w3", "w5"}, Running: []string{},
	}, runs[0])

	failed, err := e.FindHistory(t.Context(), HistoryQuery{Failed: true})
	require.NoError(t, err)
	require.Len(t, failed, 2)
	assert.Equal(t, []string{"w2", "w3"}, []string{failed[0].Node, failed[1].Node})
}

func TestANodeThatWasKilledBetweenTwoStepsIsNotDone(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	e := engineWithHistory(t,
		fleet.Entry{Time: at(1), Run: "a", Node: "w1", Outcome: "done"},
		fleet.Entry{Time: at(2), Run: "b", Node: "w1", Outcome: "started"},
		fleet.Entry{Time: at(4), Run: "b", Node: "w1", Outcome: "done"},
		fleet.Entry{Time: at(5), Run: "c", Node: "w1", Outcome: "done"})
	lease, err := e.store.Lock(t.Context(), fleet.Holder{}, []store.Key{store.NodeKey("w1")})
	require.NoError(t, err)
	record := fleet.Record{Name: "w1", Work: &fleet.Work{Since: at(3)}}
	require.NoError(t, lease.Save(t.Context(), store.Change{Nodes: []fleet.Record{record}}))
	require.NoError(t, lease.Release())
	runs, err := e.Runs(t.Context(), HistoryQuery{Failed: true})
	require.NoError(t, err)
	require.Len(t, runs, 1)
	assert.Equal(t, "b interrupted", runs[0].ID+" "+runs[0].Outcome)
}

func TestSinceReadsOnlyTheEndAndKeepsARunWhole(t *testing.T) {
	now := time.Now()
	var entries []fleet.Entry
	fill := func(count int, age time.Duration) {
		for range count {
			entries = append(entries, fleet.Entry{Time: now.Add(-age), Node: "w5", Outcome: "seen"})
		}
	}
	fill(12_000, 1000*time.Hour)
	entries = append(entries, fleet.Entry{Time: now.Add(-5 * time.Hour), Run: "long", Node: "w1", Outcome: "failed"})
	fill(4500, 4*time.Hour)
	entries = append(entries, fleet.Entry{Time: now, Run: "long", Node: "w2", Outcome: "done"})
	fill(1, 1000*time.Hour) // from a machine whose clock is wrong
	e := engineWithHistory(t, entries...)

	q := HistoryQuery{Since: now.Add(-time.Hour)}
	found, err := e.FindHistory(t.Context(), q)
	require.NoError(t, err)
	assert.Len(t, found, 1)
	for _, q := range []HistoryQuery{q, {Limit: 1}} {
		runs, err := e.Runs(t.Context(), q)
		require.NoError(t, err)
		require.Len(t, runs, 1)
		assert.Equal(t, []string{"w1"}, runs[0].Failed)
	}

	read := 0
	require.NoError(t, e.store.ScanHistory(t.Context(), nil, func(entry fleet.Entry) bool {
		read++
		return entry.Time.After(q.Since)
	}))
	assert.Less(t, read, 5000)
}

func TestAFileThatChangesIsNotSent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, later := range []string{"", "longer than before"} {
		require.NoError(t, os.WriteFile(path, []byte("before"), 0o600))
		c, err := Transfer{Local: path, Remote: "/"}.open()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(later), 0o600))
		_, err = io.ReadAll(&unchangedReader{file: c.(sender).File, opened: c.(sender).opened})
		require.ErrorContains(t, err, "changed while it was being sent")
		require.NoError(t, c.Close())
	}
}
