package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// An operator who has written a secure erase takes a retired node for an erased one. So where the erase is not run,
// the plan says so, and there is a way to run it.

// owesErase reports whether the node's teardown has a secure erase that has not run as it now reads.
func owesErase(np *nodePlan) bool {
	if np.node.Workflow == nil {
		return false
	}
	return slices.ContainsFunc(np.node.Workflow.Teardown, func(s inventory.Step) bool {
		return s.WipeMethod != "" && !slices.ContainsFunc(np.seen.Record.Teardown.Steps, func(ran fleet.StepRun) bool {
			return ran.Key == s.Key && ran.Outcome == fleet.Done
		})
	})
}

// erasesLate reports whether a teardown that names a retired node runs an erase which was written since.
func erasesLate(np *nodePlan) bool {
	return np.b.req.Verb == Teardown && !np.b.req.Bulk() && owesErase(np) && workflowLeftTraces(np)
}

func noteNotErased(np *nodePlan) {
	switch {
	case !owesErase(np) || np.b.req.Verb != Teardown && np.seen.Record.Phase == fleet.PhaseRetired:
	case workflowLeftTraces(np):
		np.note("its disks are NOT securely erased. To do that: rackhand teardown %s", theseNodes)
	default:
		np.note("its disks are NOT erased, since rackhand built nothing on it. To erase them, put those steps in a task, "+
			"and: rackhand run TASK %s", theseNodes)
	}
}

// erasesAsItIs reports whether the pass needs nothing of the node's own system, so that it can take a named node
// that is off, retired or never built.
func erasesAsItIs(np *nodePlan, p *pass) bool {
	return p.task != nil && erases(p.task) && !np.b.req.Bulk() && np.node.BMC != nil &&
		len(p.left) > 0 && !needsOwnSystem(p.all, p.left) && np.seen.Record.Hold(fleet.HoldRescue) == nil
}
