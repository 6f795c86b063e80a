package lab

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLargeLabsTakeSeveralBlocks(t *testing.T) {
	for nodes, length := range map[int]int{0: 24, 244: 24, 245: 23, 976: 22, 1000: 21, maxNodes: 21} {
		n, err := claimNetwork(netip.Prefix{}, nodes)
		require.NoError(t, err)
		assert.Equal(t, length, n.subnet.Bits(), nodes)
		taken := map[string]bool{n.router(): true}
		for i := range nodes {
			require.True(t, n.subnet.Contains(netip.MustParseAddr(n.address(i))), n.address(i))
			taken[n.address(i)] = true
		}
		assert.Len(t, taken, nodes+1)
		last := netip.PrefixFrom(netip.MustParseAddr(n.address(max(nodes-1, 0))), 24)
		_, err = claimNetwork(last, 1)
		assert.ErrorContains(t, err, "no free subnet", "another lab got one of its blocks")
		require.NoError(t, n.release())
	}
}
