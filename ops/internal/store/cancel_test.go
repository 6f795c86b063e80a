package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func cancelsRun(t *testing.T, open opener) {
	worker, other := open(), open()
	cancel := func(run, by string) bool {
		found, err := other.Cancel(ctx, run, by)
		require.NoError(t, err)
		return found
	}
	cancelledBy := func(l *Lease) string {
		by, err := l.CancelledBy(ctx)
		require.NoError(t, err)
		return by
	}
	assert.False(t, cancel("r1", "bob@ops2"))
	assert.Empty(t, load(t, other).ID, "cancelling creates no store")

	holder := alice
	holder.Run = "r1"
	lease, err := worker.Lock(ctx, holder, []Key{NodeKey("n1"), NodeKey("n2")})
	require.NoError(t, err)
	bystander := lock(t, worker, NodeKey("n3"))
	assert.Equal(t, holder, load(t, other).Locks[NodeKey("n1")])
	assert.False(t, cancel("r2", "bob@ops2"))
	assert.False(t, cancel("", "bob@ops2"))
	assert.Empty(t, cancelledBy(lease))

	assert.True(t, cancel("r1", "bob@ops2"))
	assert.True(t, cancel("r1", "carol@ops3"))
	assert.Equal(t, "bob@ops2", cancelledBy(lease))
	assert.Empty(t, cancelledBy(bystander))
	holder.CancelledBy = "bob@ops2"
	assert.Equal(t, holder, load(t, other).Locks[NodeKey("n2")])

	require.NoError(t, worker.Close())
	assert.False(t, cancel("r1", "bob@ops2"), "its process has ended")
}
