package execute

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// A workflowStep is a step together with its entry in the workflow.
type workflowStep struct {
	*step
	def inventory.Step
}

// A stepKind does the work of one kind of workflow step. It may also be a preflighter.
// Recording attempts and retrying are left to workflowAction.
type stepKind interface {
	// check may refuse the step, before anything is recorded.
	check(ctx context.Context) error
	// attempt tries once. Its id is the same as before if the last attempt's outcome isn't known.
	attempt(ctx context.Context, id string) error
}

// timed bounds an attempt by the step's time-out.
func (s workflowStep) timed(ctx context.Context, do func(context.Context) error) error {
	if s.def.Timeout > 0 {
		return s.within(ctx, s.def.Timeout, "the step's timeout", do)
	}
	return s.within(ctx, s.node.Timeouts.Step, "timeouts.step", do)
}

// pass is the record of this pass through the step's list.
func (s workflowStep) pass(r *fleet.Record) *fleet.Run {
	switch {
	case s.Binding.Teardown:
		return &r.Teardown
	case s.Binding.Configure:
		return &r.Configure
	case s.Binding.Then:
		return &r.Then
	case s.Binding.Task != "":
		return &r.Task
	}
	return &r.Provision
}

// latest is the record of the step's present attempt.
func (s workflowStep) latest(r *fleet.Record) *fleet.StepRun {
	steps := s.pass(r).Steps
	return &steps[len(steps)-1]
}

func listOf(inv *inventory.Inventory, s plan.Step) []inventory.Step {
	if s.Binding.Task != "" {
		return inv.Tasks[s.Binding.Task].Steps
	}
	switch w := inv.Node(s.Node).Workflow; {
	case s.Binding.Then:
		return inv.Node(s.Node).Cluster.Create.Then
	case s.Binding.Teardown:
		return w.Teardown
	case s.Binding.Configure:
		return w.Configure
	default:
		return w.Provision
	}
}

func indexIn(list []inventory.Step, s plan.Step) int {
	return slices.IndexFunc(list, func(def inventory.Step) bool { return def.Key == s.Binding.Subject })
}

// Definition is the inventory's entry for a step of a workflow or a task.
func Definition(inv *inventory.Inventory, s plan.Step) inventory.Step {
	list := listOf(inv, s)
	return list[indexIn(list, s)]
}
