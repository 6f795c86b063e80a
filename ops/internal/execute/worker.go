package execute

import (
	"errors"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// A worker takes one node through its steps.
type worker struct {
	run     *run
	steps   []plan.Step
	record  *nodeRecord
	machine machineState
	result  NodeResult
}

func newWorker(r *run, first plan.Step) *worker {
	name := first.Node
	w := &worker{run: r, result: NodeResult{Name: name}}
	w.record = &nodeRecord{
		current: fleet.Record{Name: name}, commit: r.save,
		inInventory: r.Inventory.Node(name) != nil, unknownMember: first.Binding.Stranger,
	}
	if seen := r.Snapshot.Node(name); seen != nil {
		w.record.current = seen.Record.Clone()
		w.machine.up = seen.Seen.Power == fleet.PowerOn || seen.Seen.SSH.OK
		w.machine.systemRuns = seen.Seen.SSH.OK
	}
	return w
}

func (w *worker) work() {
	// A failed release leaves a row that dies with the process.
	defer func() { _ = w.run.Lease.Release(store.NodeKey(w.result.Name)) }()
	defer w.machine.serial.finish()
	blame := ""
	for i, s := range w.steps {
		if blame == "" {
			blame = w.perform(w.newStep(i))
		}
		o := w.run.outcomes[s.ID]
		o.ok, o.blame = blame == "", blame
		close(o.ended)
	}
}

func (w *worker) finalResult() NodeResult {
	result := w.result
	result.Record, result.Up = w.record.get(), w.machine.up
	result.InWave = w.steps[0].Wave > 0
	result.Updated = slices.ContainsFunc(w.steps, func(s plan.Step) bool { return s.Binding.Doing == fleet.Updating })
	result.Unmanaged = result.Failure != nil && w.record.dropped
	return result
}

func (w *worker) newStep(index int) *step {
	r, planned := w.run, w.steps[index]
	return &step{
		env: r.env, Step: planned, earlier: w.steps[:index], later: w.steps[index+1:],
		node: r.Inventory.Node(planned.Node), seen: r.Snapshot.Node(planned.Node),
		record: w.record, machine: &w.machine, link: linkWatch{link: r.Drivers.Link, halted: r.env.halted},
		emit: r.emit, releaseSlot: func() {},
	}
}

// perform runs one step when its turn has come. Unless it succeeds, it returns the node that is to blame.
func (w *worker) perform(s *step) (blame string) {
	blame = w.awaitOthers(s)
	if blame == "" && len(s.earlier) == 0 {
		blame = w.run.waveStoppedBy(s.Wave)
	}
	if s.halted.Err() != nil {
		return w.interrupt(s)
	}
	if blame != "" {
		w.block(s, blame)
		return blame
	}
	release, err := w.takeSlots(s)
	if err != nil {
		return w.interrupt(s)
	}
	defer release()

	began := time.Now()
	s.event(fleet.Event{Type: fleet.StepStarted, Text: s.Summary})
	if err := w.act(s); err != nil {
		w.machine.serial.stop() // its last screen comes before the outcome
		if s.halted.Err() != nil {
			return w.interrupt(s)
		}
		w.fail(s, err, time.Since(began))
		return s.Node
	}
	w.record.update(func(r *fleet.Record) { noteSuccess(s, r) })
	outcome := "done"
	if s.skipped {
		outcome = "skipped"
	}
	if w.record.save(w.entry(s, outcome, s.Summary)) != nil {
		return w.interrupt(s)
	}
	s.event(fleet.Event{Type: fleet.StepDone, Text: s.Summary, Seconds: time.Since(began).Seconds()})
	return ""
}

// act checks the step's guards, saves its intent, and only then lets it change anything.
func (w *worker) act(s *step) error {
	a, err := newAction(s)
	if err != nil {
		return err
	}
	if err := s.link.retryCheck(s, a.check); err != nil {
		return err
	}
	if err := s.halted.Err(); err != nil {
		return err
	}
	w.result.Started = true
	w.record.update(func(r *fleet.Record) {
		noteIntent(s, r)
		a.intend(r)
	})
	w.record.begun = true
	text := s.Summary
	if reason := s.plan.Request.Reason; reason != "" && s.Binding.Hold != "" {
		text += ": " + reason
	}
	if err := w.record.save(w.entry(s, "started", text)); err != nil {
		return err
	}
	if s.Binding.Ejects {
		media{s}.ejectLeftover(s.halted)
	}
	return s.link.retry(s, a.run)
}

// awaitOthers waits for the steps that this one follows, and returns the node to blame if one that it needs failed.
func (w *worker) awaitOthers(s *step) (blame string) {
	await := func(id string) *outcome {
		o := w.run.outcomes[id]
		select {
		case <-o.ended:
		default:
			s.progress("waiting for " + o.node)
			<-o.ended
		}
		return o
	}
	// Behind comes first, so that a step which is blocked still ends in its order.
	for _, id := range s.Behind {
		if o := await(id); o.ok {
			s.succeededBefore = append(s.succeededBefore, o.node)
		}
	}
	for _, id := range s.After {
		if o := await(id); !o.ok {
			return o.blame
		}
	}
	return ""
}

// takeSlots waits until no step with the same Exclusive key runs, until the boot service can take the step on if
// it boots from the network, and for a place under --parallel.
func (w *worker) takeSlots(s *step) (release func(), err error) {
	releaseExclusive := func() {}
	if s.Exclusive != "" {
		semaphore := w.run.exclusive[s.Exclusive]
		if len(semaphore) > 0 {
			s.progress("waiting its turn: such steps go one at a time")
		}
		if releaseExclusive, err = acquire(s.halted, semaphore); err != nil {
			return nil, err
		}
	}
	started, releaseBoot, err := awaitBootTicket(s, w.run.queuedBoots)
	if err != nil {
		releaseExclusive()
		return nil, err
	}
	defer started()
	if !s.Action.Waits() {
		if s.releaseSlot, err = acquire(s.halted, w.run.slots); err != nil {
			releaseBoot()
			releaseExclusive()
			return nil, err
		}
	}
	return func() {
		s.releaseSlot()
		releaseBoot()
		releaseExclusive()
	}, nil
}

func (w *worker) entry(s *step, outcome, text string) fleet.Entry {
	e := s.stamp
	e.Time, e.Node, e.Action, e.Outcome, e.Text = time.Now(), s.Node, string(s.Action), outcome, s.text.Sanitize(text)
	return e
}

func (w *worker) fail(s *step, err error, took time.Duration) {
	w.run.failures.add(s.Node, s.Binding.Canary)
	problem, summary := *fault.Problem(err, s.text), s.text.Sanitize(s.Summary)
	w.result.Failure = &fleet.Setback{Node: s.Node, Step: summary, Problem: problem}
	w.record.update(func(r *fleet.Record) {
		if !s.Binding.Untracked {
			endWork(s, r)
		}
		if s.Binding.Doing != "" && !errors.Is(err, errUnmanaged) {
			r.Fault = &fleet.Fault{Problem: problem, Step: summary, When: time.Now(), Visible: s.failureVisible}
		}
	})
	_ = w.record.save(w.entry(s, "failed", s.Summary+": "+problem.Reason)) // a failure halts the run
	s.event(fleet.Event{Type: fleet.StepFailed, Text: problem.Reason, Seconds: took.Seconds()})
}

func (w *worker) block(s *step, blame string) {
	reason := "waits for " + blame
	w.result.Blocked = &fleet.Setback{
		Node: s.Node, Step: s.text.Sanitize(s.Summary), Problem: fleet.Problem{Reason: reason},
	}
	if w.result.Started {
		_ = s.save(func(r *fleet.Record) { endWork(s, r) }) // a failure halts the run
	}
	s.event(fleet.Event{Type: fleet.StepBlocked, Text: reason})
}

// interrupt leaves the record as it was last saved, which is what shows the node as interrupted.
func (w *worker) interrupt(s *step) (blame string) {
	w.result.Interrupted = true
	if w.result.Started {
		_ = w.run.save(store.Change{History: []fleet.Entry{w.entry(s, "interrupted", s.Summary)}}) // the store may be why we stop
		s.log(s.Node, "interrupted: "+s.text.Sanitize(s.Summary))
	}
	return s.Node
}
