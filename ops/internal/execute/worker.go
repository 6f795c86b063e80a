package execute

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// A worker takes one node through its steps. It alone changes the node's record.
type worker struct {
	*run
	name  string
	node  *inventory.Node // nil for a stranger or an old record
	steps []plan.Step

	record fleet.Record
	// forgotten makes the next save drop the record.
	forgotten bool
	// formerName is the one from which the record has just moved. The next save drops it there.
	formerName string
	// sayMu is for drivers that report progress from goroutines of their own.
	sayMu sync.Mutex

	step plan.Step // the present one
	// freeSlot gives up the step's place under --parallel, once all that it has left to do is wait.
	freeSlot func()
	// visible says that observing the node shows whether the step's failure has passed.
	visible bool
	// cycled says that the step has sent its power cycle or reboot, which an outage must not repeat.
	cycled bool
	// started says that the step found the machine off, so that switching it on is all of its cycle.
	started    bool
	restarting restart
	linkMark   jump.Mark
	recorder   recorder

	up          bool // as far as is known, the machine is on
	systemRuns  bool // and runs its own system, which must be shut down cleanly
	touched     bool // a step was begun
	failure     *fleet.Setback
	blocked     *fleet.Setback
	interrupted bool
}

func (w *worker) work(ctx context.Context) {
	// A failed release leaves a row that dies with the process.
	defer func() { _ = w.Lease.Release(store.NodeKey(w.name)) }()
	defer w.recorder.finish()
	culprit := ""
	for i, s := range w.steps {
		w.step = s
		res := w.results[s.ID]
		if culprit == "" {
			culprit = w.perform(ctx, i)
		}
		res.ok, res.culprit = culprit == "", culprit
		close(res.ended)
	}
}

// perform runs the present step. Unless it succeeds, it returns the node that is to blame.
func (w *worker) perform(ctx context.Context, index int) (culprit string) {
	if culprit = w.awaitOthers(); culprit == "" && index == 0 {
		culprit = w.wavesStoppedBy()
	}
	if w.halted.Err() != nil {
		return w.interrupt()
	} else if culprit != "" {
		w.block(culprit)
		return culprit
	}
	release, err := w.takeTurn()
	if err != nil {
		return w.interrupt()
	}
	defer release()

	act := actions[w.step.Action]
	began := time.Now()
	w.visible, w.cycled, w.started = false, false, false
	w.event(fleet.StepStarted, w.step.Summary, 0)
	if act.check != nil {
		err = w.guard(act.check)
	}
	if err == nil && w.halted.Err() == nil {
		if err = w.saveIntent(index, act); err == nil && act.do != nil {
			// A workflow's command keeps its outcome on the node, so a failing store need not kill it.
			if !act.outlastsHalt {
				ctx = w.halted
			}
			err = w.overLink(ctx, act.do)
		}
	} else if err == nil {
		err = w.halted.Err()
	}
	if err != nil || w.step.Action == plan.ActConnect {
		w.recorder.stop() // the install is over, and its last screen comes before its outcome
	}
	if err != nil && w.halted.Err() != nil {
		return w.interrupt()
	}
	if err != nil {
		w.fail(err, time.Since(began))
		return w.name
	}
	if w.saveSuccess(index) != nil {
		return w.interrupt()
	}
	w.event(fleet.StepDone, w.step.Summary, time.Since(began))
	return ""
}

func (w *worker) awaitOthers() (culprit string) {
	// Behind comes first, so that a step which is blocked still ends in its order.
	for i, id := range slices.Concat(w.step.Behind, w.step.After) {
		res := w.results[id]
		select {
		case <-res.ended:
		default:
			w.say("waiting for " + res.node)
			<-res.ended
		}
		if !res.ok && i >= len(w.step.Behind) {
			return res.culprit
		}
	}
	return ""
}

func (w *worker) takeTurn() (release func(), err error) {
	leave := func() {}
	if key := w.step.Exclusive; key != "" {
		if leave, err = w.queue(w.exclusive[key], "waiting its turn: such steps go one at a time"); err != nil {
			return nil, err
		}
	}
	w.freeSlot = func() {}
	if !w.step.Action.Waits() {
		if w.freeSlot, err = w.queue(w.slots, ""); err != nil {
			leave()
			return nil, err
		}
	}
	return func() { w.freeSlot(); leave() }, nil
}

