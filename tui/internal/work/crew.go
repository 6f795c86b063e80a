// Package work makes the console's calls to the engine, in the background. The console reads what
// they have found as a value, so neither side ever waits for the other.
package work

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// State is what the crew knows at one moment.
type State struct {
	// Inventory is the one that Snapshot is of.
	Inventory *inventory.Inventory
	Snapshot  *fleet.Snapshot // nil until the store has been read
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

// Crew owns every goroutine that calls the engine. One goroutine at a time may call its methods.
type Crew struct {
	// work is for runs. ctx is for all that serves only the screen or may start a run, and ends no later.
	work, ctx   context.Context
	stop, leave context.CancelFunc

	unfollow context.CancelFunc
	wg       sync.WaitGroup
	news     chan struct{}
	first    Engine

	mu    sync.Mutex
	shift *shift
	state State
}

// Start begins to watch the fleet, and its inventory.
func Start(ctx context.Context, engine Engine, open Opener) *Crew {
	c := &Crew{first: engine, news: make(chan struct{}, 1), unfollow: func() {}, state: State{Inventory: engine.Inventory()}}
	c.work, c.stop = context.WithCancel(ctx)
	c.ctx, c.leave = context.WithCancel(c.work)
	c.begin(engine)
	c.wg.Go(func() { c.followEdits(engine.Inventory(), open) })
	return c
}

// Leave ends all but the runs under way, and starts nothing more. Any goroutine may call it.
func (c *Crew) Leave() { c.leave() }

// Finish leaves, waits until the runs have ended, closes the engines that it opened, and returns how things were left.
func (c *Crew) Finish() State {
	defer c.stop()
	c.leave()
	c.wg.Wait()
	if c.shift.Engine != c.first {
		_ = c.shift.Close()
	}
	return c.State()
}

// News receives when State has changed. Changes that come in a burst count as one.
func (c *Crew) News() <-chan struct{} { return c.news }

// State returns a copy that nothing changes.
func (c *Crew) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.state
	state.Runs = slices.Clone(state.Runs)
	return state
}

func (c *Crew) change(edit func(*State)) {
	c.mu.Lock()
	edit(&c.state)
	c.mu.Unlock()
	c.announce()
}

func (c *Crew) announce() {
	select {
	case c.news <- struct{}{}:
	default:
	}
}

func (c *Crew) notice(text string) {
	c.change(func(s *State) { s.Notice = fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: text} })
}

// watch reports whether it was cancelled, which is the only way to stop a run that it resumed.
func (c *Crew) watch(ctx context.Context, shift *shift) (cancelled bool) {
	ctx, endWatch := context.WithCancel(ctx)
	work, endWork := context.WithCancel(c.work)
	cancel := func() { endWatch(); endWork() }
	defer cancel()
	resumed := -1 // a watch has one run at a time
	shift.Watch(ctx, ops.WatchOptions{
		Work: work,
		Snapshot: func(snap *fleet.Snapshot) {
			claims := others(snap)
			c.change(func(s *State) {
				if c.shift == shift {
					s.Inventory, s.Snapshot, s.Others = shift.Inventory(), snap, claims
				}
			})
		},
		Event: func(e fleet.Event) {
			c.change(func(s *State) {
				switch {
				case e.Type == fleet.Notice:
					s.Notice = e
				case e.Type == fleet.RunStarted:
					resumed = s.add(Run{Title: "resumed work", Request: plan.Request{Verb: plan.Apply}, Notes: []string{e.Text}, cancel: cancel})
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
func Ask[T any](c *Crew, question func(context.Context, Engine) (T, error)) (_ <-chan Answer[T], cancel func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	result := make(chan Answer[T], 1)
	c.do(func(engine Engine) {
		defer cancel()
		value, err := question(ctx, engine)
		result <- Answer[T]{value, err}
	})
	return result, cancel
}
