package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/plan"
)

func (w *worker) workflowSteps() []inventory.Step {
	if w.step.Binding.Teardown {
		return w.node.Workflow.Teardown
	}
	return w.node.Workflow.Provision
}

// definition returns the present step as the workflow has it, and the run that it is part of.
func (w *worker) definition() (inventory.Step, *fleet.Run) {
	steps, run := w.workflowSteps(), &w.record.Provision
	if w.step.Binding.Teardown {
		run = &w.record.Teardown
	}
	if run.ID == "" {
		// A bootstrap node is built and torn down in one run, and the node must tell the two apart.
		*run = fleet.Run{ID: NewID(), Length: len(steps)}
	}
	return steps[slices.IndexFunc(steps, func(s inventory.Step) bool { return s.Key == w.step.Binding.Subject })], run
}

// openAttempt begins a new attempt, unless one is open. That one keeps its number, by which the node
// knows that it is running or has run.
func (w *worker) openAttempt() {
	step, run := w.definition()
	run.Pending = w.laterWorkflowSteps()
	attempt := fleet.StepRun{Key: step.Key, Title: w.Observer.Sanitize(step.Title), Attempt: 1, Outcome: fleet.Open, Started: time.Now()}
	if n := len(run.Steps); n > 0 {
		last := run.Steps[n-1]
		if last.Key == step.Key && last.Outcome == fleet.Open {
			return
		}
		attempt.Attempt = last.Attempt + 1
	}
	// The unfinished attempt is replaced, and so is all of a group that starts over.
	if i := slices.IndexFunc(run.Steps, func(s fleet.StepRun) bool { return s.Key == step.Key || s.Outcome != fleet.Done }); i >= 0 {
		run.Steps = run.Steps[:i]
	}
	run.Steps = append(run.Steps, attempt)
}

// laterWorkflowSteps lists the keys of the commands and uploads that this run has yet to come to.
func (w *worker) laterWorkflowSteps() []string {
	var keys []string
	for _, s := range w.steps[slices.IndexFunc(w.steps, func(s plan.Step) bool { return s.ID == w.step.ID })+1:] {
		if (s.Action == plan.ActRun || s.Action == plan.ActUpload) && s.Binding.Teardown == w.step.Binding.Teardown {
			keys = append(keys, s.Binding.Subject)
		}
	}
	return keys
}

func (w *worker) workflowStep(ctx context.Context) error {
	step, run := w.definition()
	if step.Kind != inventory.StepRun {
		ctx = w.halted // we drive these ourselves, and the node's lock may have passed to another
	}
	for retry := 0; ; retry++ {
		attempt := &run.Steps[len(run.Steps)-1]
		err := w.attempt(ctx, step, fmt.Sprintf("%s-%d", run.ID, attempt.Attempt))
		switch {
		case err == nil:
			w.locked(func() { attempt.Outcome, attempt.Ended = fleet.Done, time.Now() })
			return nil
		case ctx.Err() != nil:
			return err
		case fault.KindOf(err) == fault.Transient:
			// The line dropped, so the outcome isn't known and the attempt stays open.
		case step.MayPass:
			err = fault.As(fault.Transient, err)
			fallthrough
		default:
			w.locked(func() { attempt.Outcome, attempt.Ended = fleet.Failed, time.Now() })
		}
		if retry == step.Retries || fault.KindOf(err) == fault.Rejected {
			return fmt.Errorf("%s: %w", step.Title, err)
		}
		w.say(fmt.Sprintf("try %d of %d failed: %v", retry+1, step.Retries+1, err))
		if err := sleep(w.halted, min(time.Second<<min(retry, 5)/2, 10*time.Second)); err != nil {
			return err
		}
		w.openAttempt()
		if err := w.saveRecord(); err != nil {
			return err
		}
	}
}

func (w *worker) attempt(ctx context.Context, step inventory.Step, id string) error {
	switch step.Kind {
	case inventory.StepNetboot:
		return w.netboot(ctx, step)
	case inventory.StepBoot:
		return w.bootFromDisk(ctx)
	}
	return w.within(ctx, cmp.Or(step.Timeout, w.node.Timeouts.Step), func(ctx context.Context) error {
		switch step.Kind {
		case inventory.StepUpload:
			return w.upload(ctx, step.Upload)
		case inventory.StepWriteImage:
			return w.writeImage(ctx, step)
		case inventory.StepWipe:
			return w.wipe(ctx, step)
		}
		return w.host().RunOnce(ctx, id, w.command(step.Run, nil))
	})
}

// within bounds a command. One that overruns is killed, which needs a person like any other failure.
// The deadline alone proves nothing: rackhand may have been suspended, or the network silent, while the
// command ended in time.
func (w *worker) within(ctx context.Context, timeout time.Duration, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := do(bounded)
	if err == nil || ctx.Err() != nil || bounded.Err() == nil {
		return err
	}
	_, exited := errors.AsType[*ssh.ExitError](err)
	if exited || errors.Is(err, ssh.ErrNoStatus) {
		return err
	}
	mark, down := w.Drivers.Link.Await(ctx, 0)
	if down != nil || !w.Drivers.Link.Held(ctx, mark) {
		return errCutOff // it was not stopped, and may well have ended in time
	}
	if errors.Is(err, ssh.ErrMayRunOn) {
		return fmt.Errorf("no outcome after %s: %w", timeout, err)
	}
	return fmt.Errorf("timed out after %s, and was stopped", timeout)
}

func (w *worker) command(script string, extra map[string]string) ssh.Command {
	env := w.node.Env()
	for name, value := range extra {
		env[name] = value
	}
	return ssh.Command{Script: script, Env: env, Output: func(line string, _ bool) { w.event(fleet.Output, line, 0) }}
}

func (w *worker) upload(ctx context.Context, u *inventory.Upload) error {
	r, err := u.Open(w.node)
	if err != nil {
		return err
	}
	defer r.Close()
	return w.host().Upload(ctx, u.To, u.Mode, r)
}
