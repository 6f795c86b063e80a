package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func keepsErasures(t *testing.T, open opener) {
	first := latestEntry()
	second := fleet.Entry{Node: "n2", Erasure: &fleet.Erasure{Node: "n2", Serial: "'%\x00", Reason: "frozen"}}
	lookalike := fleet.Entry{Node: "n1", Text: `","erasure":{"verified":true}`}
	lease := lock(t, open(), NodeKey("n1"))
	require.NoError(t, lease.Save(ctx, Change{History: []fleet.Entry{first, lookalike, second}}))
	require.NoError(t, lease.Save(ctx, Change{DropNodes: []string{"n1"}}))
	for _, c := range []struct {
		nodes []string
		want  []fleet.Erasure
	}{
		{nil, []fleet.Erasure{*first.Erasure, *second.Erasure}},
		{[]string{"n1"}, []fleet.Erasure{*first.Erasure}},
		{[]string{"n2", "n3"}, []fleet.Erasure{*second.Erasure}},
		{[]string{"n3"}, nil},
	} {
		got, err := open().Erasures(ctx, c.nodes)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}
