package loop

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/plan"
)

func TestTablesHaveEveryVerb(t *testing.T) {
	assert.ElementsMatch(t, plan.Verbs(), slices.Collect(maps.Keys(depths)))
	_, err := depthFor(nil, plan.Request{Verb: "polish"})
	assert.ErrorContains(t, err, "polish")
}
