package store

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLocksDieWithTheirProcess(t *testing.T) {
	dir := t.TempDir()
	c := spawn(t, dir, "open", "lock a b", "save 1")
	s := mustOpen(t, dir)
	assert.Equal(t, c.cmd.Process.Pid, load(t, s).Locks[NodeKey("a")].PID)
	_, err := s.Lock(ctx, alice, []Key{NodeKey("a")})
	require.ErrorContains(t, err, fmt.Sprintf("pid %d", c.cmd.Process.Pid))

	var owner string
	for owner = range s.cache.locks {
		require.True(t, s.db.alive(owner))
	}
	c.kill()
	var probers sync.WaitGroup
	for range 4 {
		probers.Go(func() {
			for range 2000 {
				if !assert.False(t, s.db.alive(owner), "one prober took another for the holder") {
					return
				}
			}
		})
	}
	probers.Wait()
	state := load(t, s)
	assert.Empty(t, state.Locks)
	assert.NotNil(t, state.Nodes["a"].Work, "the interruption shows")

	next := mustOpen(t, dir)
	lock(t, next, NodeKey("a"))
	require.NoError(t, next.Close())
	require.NoError(t, s.Close())
	left, err := filepath.Glob(filepath.Join(dir, pulsePrefix+"*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestRacingProcessesAgree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "dc1")
	var racers []*child
	for range 5 {
		racers = append(racers, spawn(t, dir, "open"))
	}
	for _, c := range racers {
		c.tell("create")
	}
	ids := map[string]bool{}
	for _, c := range racers {
		require.Equal(t, "ok", c.hear())
		ids[c.ask("id")] = true
	}
	require.Equal(t, map[string]bool{load(t, mustOpen(t, dir)).ID: true}, ids)

	for range 15 {
		for i, c := range racers {
			c.tell(fmt.Sprintf("lock own%d prize", i))
		}
		var winners []*child
		for _, c := range racers {
			if answer := c.hear(); answer == "ok" {
				winners = append(winners, c)
			} else {
				require.Contains(t, answer, "node prize is locked by child")
			}
		}
		require.Len(t, winners, 1)
		require.Equal(t, "a= locks=2", winners[0].ask("load"))
		winners[0].do("release")
	}
}

func TestKillDuringWritesLosesNothing(t *testing.T) {
	dir, random, saved := t.TempDir(), rand.New(rand.NewPCG(1, 2)), 0
	for range 8 {
		c := spawn(t, dir, "open", "lock a b")
		c.tell(fmt.Sprintf("scribble %d", saved+1))
		var acknowledged int
		for range 1 + random.IntN(40) {
			var err error
			acknowledged, err = strconv.Atoi(c.hear())
			require.NoError(t, err)
		}
		c.kill()

		s := mustOpen(t, dir)
		state := load(t, s)
		saved, _ = strconv.Atoi(state.Nodes["a"].Address)
		require.GreaterOrEqual(t, saved, acknowledged)
		require.Equal(t, state.Nodes["a"].Address, state.Nodes["b"].Address)
		entries, err := s.History(ctx, nil, 0)
		require.NoError(t, err)
		require.Len(t, entries, saved)
		_, err = s.Logs(ctx, nil, 0, 0)
		require.NoError(t, err)
		require.NoError(t, s.Close())
	}
}

func TestFullDisk(t *testing.T) {
	dir := t.TempDir()
	c := spawn(t, dir, "open", "limit 0")
	refused := func(command string) {
		t.Helper()
		assert.Contains(t, c.ask(command), "cannot write store "+dir+": the disk is full", command)
	}
	refused("create")
	assert.NoFileExists(t, filepath.Join(dir, recordsFile))

	c.do("limit none", "lock a b", "save 1", "limit 0")
	refused("save 2")
	refused("release")
	assert.Equal(t, "a=1 locks=2", c.ask("load"))

	c.do("limit none", "lock c")
	assert.Equal(t, "a=1 locks=1", c.ask("load"), "the failed release was made good")
	c.do("close", "limit 0", "open")
	assert.Equal(t, "a=1 locks=0", c.ask("load"), "a full store can still be read")
}

// team is the group of the accounts that children become.
const team = 60100

// reachable returns a temporary folder that other accounts can get to.
func reachable(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func TestUnwritableStoreIsRead(t *testing.T) {
	for name, leave := range map[string]func(writer *child, dir string) (want string){
		"in use": func(*child, string) string { return "a=1 locks=2" },
		"killed": func(c *child, _ string) string { c.kill(); return "a=1 locks=0" },
		"closed": func(c *child, _ string) string { c.do("close"); return "a=1 locks=0" },
		"restored": func(c *child, dir string) string {
			c.do("close")
			_ = os.Remove(filepath.Join(dir, recordsFile+"-wal"))
			_ = os.Remove(filepath.Join(dir, recordsFile+"-shm"))
			return "a=1 locks=0"
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := reachable(t)
			writer := spawn(t, dir, "open", "lock a b", "save 1")
			require.Eventually(t, func() bool { return writer.ask("logs") == "1" }, busyTimeout, logDelay)
			want := leave(writer, dir)
			before := modes(t, dir)
			for file := range before {
				require.NoError(t, os.Chmod(filepath.Join(dir, file), 0o444))
			}
			require.NoError(t, os.Chmod(dir, 0o555))
			t.Cleanup(func() { _ = os.Chmod(dir, 0o700) })

			reader := spawn(t, dir, "become 60001", "open")
			assert.Equal(t, want, reader.ask("load"))
			assert.Equal(t, "1", reader.ask("logs"))
			assert.Contains(t, reader.ask("lock c"), "cannot write store "+dir+": its folder is read-only")
			if name == "in use" {
				require.NoError(t, os.Chmod(filepath.Join(dir, recordsFile), 0o644))
				writer.do("save 2")
				assert.Equal(t, "a=2 locks=2", reader.ask("load"))
			}
			reader.do("close")
			assert.Len(t, modes(t, dir), len(before))
		})
	}
}

func TestAccountsShareASetGroupIDFolder(t *testing.T) {
	parent, group := reachable(t), os.Getegid()
	if os.Geteuid() == 0 {
		group = team
	}
	require.NoError(t, os.Chown(parent, -1, group))
	require.NoError(t, os.Chmod(parent, 0o775|os.ModeSetgid))
	dir := filepath.Join(parent, ".rackhand", "dc1")
	first := spawn(t, dir, "become 60001", "open", "lock a b", "save 1")
	second := spawn(t, dir, "become 60002", "open")
	assert.Contains(t, second.ask("lock a"), "is locked by")
	require.Eventually(t, func() bool { return second.ask("logs") == "1" }, busyTimeout, logDelay)
	assertModes(t, dir, 0o770|os.ModeSetgid, 0o660)

	first.kill()
	second.do("lock a b", "save 2", "close", "open")
	assert.Equal(t, "a=2 locks=0", second.ask("load"))
	assert.Equal(t, "2", second.ask("logs"))
}