// queue takes a place in a semaphore, and says why if it has to wait.
func (w *worker) queue(semaphore chan struct{}, why string) (release func(), err error) {
	select {
	case semaphore <- struct{}{}:
		return sync.OnceFunc(func() { <-semaphore }), nil
	default:
	}
	if why != "" {
		w.say(why)
	}
	return take(w.halted, semaphore)
}

func (w *worker) event(kind fleet.EventType, text string, took time.Duration) {
	w.emit(fleet.Event{Type: kind, Node: w.name, Step: w.step.ID, Action: string(w.step.Action), Text: text, Seconds: took.Seconds()})
}

// say reports what the step is waiting for, here and to other processes.
func (w *worker) say(text string) {
	w.sayMu.Lock()
	defer w.sayMu.Unlock()
	text = w.Observer.Sanitize(text)
	work := w.record.Work
	if !w.touched || work == nil || work.Detail == text {
		return
	}
	work.Detail = text
	w.event(fleet.Progress, text, 0)
	_ = w.saveRecord() // a failure halts the run
}

// locked changes the record while a driver may be reporting progress, which saves it.
func (w *worker) locked(change func()) {
	w.sayMu.Lock()
	defer w.sayMu.Unlock()
	change()
}

func (w *worker) entry(outcome, text string) fleet.Entry {
	e := w.Stamp
	e.Time, e.Node, e.Action, e.Outcome, e.Text = time.Now(), w.name, string(w.step.Action), outcome, w.Observer.Sanitize(text)
	return e
}

func (w *worker) change(history ...fleet.Entry) store.Change {
	change := store.Change{History: history}
	switch {
	case w.step.Binding.Stranger:
	case w.forgotten || !w.record.Exists():
		change.DropNodes = []string{w.name}
	case w.node != nil:
		change.Nodes = []fleet.Record{w.record.Clone()}
		if w.formerName != "" {
			change.DropNodes = []string{w.formerName}
		}
	}
	return change
}

func (w *worker) saveRecord(history ...fleet.Entry) error { return w.save(w.change(history...)) }

func (w *worker) saveIntent(index int, act action) error {
	bind, r := w.step.Binding, &w.record
	w.touched = true
	if !act.traceless {
		r.Work = &fleet.Work{
			Doing: bind.Doing, Step: w.Observer.Sanitize(w.step.Summary), Index: index + 1, Total: len(w.steps), Since: time.Now(), Down: act.down,
		}
	}
	if bind.Doing != "" || w.step.Action == plan.ActSettle {
		r.Fault = nil
	}
	text := w.step.Summary
	if bind.Hold != "" {
		w.hold(bind.Hold)
		if why := w.Plan.Request.Reason; why != "" {
			text += ": " + why
		}
	}
	if act.intend != nil {
		act.intend(w)
	}
	return w.saveRecord(w.entry("started", text))
}

// hold records who takes the node out, when and why (R9). Going on with a hold keeps the first of those.
func (w *worker) hold(kind fleet.HoldKind) {
	req := w.Plan.Request
	if w.record.Phase == fleet.PhaseNew {
		// The hold must follow a machine that is renamed before it is ever built.
		w.record.Address, w.record.BMC = w.seen().Want.Address, w.seen().Want.BMC
	}
	if h := w.record.Hold(kind); h != nil && req.Reason == "" {
		h.Pending, h.ShutDown = true, false
		return
	}
	why := w.Observer.Sanitize(req.Reason)
	switch {
	case req.Verb != plan.Teardown && kind == fleet.HoldTeardown && w.node.Absent:
		why = "absent in the inventory"
	case req.Verb != plan.Teardown && kind == fleet.HoldTeardown:
		why = "its work as a bootstrap node is done"
	}
	w.lift(kind)
	w.record.Turn = nil
	w.record.Holds = append(w.record.Holds, fleet.Hold{Kind: kind, Who: w.Stamp.Who, When: time.Now(), Why: why, Bulk: req.Bulk(), Pending: true})
}

