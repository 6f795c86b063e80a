package local

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

func newRunner(t *testing.T) (r Runner, dir string) {
	dir = t.TempDir()
	t.Setenv("XDG_CACHE_HOME", dir)
	return Runner{Inventory: filepath.Join(dir, "inventory.yaml"), Redact: func(s string) string { return s }}, dir
}

func TestAnOutcomeIsKeptForItsID(t *testing.T) {
	r, dir := newRunner(t)
	c := ssh.Command{Script: "echo ran >>trace; exit 7", Output: func(string, bool) {}}
	for _, id := range []string{"first", "first", "second"} {
		assert.ErrorContains(t, r.RunOnce(t.Context(), "w1", id, c), "exit status 7")
	}
	trace, err := os.ReadFile(filepath.Join(dir, "trace"))
	require.NoError(t, err)
	assert.Equal(t, "ran\nran\n", string(trace))
}

func TestACancelledCommandStopsWithItsChildrenAndRunsAgain(t *testing.T) {
	r, _ := newRunner(t)
	ctx, cancel := context.WithCancel(t.Context())
	var child string
	err := r.RunOnce(ctx, "w1", "id", ssh.Command{
		Script: "sleep 600 & echo $!; wait",
		Output: func(line string, _ bool) {
			if child == "" {
				child = line
			}
			cancel()
		},
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Regexp(t, `^\d+$`, child)
	assert.Eventually(t, func() bool {
		stat, err := os.ReadFile("/proc/" + child + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	}, time.Minute, 10*time.Millisecond)
	assert.NoError(t, r.RunOnce(t.Context(), "w1", "id", ssh.Command{Script: "true", Output: func(string, bool) {}}))
}
