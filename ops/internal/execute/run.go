// Package execute runs a plan's steps: each node's in a goroutine of its own, in dependency order, within limits,
// and each between a saved intent and a saved outcome. It sees only steps, and never the command that they came from.
//
// run.go, worker.go and record.go schedule and keep records. actions.go lists the actions, which fill most other files.
package execute

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/content"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// Config is all that a run needs. The lease holds the locks of the plan's nodes and clusters.
type Config struct {
	Inventory *inventory.Inventory
	Plan      *plan.Plan
	Snapshot  *fleet.Snapshot // from which the plan was made
	Files     *content.Files  // likewise
	Store     *store.Store
	Lease     *store.Lease
	Observer  *observe.Observer
	Drivers   driver.Set
	Parallel  int
	Holder    fleet.Holder
	// RollingName is what the nodes' records call this run if it has waves, so that it can be resumed.
	RollingName string
	// Stamp has the fields that all of the run's history entries share.
	Stamp fleet.Entry
	// Emit is called by one goroutine at a time. It may be nil.
	Emit func(fleet.Event)
}

// Result is how a run ended.
type Result struct {
	Nodes []NodeResult
	// Done are the steps that succeeded.
	Done []plan.Step
	// Halted is why the whole run stopped, if the store failed.
	Halted error
}

// NodeResult is how one node's steps ended. With no Failure, Blocked or Interrupted, all succeeded.
type NodeResult struct {
	Name   string
	Record fleet.Record
	// Started says that a step was begun, and Up that the machine is on, as far as is known.
	Started, Up      bool
	Failure, Blocked *fleet.Setback
	Interrupted      bool
	// InWave says that it was in a wave. Updated says that it was built, and had configure steps or a task to run.
	InWave, Updated bool
	// Unmanaged says that it turned out not to be this store's, and was left with no record.
	Unmanaged bool
}

// A run is the scheduler's state.
type run struct {
	Config
	env *env
	// halt stops further effects once the store has failed.
	halt context.CancelCauseFunc

	slots       chan struct{}
	queuedBoots chan struct{}
	exclusive   map[string]chan struct{}
	outcomes    map[string]*outcome // by step ID
	failures    failureList
	emitMu      sync.Mutex
}

// An outcome is how a step ended. Its fields may be read once ended is closed.
type outcome struct {
	node  string
	ended chan struct{}
	ok    bool
	// blame is the node whose failure kept the step from succeeding.
	blame string
}

// NewID returns a name for a run that sorts by time.
func NewID() string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	return time.Now().UTC().Format("20060102-150405-") + hex.EncodeToString(random[:])
}

// Run carries out the plan. When ctx ends, steps under way are stopped, and their nodes show as interrupted.
func Run(ctx context.Context, cfg Config) Result {
	r := &run{
		Config: cfg, slots: make(chan struct{}, cfg.Parallel), exclusive: map[string]chan struct{}{},
		outcomes: make(map[string]*outcome, len(cfg.Plan.Steps)), queuedBoots: make(chan struct{}, maxQueuedBoots),
	}
	halted, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	r.halt, r.env = halt, newEnv(ctx, halted, cfg)
	if cfg.Lease != nil {
		defer cfg.Lease.OnLoss(func(err error) { halt(&haltError{err}) })()
	}
	workers := r.newWorkers()
	size := view.Count(len(cfg.Plan.Steps), "step") + " on " + view.Count(len(workers), "node")
	r.emit(fleet.Event{Type: fleet.RunStarted, Text: cfg.Stamp.Command + ": " + size})
	r.recordWaves(workers)

	var wg sync.WaitGroup
	for _, w := range workers {
		wg.Go(w.work)
	}
	wg.Wait()
	cfg.Store.Flush()

	var result Result
	for _, w := range workers {
		result.Nodes = append(result.Nodes, w.finalResult())
	}
	for _, s := range cfg.Plan.Steps {
		if r.outcomes[s.ID].ok {
			result.Done = append(result.Done, s)
		}
	}
	if err, ok := errors.AsType[*haltError](context.Cause(halted)); ok {
		result.Halted = err
	}
	return result
}

func (r *run) newWorkers() []*worker {
	byName := map[string]*worker{}
	var workers []*worker
	for _, s := range r.Plan.Steps {
		if byName[s.Node] == nil {
			byName[s.Node] = newWorker(r, s)
		}
		byName[s.Node].steps = append(byName[s.Node].steps, s)
		r.outcomes[s.ID] = &outcome{node: s.Node, ended: make(chan struct{})}
		if s.Exclusive != "" && r.exclusive[s.Exclusive] == nil {
			r.exclusive[s.Exclusive] = make(chan struct{}, 1)
		}
	}
	for _, name := range r.Plan.Nodes() {
		workers = append(workers, byName[name])
	}
	return workers
}

var logPrefixes = map[fleet.EventType]string{
	fleet.StepStarted: "> ", fleet.Output: "  ", fleet.Progress: "  ... ", fleet.StepFailed: "FAILED ",
	fleet.StepBlocked: "blocked: ",
}

func (r *run) emit(e fleet.Event) {
	e.Time, e.Text = time.Now(), r.env.text.Sanitize(e.Text)
	if prefix, logged := logPrefixes[e.Type]; logged && e.Node != "" {
		r.Store.Log(e.Node, prefix+e.Text)
	}
	if r.Emit != nil {
		r.emitMu.Lock()
		defer r.emitMu.Unlock()
		r.Emit(e)
	}
}

// save commits a change, even after an interruption. If that fails, the whole run halts,
// since nothing may be done that isn't on record.
func (r *run) save(change store.Change) error {
	err := r.Lease.Save(context.WithoutCancel(r.env.halted), change)
	if err != nil {
		err = &haltError{err}
		r.halt(err)
	}
	return err
}

type haltError struct{ error }
