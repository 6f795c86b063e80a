package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/internal/test/declared"
)

func TestTablesHaveEveryStepKind(t *testing.T) {
	var rows []StepKind
	for _, row := range stepKinds {
		rows = append(rows, StepKind(row.name))
		assert.True(t, row.meaning != "" && row.content != nil && row.title != nil, "%s lacks a field", row.name)
	}
	assert.ElementsMatch(t, declared.Constants[StepKind](t, ".."), rows)
}
