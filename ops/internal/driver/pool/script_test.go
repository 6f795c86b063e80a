package pool_test

import (
	"context"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const idleKeys = `driver: script, list: cat list, add: 'echo "add $RACKHAND_NODE" >>calls', remove: 'echo "remove $RACKHAND_ADDRESS" >>calls'`

func TestScriptList(t *testing.T) {
	t.Parallel()
	s := here(t)
	d := s.open(idleKeys)
	fails(t, listError(t, d), fault.Permanent, "list: exit status 1: cat:")

	s.write(t, "list", "# servers\n\na\n127.0.0.2\r\nb 127.0.0.3\n[::1]:80\tc\nd d.example\na\n")
	entries, err := d.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []fleet.PoolEntry{
		{Name: "a", In: true}, {Address: "127.0.0.2", In: true}, {Name: "b", Address: "127.0.0.3", In: true},
		{Name: "c", Address: "::1", In: true}, {Name: "d", Address: "d.example", In: true},
	}, entries)

	for _, line := range []string{"error: no such pool", "127.0.0.2 127.0.0.3"} {
		s.write(t, "list", line)
		fails(t, listError(t, d), fault.Permanent, line)
	}
}

func TestScriptRunsOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	s := here(t)
	d := s.open(idleKeys)
	s.write(t, "list", "web1\nweb2 "+web1.Address)
	require.NoError(t, d.Add(t.Context(), web1))
	require.NoError(t, d.Withdraw(t.Context(), web2), "the entry with its name is another node's")
	assert.Empty(t, s.read("calls"))

	s.write(t, "list", "web1 127.0.0.9")
	fails(t, d.Withdraw(t.Context(), web1), fault.Permanent, "list still prints web1 127.0.0.9")
	fails(t, d.Add(t.Context(), pool.Server{Name: "$(touch ran); 'x", Address: "127.0.0.8"}),
		fault.Permanent, "list does not print")
	assert.Equal(t, "remove 127.0.0.9\nadd $(touch ran); 'x\n", s.read("calls"))
	assert.NoFileExists(t, s.path("ran"))
}

func TestCommandIsKilledAsAGroup(t *testing.T) {
	t.Parallel()
	s := here(t)
	require.NoError(t, syscall.Mkfifo(s.path("life"), 0o600))
	d := s.open("driver: script, add: x, remove: x, list: 'sleep 300 >life & wait'")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { _, err := d.List(ctx); result <- err }()
	life, err := os.Open(s.path("life")) // returns once the child has started, and ends when it does
	require.NoError(t, err)
	defer life.Close()
	cancel()
	fails(t, <-result, fault.Transient, "stopped")
	_ = life.SetReadDeadline(time.Now().Add(patience))
	_, err = io.ReadAll(life)
	assert.NoError(t, err)
}

func TestDaemonOutlivesItsCommand(t *testing.T) {
	t.Parallel()
	s := here(t)
	s.write(t, "hold", "")
	d := s.open(hostsKeys + `, reload: '(while [ -e hold ]; do sleep 0.05; done; echo logging && echo alive >daemon) &'`)
	require.NoError(t, d.Add(t.Context(), web1))
	require.NoError(t, os.Remove(s.path("hold")))
	require.Eventually(t, func() bool { return s.read("daemon") == "alive\n" }, patience, tick)
}
