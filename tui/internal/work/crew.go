// Package work makes the console's calls to the engine, in the background. The console reads what
// they have found as a value, so neither side ever waits for the other.
package work

import (
	"context"
	"slices"
	"sync"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Engine is the part of ops.Engine that takes time.
type Engine interface {
	Watch(ctx context.Context, opts ops.WatchOptions)
	Plan(ctx context.Context, req plan.Request) (*plan.Plan, error)
	Apply(ctx context.Context, p *plan.Plan, consent ops.Consent, emit func(fleet.Event)) (*fleet.Summary, error)
	Cancel(ctx context.Context, run string) (bool, error)
	Logs(ctx context.Context, names []string, after int64, limit int) ([]fleet.LogLine, error)
}

// State is what the crew knows at one moment.
type State struct {
	Snapshot *fleet.Snapshot // nil until the store has been read
	Runs     []Run           // oldest first
	Others   []fleet.Claim   // the runs of other processes, oldest first
	Notice   fleet.Event     // the watch's latest
	Log      Log
}

// Active lists the runs that have not ended.
func (s State) Active() []Run {
	return slices.DeleteFunc(slices.Clone(s.Runs), func(r Run) bool { return !r.Active() })
}

// Crew owns every goroutine that calls the engine. One goroutine at a time may call its methods.
type Crew struct {
	engine Engine
	// work is for runs. ctx is for all that serves only the screen or may start a run, and ends no later.
	work, ctx   context.Context
	stop, leave context.CancelFunc

	unfollow context.CancelFunc
	wg       sync.WaitGroup
	news     chan struct{}

	mu    sync.Mutex
	state State
}

// Start begins to watch the fleet.
func Start(ctx context.Context, engine Engine) *Crew {
	c := &Crew{engine: engine, news: make(chan struct{}, 1), unfollow: func() {}}
	c.work, c.stop = context.WithCancel(ctx)
	c.ctx, c.leave = context.WithCancel(c.work)
	c.wg.Go(func() {
		for again := true; again && c.ctx.Err() == nil; {
			again = c.watch()
		}
	})
	return c
}

// Leave ends all but the runs under way, and starts nothing more. Any goroutine may call it.
func (c *Crew) Leave() { c.leave() }

// Finish leaves, waits until the runs have ended, and returns how things were left.
func (c *Crew) Finish() State {
	defer c.stop()
	c.leave()
	c.wg.Wait()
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
	select {
	case c.news <- struct{}{}:
	default:
	}
}

// watch reports whether it was cancelled, which is the only way to stop a run that it resumed.
func (c *Crew) watch() (cancelled bool) {
	ctx, endWatch := context.WithCancel(c.ctx)
	work, endWork := context.WithCancel(c.work)
	cancel := func() { endWatch(); endWork() }
	defer cancel()
	resumed := -1 // a watch has one run at a time
	c.engine.Watch(ctx, ops.WatchOptions{
		Work: work,
		Snapshot: func(snap *fleet.Snapshot) {
			claims := others(snap)
			c.change(func(s *State) { s.Snapshot, s.Others = snap, claims })
		},
		Event: func(e fleet.Event) {
			c.change(func(s *State) {
				switch {
				case e.Type == fleet.Notice:
					s.Notice = e
				case e.Type == fleet.RunStarted:
					resumed = s.add(Run{Title: "resumed work", Verb: plan.Apply, Notes: []string{e.Text}, cancel: cancel})
					fallthrough
				case resumed >= 0:
					s.Runs[resumed].note(e)
				}
			})
		},
	})
	return ctx.Err() != nil
}

// Draft is the outcome of planning.
type Draft struct {
	Plan *plan.Plan
	Err  error
}

// Plan starts to plan a request. The channel receives exactly once, even after cancel.
func (c *Crew) Plan(req plan.Request) (_ <-chan Draft, cancel func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	result := make(chan Draft, 1)
	c.wg.Go(func() {
		defer cancel()
		p, err := c.engine.Plan(ctx, req)
		result <- Draft{p, err}
	})
	return result, cancel
}
