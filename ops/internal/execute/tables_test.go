package execute

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/internal/test/declared"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/plan"
)

func TestTablesHaveEveryStepKind(t *testing.T) {
	assert.ElementsMatch(t, declared.Constants[inventory.StepKind](t, "../../.."), slices.Collect(maps.Keys(stepKinds)))
}

func TestTablesHaveEveryAction(t *testing.T) {
	missing := slices.DeleteFunc(plan.Actions(), func(a plan.Action) bool { return actions[a] != nil })
	// The planner has one action for each kind of step, and those go by the other table.
	assert.Len(t, missing, len(stepKinds), "one of these has no row")
}

func TestWhatNoTableHasIsNotRun(t *testing.T) {
	_, err := newAction(&step{Step: plan.Step{Action: "polish"}})
	assert.ErrorContains(t, err, "polish")
	_, err = newWorkflowAction(&step{}, inventory.Step{Kind: "paint"})
	assert.ErrorContains(t, err, "paint")
}
