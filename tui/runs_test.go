package tui

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

// starts runs a safe action on the cursor's node.
func (o *operator) starts(f *fakeEngine, verb string) *fakeRun {
	o.t.Helper()
	o.types(":" + verb + enter)
	run := f.nextRun(o.t)
	o.sees("◐ " + verb + " " + run.plan.Nodes()[0])
	return run
}

func failure(node string) fleet.Summary {
	return fleet.Summary{
		Failed: []fleet.Setback{{Node: node, Problem: fleet.Problem{Reason: "install exited 100"}}},
		Next:   []fleet.Advice{{To: "go on", Command: "rackhand retry " + node}},
		Left:   fleet.Unfinished{Stopped: []string{node}},
	}
}

func TestARunShowsItsProgressAndItsSummary(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	run := o.starts(f, "join")
	o.sees("0/1 steps")
	run.emit(fleet.Event{Type: fleet.StepFailed, Node: "cp1", Text: "install exited 100"})
	o.sees("1/1 steps ✗ 1 failed")
	run.end <- failure("cp1")
	o.sees("✗ join cp1: 1 failed")
	o.types("r")
	o.sees("✗ failed cp1: install exited 100", "To go on: rackhand retry cp1")
	o.types("R")
	req := f.nextRun(t).plan.Request
	assert.Equal(t, "retry cp1", string(req.Verb)+" "+fleet.Fold(req.Select.Names))
}

func TestARunThatTheEngineRefusesSaysWhy(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.starts(f, "join").refuse <- &ops.RefusedError{Reason: "refused: the plan is stale"}
	o.sees("✗ join cp1: refused: the plan is stale")
	o.types("r")
	o.sees("nothing was changed")
}

func TestCancellingOneOfTwoRuns(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.starts(f, "join")
	o.types("j")
	second := o.starts(f, "join")
	o.sees("2 runs")
	o.types("c")
	o.sees("Cancel join cp2? [y/N]")
	o.types("j")
	o.sees("Cancel join cp1? [y/N]")
	o.types("y")
	o.sees("› cp2")
	o.types("r")
	o.sees("◐ join cp2", "▲ join cp1: 1 interrupted")
	second.succeed()
	o.sees("✓ join cp2: 1 done")
}

func TestWorkThatTheWatchResumesIsARunLikeAnyOther(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.sees("› cp1")
	f.mu.Lock()
	emit, ctx := f.watch.Event, f.watching
	f.mu.Unlock()
	emit(fleet.Event{Type: fleet.Notice, Text: "paused: the inventory has changed"})
	o.sees("paused: the inventory has changed")
	emit(fleet.Event{Type: fleet.RunStarted})
	o.sees("c cancel")
	o.types("c")
	o.sees("Cancel resumed work? [y/N]")
	o.types("y")
	o.waits("the run to be cancelled", func() bool { return ctx.Err() != nil })
	emit(fleet.Event{Type: fleet.RunEnded, Summary: &fleet.Summary{Interrupted: []string{"w01"}}})
	o.sees("▲ resumed work: 1 interrupted")
	o.waits("the watch to go on", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.watching.Err() == nil
	})
}

func TestQuittingCanWaitForWork(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	run := o.starts(f, "join")
	o.types("qqq" + enter)
	o.sees("Wait for it (w), or cancel it (c)?")
	o.types("w")
	o.sees("Waiting for the work")
	run.succeed()
	require.NoError(t, o.leaves())
	o.sees("✓ join cp1: 1 done")
}

func TestQuittingCanCancelWork(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.starts(f, "join")
	o.types("q")
	o.sees("cancel it (c)?")
	o.types("c")
	require.NoError(t, o.leaves())
	o.sees("▲ interrupted cp1", "To finish the job: rackhand apply")
}

func TestAnInterruptionStopsWorkAndSaysWhatIsLeft(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.starts(f, "join")
	o.interrupt()
	require.ErrorIs(t, o.leaves(), context.Canceled)
	o.sees("▲ interrupted cp1")
}

