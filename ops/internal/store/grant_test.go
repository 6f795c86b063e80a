package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func sharesGrants(t *testing.T, open opener) {
	a, b := open(), open()
	grants := func(host string) []fleet.Grant {
		grants, err := b.Grants(ctx, host)
		require.NoError(t, err)
		return grants
	}
	locked := func(host string) bool {
		held, err := b.NetbootLocked(ctx, host)
		require.NoError(t, err)
		return held
	}
	assert.Empty(t, grants("ops1"))
	assert.False(t, locked("ops1"))

	taken := errors.New("taken")
	alone := func(fleet.Grant) error { return taken }
	first, far, second := fleet.Grant{
		ID: "1", Host: "ops1",
	}, fleet.Grant{ID: "2", Host: "ops2"}, fleet.Grant{ID: "3", Host: "ops1"}
	require.NoError(t, a.AddGrant(ctx, first, alone))
	require.NoError(t, b.AddGrant(ctx, far, alone))
	require.ErrorIs(t, b.AddGrant(ctx, second, alone), taken)
	require.NoError(t, b.ChangeGrants(ctx, "ops1", func(g *fleet.Grant) bool { g.Spent = true; return true }))
	require.NoError(t, b.ChangeGrants(ctx, "ops2", func(g *fleet.Grant) bool { g.Spent = true; return false }))
	first.Spent = true
	assert.Equal(t, []fleet.Grant{first}, grants("ops1"))
	assert.Equal(t, []fleet.Grant{far}, grants("ops2"))

	release, err := a.LockNetboot(ctx, "ops1")
	require.NoError(t, err)
	require.NotNil(t, release)
	release, err = b.LockNetboot(ctx, "ops1")
	require.NoError(t, err)
	assert.Nil(t, release)
	assert.True(t, locked("ops1"))
	assert.False(t, locked("ops2"))

	require.NoError(t, a.Close())
	assert.Empty(t, grants("ops1"))
	assert.False(t, locked("ops1"))
	require.NoError(t, b.AddGrant(ctx, second, alone))
	require.NoError(t, b.DropGrant(second.ID))
	assert.Empty(t, grants("ops1"))
}

func neverReturnsAWithdrawnGrant(t *testing.T, open opener) {
	owner, reader := open(), open()
	read := func() []fleet.Grant {
		grants, err := reader.Grants(ctx, "ops1")
		require.NoError(t, err)
		return grants
	}
	// These keep a read under way at all times, for the checks below to share by mistake.
	done := make(chan struct{})
	var others sync.WaitGroup
	for range 2 {
		others.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					_, _ = reader.Grants(ctx, "ops1")
				}
			}
		})
	}
	stop := sync.OnceFunc(func() { close(done); others.Wait() })
	defer stop()
	anyOther := func(fleet.Grant) error { return nil }
	for i := range 10 {
		g := fleet.Grant{ID: fmt.Sprint(i), Host: "ops1", MACs: []string{"old"}}
		require.NoError(t, owner.AddGrant(ctx, g, anyOther))
		before := read()
		require.NoError(t, reader.ChangeGrant(ctx, g.ID, func(g *fleet.Grant) bool { g.MACs[0] = "new"; return true }))
		require.Equal(t, []fleet.Grant{g}, before, "a change reached what an earlier reader holds")
		require.Equal(t, []string{"new"}, read()[0].MACs)
		require.NoError(t, owner.DropGrant(g.ID))
		require.Empty(t, read())
	}
	stop()

	require.NoError(t, owner.AddGrant(ctx, fleet.Grant{ID: "orphan", Host: "ops1"}, anyOther))
	require.Len(t, read(), 1)
	require.NoError(t, owner.Close())
	assert.Empty(t, read())
	for _, id := range []string{"0", "orphan"} {
		require.NoError(t, reader.ChangeGrant(ctx, id, func(*fleet.Grant) bool {
			t.Errorf("grant %s was offered for a change", id)
			return true
		}))
	}
}
