package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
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
	if s.Binding.Teardown {
		return &r.Teardown
	}
	return &r.Provision
}

func workflowList(s *step) []inventory.Step {
	if s.Binding.Teardown {
		return s.node.Workflow.Teardown
	}
	return s.node.Workflow.Provision
}

func indexInWorkflow(s *step) int {
	return slices.IndexFunc(workflowList(s), func(def inventory.Step) bool { return def.Key == s.Binding.Subject })
}

func definitionOf(s *step) inventory.Step { return workflowList(s)[indexInWorkflow(s)] }

// A workflowAction runs a workflow's step of any kind.
type workflowAction struct {
	workflowStep
	kind stepKind
}

func newWorkflowAction(s *step, def inventory.Step) (action, error) {
	newKind := stepKinds[def.Kind]
	if newKind == nil {
		return nil, fmt.Errorf("this rackhand can't carry out steps of the kind %q", def.Kind)
	}
	ws := workflowStep{s, def}
	return workflowAction{ws, newKind(ws)}, nil
}

func (a workflowAction) preflight(ctx context.Context) error {
	if p, ok := a.kind.(preflighter); ok {
		return p.preflight(ctx)
	}
	return nil
}

func (a workflowAction) check(ctx context.Context) error { return a.kind.check(ctx) }

// intend begins a new attempt, unless one is open. That one keeps its number, by which the node
// knows that it is running or has run.
func (a workflowAction) intend(r *fleet.Record) {
	pass := a.pass(r)
	if pass.ID == "" {
		// A bootstrap node is built and torn down in one run, and the node must tell the two apart.
		*pass = fleet.Run{ID: NewID(), Length: len(workflowList(a.step))}
	}
	pass.Pending = a.pendingKeys()
	attempt := fleet.StepRun{
		Key: a.def.Key, Title: a.text.Sanitize(a.def.Title), Attempt: 1, Outcome: fleet.Open, Started: time.Now(),
	}
	if n := len(pass.Steps); n > 0 {
		last := pass.Steps[n-1]
		if last.Key == a.def.Key && last.Outcome == fleet.Open {
			return
		}
		attempt.Attempt = last.Attempt + 1
	}
	// The unfinished attempt is replaced, and so is all of an install that starts over.
	replaced := func(s fleet.StepRun) bool { return s.Key == a.def.Key || s.Outcome != fleet.Done }
	if i := slices.IndexFunc(pass.Steps, replaced); i >= 0 {
		pass.Steps = pass.Steps[:i]
	}
	pass.Steps = append(pass.Steps, attempt)
}

// pendingKeys lists the steps of this list that the run has yet to come to, less those of an install, which never move.
func (a workflowAction) pendingKeys() []string {
	fixed := []inventory.StepKind{
		inventory.StepNetboot, inventory.StepWriteImage, inventory.StepWipe, inventory.StepBoot,
	}
	var keys []string
	for _, s := range a.later {
		inSameList := s.Binding.Kind != "" && s.Binding.Teardown == a.Binding.Teardown
		if inSameList && !slices.Contains(fixed, s.Binding.Kind) {
			keys = append(keys, s.Binding.Subject)
		}
	}
	return keys
}

func (a workflowAction) run(ctx context.Context) error {
	for retry := 0; ; retry++ {
		err := a.attemptOnce(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if retry == a.def.Retries || fault.KindOf(err) == fault.Rejected {
			return fmt.Errorf("%s: %w", a.def.Title, err)
		}
		a.progress(fmt.Sprintf("try %d of %d failed: %v", retry+1, a.def.Retries+1, err))
		if err := sleep(ctx, min(time.Second<<min(retry, 5)/2, 10*time.Second)); err != nil {
			return err
		}
		if err := a.save(a.intend); err != nil {
			return err
		}
	}
}

// attemptOnce records the attempt's outcome. After a dropped connection that isn't known, so the attempt stays open.
func (a workflowAction) attemptOnce(ctx context.Context) error {
	record := a.record.get()
	pass := a.pass(&record)
	last := len(pass.Steps) - 1
	err := a.kind.attempt(ctx, fmt.Sprintf("%s-%d", pass.ID, pass.Steps[last].Attempt))
	outcome := fleet.Done
	if err != nil {
		if ctx.Err() != nil || transient(err) {
			return err
		}
		outcome = fleet.Failed
	}
	a.record.update(func(r *fleet.Record) {
		attempt := &a.pass(r).Steps[last]
		attempt.Outcome, attempt.Ended = outcome, time.Now()
	})
	if a.def.MayPass {
		return fault.As(fault.Transient, err)
	}
	return err
}
