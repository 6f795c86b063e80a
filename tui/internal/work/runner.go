// Package work makes the console's calls to the engine, in the background. The console reads what
// they have found as a value, so neither side ever waits for the other.
package work

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/overview"
)

// State is what the runner knows at one moment.
type State struct {
	// Inventory is the one that Snapshot is of.
	Inventory *inventory.Inventory
	Snapshot  *fleet.Snapshot    // nil until the store has been read
	Overview  *overview.Overview // of Snapshot
	Listing   Listing            // of Snapshot
	// BadEdit is why the inventory's file, as it is now, can't be used.
	BadEdit error

	Runs   []Run         // oldest first
	Others []fleet.Claim // the runs of other processes, oldest first
	Notice fleet.Event   // the latest
	Log    Log
}

// Active lists the runs that have not ended.
func (s State) Active() []Run {
	return slices.DeleteFunc(slices.Clone(s.Runs), func(r Run) bool { return !r.Active() })
}

// Runner owns every goroutine that calls the engine. One goroutine at a time may call its methods.
type Runner struct {
	// work is for runs. ctx is for all that serves only the screen or may start a run, and ends no later.
	work, ctx   context.Context
	stop, leave context.CancelFunc

	unfollow context.CancelFunc
	wg       sync.WaitGroup
	changes  chan struct{}
	first    Engine
	lister   atomic.Pointer[Lister]

	mu     sync.Mutex
	engine *engineRef
	state  State
}

// Start begins to watch the fleet, and its inventory.
func Start(ctx context.Context, engine Engine, open Opener) *Runner {
	runner := &Runner{
		first: engine, changes: make(chan struct{}, 1), unfollow: func() {},
		state: State{Inventory: engine.Inventory()},
	}
	runner.work, runner.stop = context.WithCancel(ctx)
	runner.ctx, runner.leave = context.WithCancel(runner.work)
	runner.begin(engine)
	runner.wg.Go(func() { runner.followEdits(engine.Inventory(), open) })
	return runner
}

// Leave ends all but the runs under way, and starts nothing more. Any goroutine may call it.
func (runner *Runner) Leave() { runner.leave() }

// Finish leaves, waits until the runs have ended, closes the engines that it opened, and returns how things were left.
func (runner *Runner) Finish() State {
	defer runner.stop()
	runner.leave()
	runner.wg.Wait()
	if runner.engine.Engine != runner.first {
		_ = runner.engine.Close()
	}
	return runner.State()
}

// Changes receives when State has changed. Changes that come in a burst count as one.
func (runner *Runner) Changes() <-chan struct{} { return runner.changes }

// State returns a copy that nothing changes.
func (runner *Runner) State() State {
	runner.mu.Lock()
	defer runner.mu.Unlock()
	state := runner.state
	state.Runs = slices.Clone(state.Runs)
	return state
}

func (runner *Runner) change(edit func(*State)) {
	runner.mu.Lock()
	edit(&runner.state)
	runner.mu.Unlock()
	runner.notifyChange()
}

func (runner *Runner) notifyChange() {
	select {
	case runner.changes <- struct{}{}:
	default:
	}
}

func (runner *Runner) notice(text string) {
	runner.change(func(s *State) { s.Notice = fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: text} })
}

// watch reports whether it was cancelled, which is the only way to stop a run that it resumed.
func (runner *Runner) watch(ctx context.Context, ref *engineRef) (cancelled bool) {
	ctx, endWatch := context.WithCancel(ctx)
	work, endWork := context.WithCancel(runner.work)
	cancel := func() { endWatch(); endWork() }
	defer cancel()
	resumed := -1 // a watch has one run at a time
	ref.Watch(ctx, ops.WatchOptions{
		Work: work,
		Snapshot: func(snap *fleet.Snapshot) {
			claims, summed := others(snap), runner.State().Overview.Next(snap, time.Now())
			listing := runner.list(State{Inventory: ref.Inventory(), Snapshot: snap, Overview: summed})
			runner.change(func(s *State) {
				if runner.engine == ref {
					s.Inventory, s.Snapshot, s.Overview, s.Others = ref.Inventory(), snap, summed, claims
					s.Listing = listing
				}
			})
		},
		Event: func(e fleet.Event) {
			runner.change(func(s *State) {
				switch {
				case e.Type == fleet.Notice:
					s.Notice = e
				case e.Type == fleet.RunStarted:
					resumed = s.add(Run{
						Title: "resumed work", Request: plan.Request{Verb: plan.Apply},
						Notes: []string{e.Text}, cancel: cancel,
					})
					fallthrough
				case resumed >= 0:
					s.Runs[resumed].note(e)
				}
			})
		},
	})
	return ctx.Err() != nil
}

// Answer is the outcome of a question to the engine.
type Answer[T any] struct {
	Value T
	Err   error
}

// Ask puts a question that changes nothing. The channel receives exactly once, even after cancel.
func Ask[T any](runner *Runner, question func(context.Context, Engine) (T, error)) (_ <-chan Answer[T], cancel func()) {
	ctx, cancel := context.WithCancel(runner.ctx)
	result := make(chan Answer[T], 1)
	runner.do(func(engine Engine) {
		defer cancel()
		value, err := question(ctx, engine)
		result <- Answer[T]{value, err}
	})
	return result, cancel
}
