package store

import (
	"errors"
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
