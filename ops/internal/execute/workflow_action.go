package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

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
	if def.Kind == inventory.StepNetboot && bootsFromMedia(s.node) {
		def.Title = strings.Replace(def.Title, "from the network", "from virtual media", 1) // as the plan has it
	}
	ws := workflowStep{s, def}
	return workflowAction{ws, newKind(ws)}, nil
}

func (a workflowAction) preflight(ctx context.Context) error {
	if _, err := localSecrets(ctx, a.node, a.def.Env); err != nil {
		return err
	}
	if p, ok := a.kind.(preflighter); ok {
		return p.preflight(ctx)
	}
	return nil
}

func (a workflowAction) check(ctx context.Context) error {
	if err := awaitAPIForThen(ctx, a.step); err != nil {
		return err
	}
	return a.kind.check(ctx)
}

func (a workflowAction) intend(r *fleet.Record) {
	pass := a.pass(r)
	if pass.ID == "" || a.Binding.Begins {
		// A bootstrap node is built and torn down in one run, and the node must tell the two apart.
		*pass = fleet.Run{ID: NewID(), Length: len(listOf(a.inv, a.Step)), Name: a.Binding.Task}
		if a.Binding.Configure {
			want := a.files.Configure(a.node)
			pass.Sum, pass.Vars = want.Sum, want.Vars
		}
	}
	if a.Binding.InService {
		noteTakenOut(a.step, r)
	}
	if a.Binding.Task != "" && a.def.Erases() {
		r.Provision, r.Configure = fleet.Run{}, fleet.Run{} // what those steps did goes with the disk
		pass.MayErase = true
	}
	a.openAttempt(r)
}

// openAttempt begins a new attempt, unless one is open. That one keeps its number, by which the node
// knows that it is running or has run.
func (a workflowAction) openAttempt(r *fleet.Record) {
	pass := a.pass(r)
	pass.Pending = a.pendingKeys()
	attempt := fleet.StepRun{
		Key: a.def.Key, Title: a.text.Sanitize(a.def.Title), Attempt: 1, Outcome: fleet.Open, Started: time.Now(),
		Sum: a.Binding.Content,
	}
	if n := len(pass.Steps); n > 0 {
		last := &pass.Steps[n-1]
		if last.Key == a.def.Key && last.Outcome == fleet.Open {
			last.Sum = attempt.Sum
			a.followed = true
			return
		}
		attempt.Attempt = last.Attempt + 1
		if last.Key == a.def.Key && last.Outcome == fleet.Failed {
			attempt.Begun, attempt.Boot = last.Begun, last.Boot
		}
	}
	// The unfinished attempt is replaced, and so is all of an install that starts over.
	replaced := func(s fleet.StepRun) bool { return s.Key == a.def.Key || s.Outcome != fleet.Done }
	if i := slices.IndexFunc(pass.Steps, replaced); i >= 0 {
		pass.Steps = pass.Steps[:i]
	}
	pass.Steps, a.followed = append(pass.Steps, attempt), false
}

// pendingKeys lists the steps of this list that the run has yet to come to, less those of an install, which never move.
func (a workflowAction) pendingKeys() []string {
	fixed := []inventory.StepKind{
		inventory.StepNetboot, inventory.StepWriteImage, inventory.StepWipe, inventory.StepBoot,
	}
	var keys []string
	for _, s := range a.later {
		own, other := a.Binding, s.Binding
		inSameList := other.Teardown == own.Teardown && other.Configure == own.Configure &&
			other.Then == own.Then && other.Task == own.Task
		if other.Kind != "" && inSameList && !slices.Contains(fixed, other.Kind) {
			keys = append(keys, other.Subject)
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
		if err := a.save(a.openAttempt); err != nil {
			return err
		}
	}
}

// attemptOnce records the attempt's outcome. After a dropped connection that isn't known, so the attempt stays open.
func (a workflowAction) attemptOnce(ctx context.Context) error {
	err := a.attemptIfWanted(ctx)
	outcome := fleet.Done
	if err != nil {
		if ctx.Err() != nil || transient(err) {
			return err
		}
		outcome = fleet.Failed
	}
	a.record.update(func(r *fleet.Record) {
		attempt := a.latest(r)
		attempt.Outcome, attempt.Ended, attempt.Skipped = outcome, time.Now(), a.skipped
		if a.Binding.Configure || a.Binding.Task != "" {
			a.pass(r).Ran = a.Binding.Ends && err == nil
		}
	})
	if a.def.MayPass {
		return fault.As(fault.Transient, err)
	}
	return err
}

func (a workflowAction) attemptIfWanted(ctx context.Context) (err error) {
	if a.secrets, err = stepSecrets(ctx, a.step, a.def.Env); err != nil {
		return err
	}
	record := a.record.get()
	attempt := *a.latest(&record)
	// A step that got half-way may have changed the answer, so when is asked only until it has succeeded.
	if a.def.When != "" && !attempt.Begun {
		err := a.timed(ctx, func(ctx context.Context) error { return a.host().Run(ctx, a.command(a.def.When, a.secrets)) })
		if exit, exited := errors.AsType[*ssh.ExitError](err); exited {
			a.skipped = true
			a.event(fleet.Event{Type: fleet.Progress, Text: "skipped, since its when ended with " + exit.Error()})
			return nil
		}
		if err != nil {
			return fmt.Errorf("its when: %w", err)
		}
		if err := a.save(func(r *fleet.Record) { a.latest(r).Begun = true }); err != nil {
			return err
		}
	}
	return a.kind.attempt(ctx, fmt.Sprintf("%s-%d", a.pass(&record).ID, attempt.Attempt))
}
