package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func TestRemainingGoesByTheListAsItIsNow(t *testing.T) {
	// The run began with abcd, finished a and b, and failed at c.
	// Each letter is a step, and its capital the same one, edited.
	run := fleet.Run{Length: 4, Pending: []string{"d"}, Steps: []fleet.StepRun{
		{Key: "a", Title: "a", Outcome: fleet.Done}, {Key: "b", Title: "b", Outcome: fleet.Done}, {Key: "c", Title: "c", Outcome: fleet.Failed},
	}}
	for _, c := range []struct{ edit, now, want string }{
		{"none", "abcd", "cd"},
		{"the failed step is fixed", "abCd", "Cd"},
		{"a step is put before the failed one", "abxcd", "xcd"},
		{"a step is put first", "xabcd", "cd"},
		{"a finished step is edited", "aBcd", "cd"},
		{"a finished step and the failed one are edited", "aBCd", "Cd"},
		{"a finished step is deleted", "acd", "cd"},
		{"the failed step is deleted", "abd", "d"},
		{"finished steps swap places", "bacd", "cd"},
		{"a finished step moves behind the failed one", "acbd", "cd"},
		{"the failed step moves first", "cabd", "cd"},
		{"the failed step is fixed, and moves first", "Cabd", "Cd"},
		{"finished steps are deleted, the failed one is fixed, and as many are added", "Cdxy", "Cdxy"},
		{"a finished step is replaced by another", "axcd", "xcd"},
		{"the failed step is rewritten, title and all, and moves first", "xabd", "xd"},
		{"the failed step is rewritten in its place, and a step is put first", "yabxd", "xd"},
		{"a step that was to come moves first", "dabc", "dc"},
	} {
		var steps []inventory.Step
		for _, key := range strings.Split(c.now, "") {
			steps = append(steps, inventory.Step{Key: key, Title: strings.ToLower(key)})
		}
		got := ""
		for _, s := range remaining(steps, run) {
			got += s.Key
		}
		assert.Equal(t, c.want, got, c.edit)
	}
}

func TestAStepThatMayStillRunIsPickedUpBeforeOneThatWasPutBeforeIt(t *testing.T) {
	added, open := inventory.Step{Kind: inventory.StepRun, Key: "x"}, inventory.Step{Kind: inventory.StepRun, Key: "a"}
	run := fleet.Run{Steps: []fleet.StepRun{{Key: "a", Outcome: fleet.Open}}}
	assert.Equal(t, []inventory.Step{open, added}, remaining([]inventory.Step{added, open}, run))
}
