package plan

import (
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// An unclosedPass is one that a node's record shows.
type unclosedPass struct {
	name string
	ran  bool
	// closes is the node plan's own field, which says that its last step closes the pass.
	closes *bool
}

func unclosedPasses(np *nodePlan) (passes []unclosedPass) {
	add := func(name string, last fleet.Run, closes *bool) {
		if last.Unclosed() {
			passes = append(passes, unclosedPass{name, last.Ran, closes})
		}
	}
	record := np.seen.Record
	add("task "+record.Task.Name, record.Task, &np.closesTask)
	add("configure", record.Configure, &np.closesConfigure)
	add("the change of its BIOS settings", record.BIOS, &np.closesBIOS)
	return passes
}

func giveUp(np *nodePlan) {
	for _, p := range unclosedPasses(np) {
		*p.closes = true
		if !p.ran {
			np.note("the rest of %s is given up", p.name)
		}
	}
}

// owesSteps names a pass that stopped half-way and that this plan doesn't finish, or returns "".
func owesSteps(np *nodePlan) string {
	for _, p := range unclosedPasses(np) {
		if !p.ran && !*p.closes {
			return p.name
		}
	}
	return ""
}

// planAwaitGivenUp keeps a node out of service while the step that join gives up is still at work on it.
func planAwaitGivenUp(np *nodePlan) {
	open := cluster.OpenStep(np.seen.Record)
	if open == nil || np.b.req.Verb != Join {
		return
	}
	var steps []inventory.Step
	if task := np.b.inv.Tasks[np.seen.Record.Task.Name]; task != nil {
		steps = task.Steps
	}
	if np.node.Workflow != nil {
		steps = slices.Concat(steps, np.node.Workflow.Configure)
	}
	var bind Binding
	if i := indexOfKey(steps, open.Key); i >= 0 {
		bind.Subject = string(steps[i].Kind)
	}
	np.needSSH()
	np.add(ActAwaitStep, Safe, "wait until its step "+strconv.Quote(open.Title)+" has ended", bind)
}

// staysOut reports whether a pass that stopped half-way keeps the node out of service, and says so.
func staysOut(np *nodePlan) bool {
	owed := owesSteps(np)
	if owed != "" {
		np.note("%s is unfinished, so it is not put back in service. To finish that: rackhand retry %s", owed, theseNodes)
	}
	return owed != ""
}

// heldPassGoal finishes the steps at which a held node stopped, for a retry that names it. The node stays held.
func heldPassGoal(np *nodePlan) goal {
	record, req := np.seen.Record, np.b.req
	if req.Verb != Retry || req.Bulk() {
		return goal{}
	}
	inService := whyNotInService(np, "", true) == ""
	switch task := np.b.inv.Tasks[record.Task.Name]; {
	case task != nil && record.Task.Unclosed() && !record.Task.Ran && (inService || erases(task)):
		return taskGoal(np, task, false)
	case !inService:
		return goal{}
	case record.Configure.Unclosed() && !record.Configure.Ran:
		return passGoal(np, configurePass(np, false))
	}
	if p, _ := withBIOS(np, nil); p != nil {
		return passGoal(np, p)
	}
	return goal{}
}

// erasedByTask reports whether the system that the node was built with is gone.
func erasedByTask(np *nodePlan) bool { return np.seen.Record.Task.MayErase }
