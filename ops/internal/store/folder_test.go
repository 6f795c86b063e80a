package store

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func modes(t *testing.T, dir string) map[string]fs.FileMode {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	found := map[string]fs.FileMode{}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		found[entry.Name()] = info.Mode()
	}
	return found
}

func assertModes(t *testing.T, dir string, folder, file fs.FileMode) {
	t.Helper()
	assert.Equal(t, folder|fs.ModeDir, modes(t, filepath.Dir(dir))[filepath.Base(dir)])
	files := modes(t, dir)
	assert.GreaterOrEqual(t, len(files), 7, "two databases of three files, and a process's")
	for name, mode := range files {
		assert.Equal(t, file, mode, name)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	parent := t.TempDir()
	s := mustOpen(t, filepath.Join(parent, ".rackhand", "dc1"))
	load(t, s)
	s.Log("n1", "planning")
	logTexts(t, s, nil, 0, 0)
	require.NoError(t, s.Close())
	assert.Empty(t, modes(t, parent))
}

func TestStoreIsPrivate(t *testing.T) {
	for _, dir := range []string{reachable(t), filepath.Join(t.TempDir(), "new")} {
		s := mustOpen(t, dir)
		require.NoError(t, s.Create(ctx))
		s.Log("n1", "line")
		s.Flush()
		assertModes(t, dir, 0o700, 0o600)
	}
}

func TestBadPlacesAreRefused(t *testing.T) {
	dir := t.TempDir()
	assert.ErrorContains(t, refuseNetwork(filepath.Join(dir, "not", "yet"), func(*unix.Statfs_t) string { return "NFS" }), "NFS")
	file := filepath.Join(dir, "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := Open(file)
	assert.ErrorContains(t, err, "not a directory")
	_, err = Open("")
	assert.ErrorContains(t, err, "no folder")
}

func TestFilesGoneUnderUs(t *testing.T) {
	for name, spoil := range map[string]func(f *folder) error{
		"folder":  func(f *folder) error { return os.RemoveAll(f.dir) },
		"records": func(f *folder) error { return os.Remove(f.records.path) },
		"wal":     func(f *folder) error { return os.Remove(f.records.path + "-wal") },
		"shm":     func(f *folder) error { return os.Remove(f.records.path + "-shm") },
		"pulse":   func(f *folder) error { return os.Remove(f.aliveFilePath(f.id)) },
		"replaced": func(f *folder) error {
			return os.Rename(filepath.Join(format1(t), recordsFile), f.records.path)
		},
		"begun again": func(f *folder) error {
			require.NoError(t, os.RemoveAll(f.dir))
			return mustOpen(t, f.dir).Create(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := mustOpen(t, dir)
			lease := lock(t, s, NodeKey("n1"))
			require.NoError(t, spoil(s.db.(*folder)))
			assert.ErrorContains(t, lease.Save(ctx, nodes(fullRecord)), dir+": it was deleted or replaced")
			if _, err := s.Load(ctx); name != "pulse" {
				assert.ErrorIs(t, err, errReplaced)
			}
		})
	}
}

func TestCorruptLogsAreSetAside(t *testing.T) {
	for _, content := range [][]byte{{}, bytes.Repeat([]byte("junk"), 3000)} {
		dir := t.TempDir()
		first := mustOpen(t, dir)
		require.NoError(t, first.Create(ctx))
		first.Log("n1", "before")
		first.Flush()
		before, err := first.Logs(ctx, nil, 0, 0)
		require.NoError(t, err)
		require.NoError(t, first.Close())
		require.NoError(t, os.WriteFile(filepath.Join(dir, logsFile), content, 0o600))

		s, follower := mustOpen(t, dir), mustOpen(t, dir)
		require.NoError(t, lock(t, s, NodeKey("n1")).Save(ctx, nodes(fullRecord)))
		_, err = follower.Logs(ctx, nil, 0, 0)
		assert.ErrorContains(t, err, "Records are not affected")
		s.Log("n1", "after")
		s.Flush()
		assert.Equal(t, []string{"after"}, logTexts(t, follower, nil, before[0].ID, 0))
		assert.FileExists(t, filepath.Join(dir, logsFile+".corrupt"))
	}
}

func BenchmarkLoad10000(b *testing.B) {
	dir := b.TempDir()
	var keys []Key
	var change Change
	for i := range 10000 {
		record := fullRecord
		record.Name = strconv.Itoa(i)
		keys, change.Nodes = append(keys, NodeKey(record.Name)), append(change.Nodes, record)
	}
	lease := lock(b, mustOpen(b, dir), keys...)
	require.NoError(b, lease.Save(ctx, change))
	s := mustOpen(b, dir)
	load(b, s)
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			load(b, s)
		}
	})
	b.Run("after one save", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, lease.Save(ctx, nodes(change.Nodes[0])))
			load(b, s)
		}
	})
}
