package plan

import (
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// stepsLeft is what remains of a run. The steps from netboot up to boot start over as a group once
// the in-memory system that they ran in is gone.
func stepsLeft(np *nodePlan, all []inventory.Step, run fleet.Run) []inventory.Step {
	left := remaining(all, run)
	sameSystem := np.seen.Seen.InInstaller && np.seen.Record.Hold(fleet.HoldRescue) == nil
	if len(left) > 0 && !sameSystem && left[0].Kind != inventory.StepBoot {
		if start := netbootIndex(all, left[0].Key); start >= 0 {
			left = all[start:]
		}
	}
	if titles := passedOver(all, left, run); len(titles) > 0 {
		np.note("added or edited in the part of the workflow that has finished, and so not run: %s",
			strings.Join(titles, ", "))
	}
	return left
}

// netbootIndex is the index of the netboot step whose system the step of that key follows, or -1.
func netbootIndex(steps []inventory.Step, key string) int {
	start := -1
	for i, s := range steps {
		switch {
		case s.Kind == inventory.StepNetboot:
			start = i
		case s.Kind == inventory.StepBoot && s.Key != key:
			start = -1
		}
		if s.Key == key {
			break
		}
	}
	return start
}

// needsOwnSystem reports whether the steps begin on the system that is on the node's disk.
func needsOwnSystem(all, left []inventory.Step) bool {
	return len(left) > 0 && left[0].Kind != inventory.StepBoot && netbootIndex(all, left[0].Key) < 0
}

// A workflowPlan plans one of a workflow's lists of steps.
type workflowPlan struct {
	*nodePlan
	all []inventory.Step
	// teardown, configure, then and task say which list that is. With none of them, it is provision.
	teardown, configure, then bool
	task                      string
	// begins says that this is a new pass through configure or the task, and inService that the node is built.
	begins, inService bool
	// mayErase says that the operator is asked to confirm the loss of what the disk holds.
	mayErase bool
}

// planWorkflow adds the steps that are left of the list. Each kind's own function sets its risk and its summary.
func planWorkflow(w *workflowPlan, left []inventory.Step) {
	for i, def := range left {
		action, known := actionsByKind[def.Kind]
		if !known {
			w.b.fail("the planner doesn't know steps of the kind %q", def.Kind)
			return
		}
		if why := w.seen.Seen.Unusable[def.Key]; why != "" {
			w.refuse("%s", why)
		}
		netboot := netbootIndex(w.all, def.Key)
		s := Step{Risk: Safe, Summary: fleet.Clean(def.Title), Binding: Binding{
			Kind: def.Kind, Subject: def.Key, Teardown: w.teardown, Configure: w.configure, Then: w.then, Task: w.task,
			Begins: w.begins && i == 0, Ends: i == len(left)-1, InService: w.inService, Content: w.seen.Seen.Sums[def.Key],
			InMemory: netboot >= 0 && w.all[netboot].Profile.Answer == "",
		}}
		actionRules[action].plan(w, def, &s)
		if def.When != "" {
			s.Summary += " (has a condition)"
		}
		if w.teardown {
			s.Risk = Destructive
		} else if w.inService {
			s.Risk, s.Binding.Clusters = atLeast(s.Risk, Disruptive), w.disturbs
		}
		added := w.add(action, s.Risk, s.Summary, s.Binding)
		if w.inService {
			w.markOut(added)
		}
		if def.Kind == inventory.StepReboot && w.inService {
			w.loggedIn = added
		}
		for _, source := range def.Env.Nodes() {
			w.secretUses = append(w.secretUses, secretUse{added, source})
		}
		w.systemReplaced = w.systemReplaced || netboot >= 0
		endsTeardown := w.teardown && i == len(left)-1
		if def.Kind == inventory.StepBoot && !endsTeardown {
			w.loggedIn = w.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
		}
	}
}

// planCommand is for a step that runs in whichever system is up, and needs nothing else.
func planCommand(*workflowPlan, inventory.Step, *Step) {}

// planRebootStep is safe only on a system that this plan has installed, or powered on.
func planRebootStep(w *workflowPlan, _ inventory.Step, s *Step) {
	if !w.systemReplaced && len(w.find(ActPowerOn)) == 0 {
		s.Risk = Disruptive
	}
}
