package store

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func racersMakeOneStore(t *testing.T, open opener) {
	var racing sync.WaitGroup
	var winners atomic.Int32
	for _, s := range []*Store{open(), open(), open(), open(), open()} {
		racing.Go(func() {
			if _, err := s.Lock(ctx, alice, []Key{NodeKey("n1")}); err == nil {
				winners.Add(1)
			} else {
				assert.ErrorAs(t, err, new(*LockedError))
			}
		})
	}
	racing.Wait()
	assert.EqualValues(t, 1, winners.Load())
}

func keepsOddBytes(t *testing.T, open opener) {
	const odd = "a\x00b\xffc"
	s := open()
	lease, err := s.Lock(ctx, fleet.Holder{Who: odd, Command: odd}, []Key{NodeKey("n1")})
	require.NoError(t, err)
	require.NoError(t, lease.Save(ctx, Change{History: []fleet.Entry{{Node: "n1", Text: odd}}}))
	s.Log("n1", odd)
	s.Flush()
	assert.Equal(t, []string{"a\uFFFDb\uFFFDc"}, logTexts(t, s, nil, 0, 0))
}
