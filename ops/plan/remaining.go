package plan

import (
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// remaining returns the steps that a run has yet to finish, going by the list as it is now.
// A finished step is not run again, even if it has been edited or moved. An edited step is known by its title.
func remaining(steps []inventory.Step, run fleet.Run) []inventory.Step {
	done := finishedSteps(steps, run)
	next := 0
	for _, s := range run.Steps {
		if s.Outcome == fleet.Done {
			next = max(next, indexOfKey(steps, s.Key)+1)
		}
	}
	stopped := stoppedStep(steps, run, done)
	if stopped >= 0 {
		next = min(next, stopped)
	}
	markEdited(steps, run, done, stopped)
	if stopped < 0 {
		next = min(next, firstStandIn(steps, run, done, next))
	}

	var left []inventory.Step
	for i, s := range steps {
		// A step that was still to come runs even if it has moved up, unless it is now in another system.
		movedUp := slices.Contains(run.Pending, s.Key) && sameSystem(steps, i, min(next, len(steps)-1))
		switch {
		case done[i]:
		case i == stopped && mayBeRunning(s, run) && len(left) > 0 &&
			sameSystem(steps, i, indexOfKey(steps, left[0].Key)):
			left = slices.Insert(left, 0, s) // its outcome would be lost if another step ran first
		case i >= next || movedUp:
			left = append(left, s)
		}
	}
	return left
}

func indexOfKey(steps []inventory.Step, key string) int {
	return slices.IndexFunc(steps, func(s inventory.Step) bool { return s.Key == key })
}

// finishedSteps says for each step whether the run has finished it as it now reads.
func finishedSteps(steps []inventory.Step, run fleet.Run) []bool {
	done := make([]bool, len(steps))
	for _, s := range run.Steps {
		if i := indexOfKey(steps, s.Key); i >= 0 {
			done[i] = s.Outcome == fleet.Done
		}
	}
	return done
}

// stoppedStep is the index of the step at which the run stopped, as it was or edited, or -1.
func stoppedStep(steps []inventory.Step, run fleet.Run, done []bool) int {
	if len(run.Steps) == 0 || run.Steps[len(run.Steps)-1].Outcome == fleet.Done {
		return -1
	}
	last := run.Steps[len(run.Steps)-1]
	if i := indexOfKey(steps, last.Key); i >= 0 {
		return i
	}
	for i, s := range slices.Backward(steps) {
		if !done[i] && !slices.Contains(run.Pending, s.Key) && fleet.Clean(s.Title) == last.Title {
			return i
		}
	}
	return -1
}

// markEdited counts a step as done if it has the title of a finished one that the list no longer has.
func markEdited(steps []inventory.Step, run fleet.Run, done []bool, stopped int) {
	for _, old := range run.Steps {
		if old.Outcome != fleet.Done || indexOfKey(steps, old.Key) >= 0 {
			continue
		}
		for i, s := range steps {
			edited := fleet.Clean(s.Title) == old.Title && s.WipeMethod == "" // an edited erase may take more disks
			if !done[i] && i != stopped && !slices.Contains(run.Pending, s.Key) && edited {
				done[i] = true
				break
			}
		}
	}
}

// firstStandIn is the index of the first step that may be the unfinished one, edited beyond recognition and moved up.
// It is next if a step from there on can be that one, or if none can.
func firstStandIn(steps []inventory.Step, run fleet.Run, done []bool, next int) int {
	if len(run.Steps) == 0 || run.Steps[len(run.Steps)-1].Outcome == fleet.Done {
		return next
	}
	first := next
	for i, s := range slices.Backward(steps) {
		switch {
		case done[i] || slices.Contains(run.Pending, s.Key):
		case i >= next:
			return next
		case sameSystem(steps, i, min(next, len(steps)-1)):
			first = i
		}
	}
	return first
}

func mayBeRunning(s inventory.Step, run fleet.Run) bool {
	last := run.Steps[len(run.Steps)-1]
	detached := s.Kind == inventory.StepRun || s.Kind == inventory.StepScript || s.Kind == inventory.StepLocal
	return (detached || s.Kind == inventory.StepReboot) && last.Key == s.Key && last.Outcome == fleet.Open
}

// sameSystem reports whether the machine stays in one system from one step to the other.
func sameSystem(steps []inventory.Step, i, j int) bool {
	return !slices.ContainsFunc(steps[min(i, j):max(i, j)], func(s inventory.Step) bool {
		return s.Kind == inventory.StepNetboot || s.Kind == inventory.StepBoot
	})
}

// passedOver lists the titles of the steps that the run has not finished as they now read, and won't run.
func passedOver(steps, left []inventory.Step, run fleet.Run) []string {
	var titles []string
	for i, done := range finishedSteps(steps, run) {
		if !done && indexOfKey(left, steps[i].Key) < 0 {
			titles = append(titles, strconv.Quote(fleet.Clean(steps[i].Title)))
		}
	}
	return titles
}
