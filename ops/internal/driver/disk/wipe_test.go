package disk

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWipeReachesCephsSpareLabels(t *testing.T) {
	const gib = 1 << 30
	assert.Equal(t, []span{{mib, 5 * mib}, {gib + mib, 5 * mib}, {10*gib - 2*mib, 5 * mib}},
		merge(span{mib, 10*gib + 2*mib}.signatures()), "and nothing beyond the partition")
	assert.Equal(t, []span{{gib, 5 * mib}, {10 * gib, 5 * mib}, {100 * gib, 5 * mib}, {1000 * gib, 5 * mib}},
		span{0, 20000 * gib}.signatures()[2:])
}
