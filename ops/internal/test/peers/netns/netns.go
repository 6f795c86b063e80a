//go:build peers || metal

// Package netns gives a test a network of its own.
package netns

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Enter moves the calling goroutine, and what it starts, to a new network namespace until the test ends.
// It returns a path by which other processes can enter too.
func Enter(t *testing.T) (path string) {
	t.Helper()
	runtime.LockOSThread()
	home := current(t)
	require.NoError(t, unix.Unshare(unix.CLONE_NEWNET), "a network namespace needs root")
	// A thread that stays locked ends with its test, and Pdeathsig then kills the servers that it
	// had started for other tests before this one took it.
	t.Cleanup(func() {
		require.NoError(t, unix.Setns(home, unix.CLONE_NEWNET))
		runtime.UnlockOSThread()
		require.NoError(t, unix.Close(home))
	})
	// It is never closed, so that the path can't come to mean another network.
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), current(t))
}

func current(t *testing.T) int {
	fd, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	require.NoError(t, err)
	return fd
}