func TestAHangUpLetsWorkFinishAndStartsNoMore(t *testing.T) {
	f := newFake(t, smallRack)
	f.resumed.Add(1)
	endResumed := sync.OnceFunc(f.resumed.Done)
	defer endResumed()
	o := sitDown(t, f)
	run := o.starts(f, "join")
	o.types("j:drain" + enter)
	o.sees("[y/N]")
	o.hangUp()
	o.sees("Finishing 1 run")
	f.mu.Lock()
	assert.Error(t, f.watching.Err(), "the watch resumes nothing more")
	assert.NoError(t, f.watch.Work.Err(), "what it has resumed goes on")
	f.mu.Unlock()
	endResumed()
	o.types("y")
	run.succeed()
	require.ErrorIs(t, o.leaves(), context.Canceled)
	o.sees("✓ join cp1: 1 done")
	_, runs, _ := f.calls()
	assert.Equal(t, 1, runs)
}

func TestOnlyWhatIsStillUndoneIsLeftOnTheScreen(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.starts(f, "join").end <- failure("cp1")
	o.sees("✗ join cp1")
	o.starts(f, "retry").succeed()
	o.sees("✓ retry cp1")
	o.types("j")
	o.starts(f, "join").end <- failure("cp2")
	o.sees("✗ join cp2")
	o.types("q")
	require.NoError(t, o.leaves())
	assert.Contains(t, o.reading(), "rackhand retry cp2")
	assert.NotContains(t, o.reading(), "cp1")
}

func (f *fakeEngine) claim(run, who string, names ...string) {
	for _, name := range names {
		f.set(name, func(n *fleet.Node) { n.Holder = &fleet.Holder{Who: who, Command: "apply", Run: run, Since: time.Now()} })
	}
}

func TestAnotherProcessesRunIsShownAndCancelledOnlyAfterAsking(t *testing.T) {
	f := newFake(t, smallRack)
	f.claim("1", "ops@jump", "cp1")
	f.claim("2", "deploy@jump", "w01", "w02")
	o := sitDown(t, f)
	o.sees("◐ apply, by deploy@jump 2 nodes left", "r 2 runs")
	o.types("c")
	o.sees("It stops on w[01-02]", "Cancel deploy@jump's apply? [y/N]")
	o.types("n")
	o.sees("› cp1", "2 nodes left")
	o.types("c")
	o.sees("[y/N]")
	o.types("j")
	o.sees("Cancel ops@jump's apply? [y/N]")
	o.types("y")
	o.sees("› cp1")
	o.types("r")
	o.sees("holds cp1 cancelled by me@here", "by deploy@jump 2 nodes left")
	o.types("q")
	require.NoError(t, o.leaves(), "the work of others doesn't keep a console open")
}

func TestAReadOnlyConsoleCancelsNothing(t *testing.T) {
	f := newFake(t, smallRack)
	f.readOnly = true
	f.claim("1", "ops@jump", "cp1")
	o := sitDown(t, f)
	o.sees("by ops@jump")
	o.types("c")
	o.sees("cancel: rackhand is read-only")
}

func TestGoingOnWithARunTakesItsNodesWhateverIsMarked(t *testing.T) {
	for command, targets := range map[string]string{
		":apply w01": "Targets w01 (1 node)", ":apply": "Targets the whole inventory",
	} {
		t.Run(command, func(t *testing.T) {
			f := newFake(t, smallRack)
			o := sitDown(t, f)
			o.types(command + enter)
			o.sees("[y/N]")
			o.types("y")
			f.nextRun(t).end <- fleet.Summary{Interrupted: []string{"w01"}, Left: fleet.Unfinished{Interrupted: []string{"w01"}}}
			o.sees("1 interrupted")
			o.types(" rR")
			o.sees(targets)
		})
	}
}

func TestWhoeverCancelledARunCannotWriteToTheTerminal(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.starts(f, "join").end <- fleet.Summary{CancelledBy: "eve\x1b]0;title\a\x1b[2J@jump"}
	o.sees("cancelled by eve@jump")
	assert.NotContains(t, o.output(), "title")
}

func TestWhyALineFailedCannotWriteToTheTerminal(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types("s")
	o.sees("the server said: go away")
	assert.NotContains(t, o.output(), "title")
}
