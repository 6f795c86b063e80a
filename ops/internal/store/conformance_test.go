package store

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// An opener gives another handle on one store, which stands for another process.
type opener func() *Store

var (
	ctx   = context.Background()
	noon  = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	alice = fleet.Holder{Who: "alice@ops1", PID: 41, Command: "rackhand apply", Since: noon}
)

func TestSQLiteConforms(t *testing.T) {
	conform(t, func(t *testing.T) opener {
		dir := filepath.Join(t.TempDir(), "odd ?#%20 name")
		return func() *Store { return mustOpen(t, dir) }
	})
}

// conform holds every backend to the same behaviour. fresh names a store that doesn't exist yet.
func conform(t *testing.T, fresh func(*testing.T) opener) {
	for name, test := range map[string]func(*testing.T, opener){
		"absent until created":          absentUntilCreated,
		"saves and drops":               savesAndDrops,
		"rereads only changes":          rereadsOnlyChanges,
		"locks all or nothing":          locksAllOrNothing,
		"saves need the lock":           savesNeedTheLock,
		"finishing is no interruption":  finishingIsNoInterruption,
		"saves share commits":           savesShareCommits,
		"cancelled save writes nothing": cancelledSaveWritesNothing,
		"cancels a run":                 cancelsRun,
		"racers make one store":         racersMakeOneStore,
		"odd bytes":                     keepsOddBytes,
		"grants":                        sharesGrants,
		"withdrawn grants":              neverReturnsAWithdrawnGrant,
		"history":                       keepsHistory,
		"erasures":                      keepsErasures,
		"logs":                          keepsLogs,
		"log flood":                     boundsLogs,
		"following misses nothing":      followingMissesNothing,
		"closed":                        refusesWhenClosed,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func mustOpen(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func load(t testing.TB, s *Store) *State {
	t.Helper()
	state, err := s.Load(ctx)
	require.NoError(t, err)
	return state
}

func lock(t testing.TB, s *Store, keys ...Key) *Lease {
	t.Helper()
	lease, err := s.Lock(ctx, alice, keys)
	require.NoError(t, err)
	return lease
}

func nodes(records ...fleet.Record) Change { return Change{Nodes: records} }

func logTexts(t *testing.T, s *Store, nodes []string, after int64, limit int) (texts []string) {
	t.Helper()
	lines, err := s.Logs(ctx, nodes, after, limit)
	require.NoError(t, err)
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

// spy lets a test step in between a store and its backend.
type spy struct {
	backend
	beforeUpdate, beforeProbe func()
}

func (s spy) update(ctx context.Context, write txFunc) error {
	if s.beforeUpdate != nil {
		s.beforeUpdate()
	}
	return s.backend.update(ctx, write)
}

func (s spy) alive(owner string) bool {
	if s.beforeProbe != nil {
		s.beforeProbe()
	}
	return s.backend.alive(owner)
}

func absentUntilCreated(t *testing.T, open opener) {
	reader, writer := open(), open()
	assert.Equal(t, emptyState(), load(t, reader))
	assert.Same(t, load(t, reader), load(t, reader))
	entries, err := reader.History(ctx, nil, 0)
	require.NoError(t, err)
	assert.Empty(t, entries)
	assert.Empty(t, logTexts(t, reader, nil, 0, 0))

	require.NoError(t, writer.Create(ctx))
	id := load(t, reader).ID
	assert.Len(t, id, 32)
	require.NoError(t, reader.Create(ctx))
	assert.Equal(t, id, load(t, open()).ID)
}

func savesAndDrops(t *testing.T, open opener) {
	reader := open()
	lease := lock(t, open(), NodeKey("n1"), ClusterKey("main"))
	require.NoError(t, lease.Save(ctx, Change{Nodes: []fleet.Record{fullRecord}, Clusters: []fleet.ClusterRecord{fullCluster}}))
	saved := load(t, reader)

	require.NoError(t, lease.Save(ctx, Change{DropNodes: []string{"n1"}, DropClusters: []string{"main"}}))
	for _, state := range []*State{load(t, reader), load(t, open())} {
		assert.Empty(t, state.Nodes)
		assert.Empty(t, state.Clusters)
		assert.Greater(t, state.Revision, saved.Revision)
	}
	assert.Equal(t, map[string]fleet.Record{"n1": fullRecord}, saved.Nodes, "an earlier state is untouched")
	assert.Equal(t, map[string]fleet.ClusterRecord{"main": fullCluster}, saved.Clusters)

	require.NoError(t, lease.Save(ctx, nodes(fleet.Record{Name: "n1"})))
	assert.Equal(t, map[string]fleet.Record{"n1": {Name: "n1"}}, load(t, reader).Nodes)
}

func rereadsOnlyChanges(t *testing.T, open opener) {
	reader, writer := open(), open()
	lease := lock(t, writer, NodeKey("n1"), NodeKey("n2"))
	require.NoError(t, lease.Save(ctx, nodes(fullRecord)))
	first := load(t, reader)
	require.NoError(t, writer.Note(ctx, fullEntry))
	assert.Same(t, first, load(t, reader))

	require.NoError(t, lease.Save(ctx, nodes(fleet.Record{Name: "n2"})))
	second := load(t, reader)
	assert.Len(t, second.Nodes, 2)
	assert.Same(t, first.Nodes["n1"].Work, second.Nodes["n1"].Work, "n1 was not decoded again")

	require.NoError(t, writer.Close())
	third := load(t, reader)
	assert.Empty(t, third.Locks)
	assert.Equal(t, second.Revision, third.Revision)
	assert.Same(t, third, load(t, reader), "a dead owner's rows are no news")
}

func locksAllOrNothing(t *testing.T, open opener) {
	first, second := open(), open()
	lease := lock(t, first, NodeKey("n1"), NodeKey("n2"), NodeKey("n2"), PoolKey("web"))
	for _, s := range []*Store{first, second} {
		_, err := s.Lock(ctx, fleet.Holder{}, []Key{NodeKey("n1"), NodeKey("n2"), NodeKey("n3"), PoolKey("web")})
		var locked *LockedError
		require.ErrorAs(t, err, &locked)
		assert.Equal(t, map[Key]fleet.Holder{NodeKey("n1"): alice, NodeKey("n2"): alice, PoolKey("web"): alice}, locked.Held)
		assert.Regexp(t, `^nodes n\[1-2\] are locked by alice@ops1 since 2026-03-0.*\(pid 41: rackhand apply\); pool web is locked by alice`,
			err.Error())
		assert.Equal(t, locked.Held, load(t, s).Locks)
	}
	require.NoError(t, lease.Release(NodeKey("n1")))
	lock(t, second, NodeKey("n1"), ClusterKey("n2"))
	require.NoError(t, lease.Release(NodeKey("n1")))
	assert.Len(t, load(t, first).Locks, 4)
	require.NoError(t, lease.Release())
	require.NoError(t, lease.Release())
	assert.Equal(t, map[Key]fleet.Holder{NodeKey("n1"): alice, ClusterKey("n2"): alice}, load(t, first).Locks)
}

func savesNeedTheLock(t *testing.T, open opener) {
	s := open()
	lease := lock(t, s, NodeKey("n1"), NodeKey("released"))
	lock(t, s, NodeKey("theirs"))
	require.NoError(t, lease.Release(NodeKey("released")))
	for key, change := range map[string]Change{
		"node theirs":   nodes(fleet.Record{Name: "theirs"}),
		"node released": {DropNodes: []string{"released"}},
		"cluster main":  {Clusters: []fleet.ClusterRecord{fullCluster}},
		"cluster n1":    {DropClusters: []string{"n1"}},
	} {
		change.Nodes = append([]fleet.Record{fullRecord}, change.Nodes...)
		change.History = []fleet.Entry{fullEntry}
		assert.ErrorContains(t, lease.Save(ctx, change), "the lock on "+key+" is not held")
	}
	assert.Empty(t, load(t, s).Nodes)
	entries, err := s.History(ctx, nil, 0)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func finishingIsNoInterruption(t *testing.T, open opener) {
	reader, writer := open(), open()
	lease := lock(t, writer, NodeKey("n1"))
	require.NoError(t, lease.Save(ctx, nodes(fullRecord)))
	reader.db = spy{backend: reader.db, beforeProbe: sync.OnceFunc(func() {
		require.NoError(t, lease.Save(ctx, nodes(fleet.Record{Name: "n1"})))
		require.NoError(t, writer.Close())
	})}
	state := load(t, reader)
	assert.Empty(t, state.Locks)
	assert.Equal(t, fleet.Record{Name: "n1"}, state.Nodes["n1"])
}

func waiting(s *Store) int {
	s.writes.mu.Lock()
	defer s.writes.mu.Unlock()
	return len(s.writes.waiting)
}

func savesShareCommits(t *testing.T, open opener) {
	s := open()
	var keys []Key
	for i := range 200 {
		keys = append(keys, NodeKey(strconv.Itoa(i)))
	}
	lease := lock(t, s, keys[1:]...)
	s.writes.running.Wait()
	var commits atomic.Int32
	s.db = spy{backend: s.db, beforeUpdate: func() {
		if commits.Add(1) == 1 {
			assert.Eventually(t, func() bool { return waiting(s) == len(keys) }, time.Minute, time.Millisecond)
		}
	}}
	var savers sync.WaitGroup
	for i, key := range keys {
		savers.Go(func() {
			err := lease.Save(ctx, nodes(fleet.Record{Name: key.Name}))
			assert.Equal(t, i == 0, err != nil, "only the save with no lock fails: %v", err)
		})
	}
	savers.Wait()
	assert.EqualValues(t, 1, commits.Load())
	assert.Len(t, load(t, s).Nodes, 199)
}

func cancelledSaveWritesNothing(t *testing.T, open opener) {
	s, other := open(), open()
	lease := lock(t, s, NodeKey("n1"))
	require.NoError(t, other.db.update(ctx, func(*sql.Tx) error {
		short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, lease.Save(short, nodes(fullRecord)), context.DeadlineExceeded)
		return nil
	}))
	require.NoError(t, lease.Release())
	assert.Empty(t, load(t, s).Nodes)
}

func keepsHistory(t *testing.T, open opener) {
	s := open()
	var all []fleet.Entry
	for i, node := range []string{"a", "b", "a", "c", "b"} {
		all = append(all, fleet.Entry{Time: noon, Node: node, Text: strconv.Itoa(i)})
	}
	require.NoError(t, s.Note(ctx, all[:2]...))
	require.NoError(t, lock(t, s).Save(ctx, Change{History: all[2:]}))
	for _, c := range []struct {
		nodes []string
		limit int
		want  []fleet.Entry
	}{
		{nil, 0, all},
		{nil, 2, all[3:]},
		{[]string{}, 0, nil},
		{[]string{"a"}, 1, all[2:3]},
		{append(make([]string, 40000), "c", "a"), 2, all[2:4]},
	} {
		got, err := open().History(ctx, c.nodes, c.limit)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}

	require.NoError(t, s.Note(ctx, slices.Repeat(all[:1], historyPage)...))
	seen := 0
	require.NoError(t, s.ScanHistory(ctx, []string{"a", "c"}, func(fleet.Entry) bool { seen++; return true }))
	assert.Equal(t, historyPage+3, seen)
}

func keepsLogs(t *testing.T, open opener) {
	s, reader := open(), open()
	s.Log("a", "one")
	s.Flush()
	assert.Empty(t, load(t, reader).ID, "logging creates no store")
	require.NoError(t, s.Create(ctx))
	s.Log("b", "two")
	s.Log("a", "three")
	var lines []fleet.LogLine
	require.Eventually(t, func() bool {
		lines, _ = reader.Logs(ctx, nil, 0, 0)
		return len(lines) == 3
	}, time.Minute, 5*time.Millisecond, "lines are written with no Flush")
	assert.WithinDuration(t, time.Now(), lines[0].Time, 2*time.Minute)
	assert.Equal(t, []string{"one", "three"}, logTexts(t, reader, []string{"a", "z"}, 0, 0))
	assert.Equal(t, []string{"two", "three"}, logTexts(t, reader, nil, lines[0].ID, 0))
	assert.Equal(t, []string{"three"}, logTexts(t, reader, nil, 0, 1))

	s.Log("c", strings.Repeat("€", lineBytes))
	require.NoError(t, s.Close())
	assert.Equal(t, []string{strings.Repeat("€", lineBytes/3) + "…"}, logTexts(t, reader, []string{"c"}, 0, 0))
}

func boundsLogs(t *testing.T, open opener) {
	s := open()
	require.NoError(t, s.Create(ctx))
	s.logs.writing.Lock() // a disk that has stalled
	s.Log("quiet", "kept")
	const flood = 2 * bufferedLines
	for i := range flood {
		s.Log("loud", strconv.Itoa(i))
	}
	s.logs.writing.Unlock()
	s.Flush()
	texts := logTexts(t, s, []string{"loud"}, 0, 0)
	require.Len(t, texts, linesPerNode)
	assert.Equal(t, fmt.Sprintf("[%d lines dropped]", flood-linesPerNode+1), texts[0])
	assert.Equal(t, strconv.Itoa(flood-1), texts[linesPerNode-1])

	s.Log("loud", "last")
	s.Flush()
	assert.Equal(t, append(texts[1:], "last"), logTexts(t, s, []string{"loud"}, 0, 0))
	assert.Equal(t, []string{"kept"}, logTexts(t, s, []string{"quiet"}, 0, 0))
}

func followingMissesNothing(t *testing.T, open opener) {
	const writers, lines = 3, 200
	var running sync.WaitGroup
	defer running.Wait()
	for w := range writers {
		s := open()
		running.Go(func() {
			assert.NoError(t, s.Create(ctx))
			for i := range lines {
				s.Log(strconv.Itoa(w), strconv.Itoa(i))
				if i%7 == 0 {
					s.Flush()
				}
			}
		})
	}
	reader, next, after := open(), map[string]int{}, int64(0)
	for seen, deadline := 0, time.Now().Add(time.Minute); seen < writers*lines; {
		require.True(t, time.Now().Before(deadline), "saw only %v", next)
		got, err := reader.Logs(ctx, nil, after, 0)
		require.NoError(t, err)
		for _, line := range got {
			require.Equal(t, strconv.Itoa(next[line.Node]), line.Text)
			next[line.Node]++
			after, seen = line.ID, seen+1
		}
	}
}

func refusesWhenClosed(t *testing.T, open opener) {
	s := open()
	lease := lock(t, s, NodeKey("n1"))
	require.NoError(t, s.Close())
	s.Log("n1", "late")
	s.Flush()
	assert.ErrorIs(t, lease.Save(ctx, nodes(fullRecord)), errClosed)
	_, err := s.Load(ctx)
	assert.ErrorIs(t, err, errClosed)
	assert.NoError(t, lease.Release())
	lock(t, open(), NodeKey("n1"))
}
