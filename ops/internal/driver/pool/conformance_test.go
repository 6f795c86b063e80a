package pool_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// conform checks what pool.Driver promises. The pool starts empty, and open returns a new driver for it.
func conform(t *testing.T, ttl time.Duration, open func() pool.Driver) {
	ctx, d := t.Context(), open()
	require.Empty(t, in(t, d))
	require.NoError(t, d.Withdraw(ctx, web1), "a server that was never in")

	for _, s := range []pool.Server{web1, web2, web1, web6} {
		require.NoError(t, d.Add(ctx, s))
	}
	all := []string{web1.Address, web2.Address, web6.Address}
	require.Equal(t, all, in(t, open()))

	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			entries, err := d.List(ctx)
			assert.NoError(t, err)
			assert.GreaterOrEqual(t, len(entries), 2, "a reader never sees half a change")
		})
	}
	require.NoError(t, d.Withdraw(ctx, web1))
	readers.Wait()
	require.Equal(t, all[1:], in(t, d))

	// The wait is counted from the withdrawal, or in full by a process that didn't see it.
	for _, settler := range []pool.Driver{d, open()} {
		began := time.Now()
		require.NoError(t, d.Withdraw(ctx, web1))
		require.NoError(t, settler.Settle(ctx, web1, quiet))
		assert.GreaterOrEqual(t, time.Since(began), ttl)
	}
	entries, err := d.List(ctx)
	require.NoError(t, err)
	for _, e := range entries {
		assert.False(t, e.Draining, e)
	}

	require.NoError(t, d.Withdraw(ctx, web1))
	require.NoError(t, open().Add(ctx, web1))
	fails(t, d.Settle(ctx, web1, quiet), fault.Transient, "back in the pool")

	// A node is found by its address, however that is spelt and whatever the node is called now.
	require.NoError(t, d.Withdraw(ctx, pool.Server{Name: "renamed", Address: "0:0::1"}))
	require.Equal(t, all[:2], in(t, d))

	ended, cancel := context.WithCancel(ctx)
	cancel()
	fails(t, d.Withdraw(ended, web2), fault.Transient, "interrupted")
	require.Equal(t, all[:2], in(t, d))
}

// scriptKeys keeps a file for each server, with only what the lab's hosts can run.
const scriptKeys = `driver: script, ttl: 1s,
    list: 'for f in "$RACKHAND_POOL".*; do if [ -e "$f" ]; then cat "$f" || true; fi; done',
    add: 'echo "$RACKHAND_NODE $RACKHAND_ADDRESS" >"$RACKHAND_POOL.$RACKHAND_NODE"',
    remove: 'rm "$RACKHAND_POOL.$RACKHAND_NODE"'`

const hostsKeys = "driver: hosts, file: api.hosts, name: api.dc1.example"

func conformOnFiles(t *testing.T, at func(*testing.T) site) {
	for name, keys := range map[string]string{"hosts": hostsKeys + ", ttl: 1s", "script": scriptKeys} {
		t.Run(name, func(t *testing.T) {
			s := at(t)
			t.Parallel()
			conform(t, time.Second, func() pool.Driver { return s.open("%s", keys) })
		})
	}
	t.Run("shared file", func(t *testing.T) {
		s := at(t)
		t.Parallel()
		shareFile(t, s)
	})
}

func TestConformsHere(t *testing.T) {
	t.Parallel()
	conformOnFiles(t, here)
}
