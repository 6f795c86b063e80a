package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// remaining returns the steps that a run has yet to finish, going by the list as it is now (R3).
// A finished step is not run again, even if it has been edited or moved.
func remaining(steps []inventory.Step, run fleet.Run) []inventory.Step {
	indexOf := func(key string) int {
		return slices.IndexFunc(steps, func(s inventory.Step) bool { return s.Key == key })
	}
	done := map[string]bool{}
	next, edited, stoppedAt := 0, 0, -1
	for _, s := range run.Steps {
		done[s.Key] = s.Outcome == fleet.Done
		switch i := indexOf(s.Key); {
		case s.Outcome != fleet.Done:
			stoppedAt = i
		case i >= next:
			next, edited = i+1, 0
		case i < 0:
			edited++
		}
	}
	// Finished steps that are no longer found were edited or deleted. Their places tell which.
	if stoppedAt >= 0 {
		next = min(next+edited, stoppedAt)
	} else if len(steps) == run.Length {
		next = min(next+edited, len(steps))
	}
	return slices.DeleteFunc(slices.Clone(steps[next:]), func(s inventory.Step) bool { return done[s.Key] })
}