func (w *worker) lift(kind fleet.HoldKind) {
	w.record.Holds = slices.DeleteFunc(w.record.Holds, func(h fleet.Hold) bool { return h.Kind == kind })
}

func (w *worker) saveSuccess(index int) error {
	bind, r := w.step.Binding, &w.record
	if bind.Completes {
		r.Phase = fleet.PhaseProvisioned
	}
	if bind.Settles != "" {
		w.settle(bind.Settles)
	}
	if index == len(w.steps)-1 && bind.Doing != "" && r.Turn != nil && r.Turn.Had {
		r.Turn = nil
	}
	if r.Work != nil && w.touchedWork() {
		r.Work.Detail, r.Work.Down = "", false
		if index == len(w.steps)-1 {
			w.endWork()
		} else if next := w.steps[index+1]; !actions[next.Action].traceless {
			// It may wait long for its turn, and must not show a finished step meanwhile.
			r.Work.Step, r.Work.Index, r.Work.Since = w.Observer.Sanitize(next.Summary), index+2, time.Now()
		}
	}
	return w.saveRecord(w.entry("done", w.step.Summary))
}

func (w *worker) touchedWork() bool { return !actions[w.step.Action].traceless }

// endWork closes the node's part in the run. A direct BMC command leaves an earlier interruption on show.
func (w *worker) endWork() {
	w.record.Work = nil
	if seen := w.Snapshot.Node(w.name); seen != nil && w.step.Binding.Doing == "" && len(w.record.Holds) == 0 {
		if earlier := seen.Record.Work; earlier != nil && earlier.Doing != "" {
			w.record.Work = new(*earlier)
		}
	}
}

func (w *worker) settle(kind fleet.HoldKind) {
	r := &w.record
	if kind == fleet.HoldLeave || kind == fleet.HoldTeardown {
		w.lift(fleet.HoldDrain)
		if r.Seat != nil {
			r.Seat.Left = true
		}
	}
	if kind == fleet.HoldTeardown {
		w.lift(fleet.HoldLeave)
		w.lift(fleet.HoldOff)
		r.Phase = fleet.PhaseRetired
	}
	if h := r.Hold(kind); h != nil {
		h.Pending = false
	}
}

// errUnmanaged ends work on a node that turned out to be another store's. It leaves no record (R10).
var errUnmanaged = errors.New("unmanaged")

func (w *worker) fail(err error, took time.Duration) {
	w.countFailure()
	problem := *w.Observer.Problem(err)
	w.failure = &fleet.Setback{Node: w.name, Step: w.Observer.Sanitize(w.step.Summary), Problem: problem}
	if w.touchedWork() {
		w.endWork()
	}
	if w.step.Binding.Doing != "" && !errors.Is(err, errUnmanaged) {
		w.record.Fault = &fleet.Fault{Problem: problem, Step: w.failure.Step, When: time.Now(), Visible: w.visible}
	}
	_ = w.saveRecord(w.entry("failed", w.step.Summary+": "+problem.Reason)) // a failure halts the run
	w.event(fleet.StepFailed, problem.Reason, took)
}

func (w *worker) block(culprit string) {
	reason := "waits for " + culprit
	w.blocked = &fleet.Setback{Node: w.name, Step: w.Observer.Sanitize(w.step.Summary), Problem: fleet.Problem{Reason: reason}}
	if w.touched {
		w.endWork()
		_ = w.saveRecord() // a failure halts the run
	}
	w.event(fleet.StepBlocked, reason, 0)
}

// interrupt leaves the record as it was last saved, which is what shows the node as interrupted.
func (w *worker) interrupt() (culprit string) {
	w.interrupted = true
	if w.touched {
		_ = w.save(store.Change{History: []fleet.Entry{w.entry("interrupted", w.step.Summary)}}) // it may be why we stop
		w.Store.Log(w.name, "interrupted: "+w.Observer.Sanitize(w.step.Summary))
	}
	return w.name
}
