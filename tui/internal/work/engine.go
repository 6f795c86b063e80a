package work

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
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
	Erasures(ctx context.Context, names []string) ([]fleet.Erasure, error)
	History(ctx context.Context, names []string, limit int) ([]fleet.Entry, error)
	Sensors(ctx context.Context, names []string, each func(ops.SensorReading)) error
	Events(ctx context.Context, names []string, limit int, each func(ops.EventReading)) error
	Facts(ctx context.Context, names []string, each func(fleet.FactsReading)) error
	BIOS(ctx context.Context, names []string, each func(fleet.BIOSReading)) error

	Exec(ctx context.Context, names []string, script string, each func(ops.ExecEvent)) error
	Copy(ctx context.Context, names []string, t ops.Transfer, each func(ops.Copied)) error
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

const (
	// editPeriod is how often the inventory's files are looked at.
	editPeriod = 300 * time.Millisecond
	// retryPeriod is how often an inventory with a problem is read again. The fix may be in a file that only the
	// edited inventory includes, and which is therefore not looked at.
	retryPeriod = 2 * time.Second
)

// followEdits reloads the inventory once its files have changed and then stood still, since an editor
// may take several writes to save one.
func (runner *Runner) followEdits(inv *inventory.Inventory, open Opener) {
	var read string
	var readAt time.Time
	var problem error
	for before := stampFiles(inv); pause(runner.ctx, editPeriod); {
		now := stampFiles(inv)
		_, invalid := errors.AsType[inventory.Problems](problem)
		if now == before && (now != read || invalid && time.Since(readAt) > retryPeriod) {
			inv, problem = runner.reload(inv, open)
			read, readAt = now, time.Now()
		}
		before = now
	}
}

// stampFiles returns text that changes when a file of the inventory is written, added or removed.
func stampFiles(inv *inventory.Inventory) string {
	var stamp strings.Builder
	for _, path := range inv.Files() {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String() + "." // never empty, which stands for not yet read
}

// reload returns the inventory that holds from now on, and what is wrong with the edited one.
func (runner *Runner) reload(inv *inventory.Inventory, open Opener) (*inventory.Inventory, error) {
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
	return inv, problem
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
