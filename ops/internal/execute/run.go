// Package execute runs a plan's steps: each node's in a goroutine of its own, in dependency order,
// within limits, and each between a saved intent and a saved outcome (R3).
package execute

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// Config is all that a run needs. The lease holds the locks of the plan's nodes and clusters.
type Config struct {
	Inventory *inventory.Inventory
	Plan      *plan.Plan
	Snapshot  *fleet.Snapshot // from which the plan was made
	Store     *store.Store
	Lease     *store.Lease
	Observer  *observe.Observer
	Drivers   observe.Drivers
	Parallel  int
	Holder    fleet.Holder
	// Stamp has the fields that all of the run's history entries share.
	Stamp fleet.Entry
	// Emit is called by one goroutine at a time.
	Emit func(fleet.Event)
}

type run struct {
	Config
	// halt stops further effects once the store has failed.
	halt   context.CancelCauseFunc
	halted context.Context

	slots     chan struct{}
	exclusive map[string]chan struct{}
	results   map[string]*result // by step ID

	emitMu sync.Mutex

	clusterMu sync.Mutex
	clusters  map[string]*fleet.ClusterRecord

	failedMu sync.Mutex
	failed   []string

	powerMu   sync.Mutex
	nextPower time.Time
}

// result is how a step ended. Its fields may be read once ended is closed.
type result struct {
	node  string
	ended chan struct{}
	ok    bool
	// culprit is the node whose failure kept the step from succeeding.
	culprit string
}

// NewID returns a name for a run that sorts by time.
func NewID() string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	return time.Now().UTC().Format("20060102-150405-") + hex.EncodeToString(random[:])
}

// Run carries out the plan, and returns how it went and which steps succeeded.
// When ctx ends, steps under way are stopped, and their nodes show as interrupted.
func Run(ctx context.Context, cfg Config) (*fleet.Summary, []plan.Step) {
	began := time.Now()
	r := &run{
		Config: cfg, slots: make(chan struct{}, cfg.Parallel), exclusive: map[string]chan struct{}{},
		results: make(map[string]*result, len(cfg.Plan.Steps)), clusters: map[string]*fleet.ClusterRecord{},
	}
	r.halted, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)
	if cfg.Lease != nil {
		defer cfg.Lease.OnLoss(func(err error) { r.halt(&haltError{err}) })()
	}
	for _, c := range cfg.Snapshot.Clusters {
		r.clusters[c.Name] = c.Record
	}
	for name := range cfg.Inventory.Pools {
		r.exclusive["pool/"+name] = make(chan struct{}, 1)
	}
	workers := r.assign()
	r.emit(fleet.Event{Type: fleet.RunStarted, Text: fmt.Sprintf("%s: %s on %s", cfg.Stamp.Command, count(len(cfg.Plan.Steps), "step"), count(len(workers), "node"))})
	r.recordTurns(workers)
	var wg sync.WaitGroup
	for _, w := range workers {
		wg.Go(func() { w.work(ctx) })
	}
	wg.Wait()
	summary := r.summarise(ctx, workers, time.Since(began))
	cfg.Store.Flush()
	r.emit(fleet.Event{Type: fleet.RunEnded, Summary: summary})
	var done []plan.Step
	for _, s := range cfg.Plan.Steps {
		if r.results[s.ID].ok {
			done = append(done, s)
		}
	}
	return summary, done
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (r *run) assign() []*worker {
	byName := map[string]*worker{}
	var workers []*worker
	for _, name := range r.Plan.Nodes() {
		w := &worker{run: r, name: name, node: r.Inventory.Node(name), record: fleet.Record{Name: name}}
		if seen := r.Snapshot.Node(name); seen != nil {
			w.record, w.up = seen.Record.Clone(), seen.Seen.Power == fleet.PowerOn || seen.Seen.SSH.OK
			w.systemRuns = seen.Seen.SSH.OK
		}
		byName[name] = w
		workers = append(workers, w)
	}
	for _, s := range r.Plan.Steps {
		byName[s.Node].steps = append(byName[s.Node].steps, s)
		r.results[s.ID] = &result{node: s.Node, ended: make(chan struct{})}
		if s.Exclusive != "" && r.exclusive[s.Exclusive] == nil {
			r.exclusive[s.Exclusive] = make(chan struct{}, 1)
		}
	}
	return workers
}

func (r *run) emit(e fleet.Event) {
	e.Time, e.Text = time.Now(), r.Observer.Sanitize(e.Text)
	if prefix, logged := logPrefixes[e.Type]; logged && e.Node != "" {
		r.Store.Log(e.Node, prefix+e.Text)
	}
	if r.Emit != nil {
		r.emitMu.Lock()
		defer r.emitMu.Unlock()
		r.Emit(e)
	}
}

var logPrefixes = map[fleet.EventType]string{
	fleet.StepStarted: "> ", fleet.Output: "  ", fleet.Progress: "  ... ", fleet.StepFailed: "FAILED ", fleet.StepBlocked: "blocked: ",
}

// save commits a change, even after ctx has ended. If that fails, the whole run halts (R3).
func (r *run) save(change store.Change) error {
	err := r.Lease.Save(context.WithoutCancel(r.halted), change)
	if err != nil {
		err = &haltError{err}
		r.halt(err)
	}
	return err
}

type haltError struct{ error }

// take waits for a place in a semaphore.
func take(ctx context.Context, semaphore chan struct{}) (release func(), err error) {
	select {
	case semaphore <- struct{}{}:
		return sync.OnceFunc(func() { <-semaphore }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// poll calls try until it is done or fails, quickly at first. It reports false if the limit passed first.
func poll(ctx context.Context, limit time.Duration, try func() (done bool, err error)) (bool, error) {
	began := time.Now()
	for {
		if done, err := try(); done || err != nil {
			return done, err
		}
		spent := time.Since(began)
		if spent >= limit {
			return false, nil
		}
		if err := sleep(ctx, min(max(spent/10, 50*time.Millisecond), 3*time.Second, limit-spent)); err != nil {
			return false, err
		}
	}
}
