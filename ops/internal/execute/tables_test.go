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
	ofWorkflows := []plan.Action{plan.ActBootDisk} // the others are named as their kinds are
	for kind := range stepKinds {
		ofWorkflows = append(ofWorkflows, plan.Action(kind))
	}
	for _, action := range plan.Actions() {
		assert.True(t, actions[action] != nil || slices.Contains(ofWorkflows, action), "%s has no row", action)
	}
}

func TestWhatNoTableHasIsNotRun(t *testing.T) {
	_, err := newAction(&step{Step: plan.Step{Action: "polish"}})
	assert.ErrorContains(t, err, "polish")
	_, err = newWorkflowAction(&step{}, inventory.Step{Kind: "paint"})
	assert.ErrorContains(t, err, "paint")
}
