package ssh

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// expiring is a context whose deadline passes when the test says so.
type expiring struct {
	context.Context
	done chan struct{}
}

func newExpiring() expiring { return expiring{context.Background(), make(chan struct{})} }

func (e expiring) expire()               { close(e.done) }
func (e expiring) Done() <-chan struct{} { return e.done }

func (e expiring) Err() error {
	select {
	case <-e.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func (tg target) awaitStatus(t *testing.T, id string) {
	t.Helper()
	stored := func() bool { return strings.HasSuffix(tg.read(".rackhand/run/cp1/"+id+".status"), "\n") }
	require.Eventually(t, stored, patience, tick)
}

// alive asks the host, whose process IDs may not be this machine's.
func alive(t *testing.T, h *Host, pidFile string) bool {
	out, err := h.Output(t.Context(), `read -r pid <`+pidFile+` && { grep -v ') Z' "/proc/$pid/stat"; true; }`, nil)
	require.NoError(t, err)
	return out != ""
}

func onceAcrossItsDeadline(t *testing.T, tg target) {
	for name, status := range map[string]int{"suspended": 0, "silent": 0, "failed": 3} {
		n := tg.node(t)
		n.Timeouts.SSH = 3 * time.Second
		h, c := connect(t, n)
		ctx := newExpiring()
		var lines []string
		err := h.RunOnce(ctx, name,
			Command{Script: fmt.Sprint(gated(name), "; exit ", status), Output: func(line string, _ bool) {
				lines = append(lines, line)
				if line != "before" {
					return
				}
				if name != "suspended" {
					c.deafen()
				}
				tg.open(t, name)
				tg.awaitStatus(t, name)
				ctx.expire()
			}})
		if status == 0 {
			require.NoError(t, err, name)
		} else {
			assert.Equal(t, ExitError{status, "after"}, exitOf(t, err))
		}
		assert.Equal(t, []string{"before", "after"}, lines, name)
		assert.Equal(t, "run\n", tg.read(name+".runs"))
	}
}

func onceSurvivesKillZero(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	for range 2 {
		err := h.RunOnce(t.Context(), "zero", Command{Script: "trap 'kill 0' EXIT; echo run >>zero; sleep 300 & echo bye"})
		assert.Equal(t, ExitError{143, "bye"}, exitOf(t, err))
	}
	assert.Equal(t, "run\n", tg.read("zero"))
}

func onceKeepsAllOutput(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	var lines []string
	err := h.RunOnce(t.Context(), "devices", Command{
		Script: "echo a long first line; echo two >/dev/stderr; echo three >/dev/stdout; printf why >/dev/stderr; exit 1",
		Output: record(&lines),
	})
	assert.Equal(t, ExitError{1, "why"}, exitOf(t, err))
	assert.Equal(t, []string{"a long first line", "two", "three", "why"}, lines)

	// The daemon keeps the pipe open, so its end can't show that the output is whole.
	lines = nil
	require.NoError(t, h.RunOnce(t.Context(), "held", Command{Script: "sleep 300 & seq 30000", Output: record(&lines)}))
	assert.Len(t, lines, 30000)
}

func onceBoundsOutput(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	line := strings.Repeat("x", 999)
	require.NoError(t, os.WriteFile(tg.path("megabyte"), []byte(strings.Repeat(line+"\n", 1000)), 0o644))
	var others []string
	err := h.RunOnce(t.Context(), "flood", Command{
		Script: "for i in $(seq 20); do cat megabyte; done; echo the cause; exit 4",
		Output: func(got string, _ bool) {
			if got != line {
				others = append(others, got)
			}
		},
	})
	assert.Equal(t, ExitError{4, "the cause"}, exitOf(t, err))
	assert.Equal(t, []string{
		"[output is missing here: the node keeps only the first 16 MiB, and the last lines]", "the cause",
	}, others)
	info, err := os.Stat(tg.path(".rackhand/run/cp1/flood.out"))
	require.NoError(t, err)
	assert.EqualValues(t, 16<<20, info.Size())
}

// child is a command that records its ID, says that it is up, and stays.
const child = `sh -c 'echo $$ >child; echo up; exec sleep 300'`

func requireStopsAll(t *testing.T, h *Host, script string) {
	once := func(ctx context.Context, c Command) error { return h.RunOnce(ctx, "all", c) }
	for _, run := range []func(context.Context, Command) error{once, h.Run} {
		ctx := newExpiring()
		err := run(ctx, Command{Script: script, Output: func(line string, _ bool) {
			if line == "up" {
				ctx.expire()
			}
		}})
		require.ErrorIs(t, err, context.DeadlineExceeded, script)
		assert.NotContains(t, err.Error(), "may still be running", script)
		assert.False(t, alive(t, h, "child"), script)
	}
}

func cancelKillsOtherSessions(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	requireStopsAll(t, h, "setsid "+child+" & wait")
	requireStopsAll(t, h, `sh -c 'setsid "$@" &' sh `+child+"; sleep 300")
}
