package store

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// suspend stops the child as Ctrl-Z does, and returns the words that name it.
func (c *child) suspend() string {
	pid := c.cmd.Process.Pid
	require.NoError(c.t, c.cmd.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
	require.NoError(c.t, err)
	return fmt.Sprintf("process %d is suspended", pid)
}

func TestALockOfAnyKindNamesItsSuspendedHolder(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	c := spawn(t, t.TempDir(), "open")
	refusal := func(key Key, who string) string {
		return (&LockedError{map[Key]fleet.Holder{key: {Who: who, PID: c.cmd.Process.Pid}}}).Error()
	}
	assert.NotContains(t, refusal(NodeKey("a"), "alice@"+host), "suspended")
	named := c.suspend()
	for _, key := range []Key{NodeKey("a"), ClusterKey("main"), PoolKey("api")} {
		assert.Contains(t, refusal(key, "alice@"+host), named)
		assert.NotContains(t, refusal(key, "alice@other-"+host), "suspended", "that is another machine's process")
	}
}

func TestAWriteNamesTheProcessThatWasSuspendedInItsOwn(t *testing.T) {
	t.Parallel() // it waits out the store's patience
	dir := filepath.Join(t.TempDir(), "store")
	c := spawn(t, dir, "open", "create", "begin")
	named := c.suspend()
	s, err := Open(dir)
	require.NoError(t, err)
	defer s.Close()

	assert.ErrorContains(t, s.Create(ctx), named)
	c.kill()
	assert.NoError(t, s.Create(ctx))
}
