package work

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Engine is what the console uses of ops.Engine.
type Engine interface {
	Inventory() *inventory.Inventory
	ReadOnly() bool
	Close() error

	Watch(ctx context.Context, opts ops.WatchOptions)
	Focus(names []string)
	Plan(ctx context.Context, req plan.Request) (*plan.Plan, error)
	Apply(ctx context.Context, p *plan.Plan, consent ops.Consent, emit func(fleet.Event)) (*fleet.Summary, error)
	Cancel(ctx context.Context, run string) (bool, error)

	Logs(ctx context.Context, names []string, after int64, limit int) ([]fleet.LogLine, error)
	History(ctx context.Context, names []string, limit int) ([]fleet.Entry, error)
	Sensors(ctx context.Context, names []string, each func(ops.SensorReading)) error
	Events(ctx context.Context, names []string, limit int, each func(ops.EventReading)) error

	Exec(ctx context.Context, names []string, script string, each func(ops.ExecEvent)) error
	Console(ctx context.Context, name string, opts ops.ConsoleOptions) (ops.Line, error)
	Shell(ctx context.Context, name, kind string, columns, rows int) (ops.Line, error)
}

// Opener makes the engine for an inventory that has been edited.
type Opener func(*inventory.Inventory) (Engine, error)

// A engineRef is one engine's time in the console. An engine knows one inventory, so each edit starts
// another engine, while runs go on in the one that they began in.
type engineRef struct {
	Engine
	users    sync.WaitGroup
	endWatch context.CancelFunc
}

// borrow returns the present engine, which stays open until it is given back.
func (runner *Runner) borrow() (_ Engine, giveBack func()) {
	runner.mu.Lock()
	defer runner.mu.Unlock()
	runner.engine.users.Add(1)
	return runner.engine, runner.engine.users.Done
}

// do calls the present engine in the background.
func (runner *Runner) do(call func(Engine)) {
	engine, giveBack := runner.borrow()
	runner.wg.Go(func() {
		defer giveBack()
		call(engine)
	})
}

// begin makes an engine the present one, and closes the last once nothing uses it.
func (runner *Runner) begin(engine Engine) {
	ctx, endWatch := context.WithCancel(runner.ctx)
	next := &engineRef{Engine: engine, endWatch: endWatch}
	runner.mu.Lock()
	last := runner.engine
	runner.engine = next
	runner.mu.Unlock()
	runner.do(func(Engine) {
		for again := true; again && ctx.Err() == nil; {
			again = runner.watch(ctx, next)
		}
	})
	if last != nil {
		last.endWatch()
		runner.wg.Go(func() {
			last.users.Wait()
			_ = last.Close()
		})
	}
}

// editPeriod is how often the inventory's file is looked at.
const editPeriod = 300 * time.Millisecond

// followEdits reloads the inventory once its file has changed and then stood still, since an editor
// may take several writes to save it.
func (runner *Runner) followEdits(inv *inventory.Inventory, open Opener) {
	type stamp struct {
		size     int64
		modified time.Time
	}
	look := func() stamp {
		if info, err := os.Stat(inv.Path); err == nil {
			return stamp{info.Size(), info.ModTime()}
		}
		return stamp{size: -1}
	}
	var read stamp
	for before := look(); pause(runner.ctx, editPeriod); {
		now := look()
		if now == before && now != read {
			read, inv = now, runner.reload(inv, open)
		}
		before = now
	}
}

// reload returns the inventory that holds from now on.
func (runner *Runner) reload(inv *inventory.Inventory, open Opener) *inventory.Inventory {
	var problem error
	if inv.Changed() {
		var engine Engine
		edited, err := inventory.Load(inv.Path)
		problem = err
		if err == nil {
			engine, problem = open(edited)
		}
		if problem == nil {
			runner.begin(engine)
			inv = edited
		}
	}
	runner.change(func(s *State) { s.BadEdit = problem })
	return inv
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Focus tells the engine which nodes are on the screen.
func (runner *Runner) Focus(names []string) {
	engine, giveBack := runner.borrow()
	defer giveBack()
	engine.Focus(names)
}
