package metrics

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	// editPeriod is how often the inventory's files are read.
	editPeriod = time.Second
	// After an edit, the readings of before are served until the new ones are complete, or until longestHandover after
	// a round of probes. A gap would make Prometheus end every alert and begin it again.
	longestHandover = 30 * time.Second
)

// A Poller keeps the latest reading of a fleet, and follows edits of its inventory.
type Poller struct {
	notice func(string)

	mu      sync.Mutex
	reading Reading
}

// NewPoller returns one that tells notice what it makes of each edit.
func NewPoller(inv *inventory.Inventory, notice func(string)) *Poller {
	return &Poller{notice: notice, reading: Reading{Inventory: inv}}
}

// Latest never waits for a node.
func (p *Poller) Latest() Reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reading
}

// Run polls until ctx ends. It closes the engine, and those that it opens after edits.
func (p *Poller) Run(ctx context.Context, engine *ops.Engine) {
	for engine != nil {
		watching, stop := context.WithCancel(ctx)
		var wg sync.WaitGroup
		wg.Go(func() { p.watch(watching, engine) })
		next := p.awaitEdit(ctx, engine)
		stop()
		wg.Wait()
		_ = engine.Close() // first, since a BMC has few sessions to give
		engine = next
	}
}

func (p *Poller) watch(ctx context.Context, engine *ops.Engine) {
	inv, began := engine.Inventory(), time.Now()
	engine.Watch(ctx, ops.WatchOptions{Snapshot: func(snap *fleet.Snapshot) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.reading.Inventory == inv || time.Since(began) >= longestHandover+snap.Period || complete(snap) {
			p.reading.Inventory, p.reading.Snapshot = inv, snap
		}
	}})
}

// complete reports whether everything has been asked once.
func complete(snap *fleet.Snapshot) bool {
	return !snap.ServicesAt.IsZero() && !slices.ContainsFunc(snap.Nodes, func(n *fleet.Node) bool {
		return n.Seen.At.IsZero() || n.Seen.BMC.OK && n.Hardware == nil
	})
}

// awaitEdit returns an engine for the inventory once that has been changed to a good one, or nil when ctx ends.
func (p *Poller) awaitEdit(ctx context.Context, engine *ops.Engine) *ops.Engine {
	inv := engine.Inventory()
	var lastHash, lastProblem string
	note := func(problem string) {
		p.mu.Lock()
		p.reading.BadEdit = problem != ""
		p.mu.Unlock()
		if problem != "" && problem != lastProblem {
			p.notice("the edited inventory can't be used, so the last good one stays:\n" + problem)
		}
		lastProblem = problem
	}
	for ticks := time.Tick(editPeriod); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if !inv.Changed() {
			note("")
			continue
		}
		edited, err := inventory.Load(inv.Path)
		if err != nil {
			note(err.Error())
			continue
		}
		// Half of a file that is being written may be a good inventory too, so it must read the same twice.
		if edited.Hash != lastHash {
			lastHash = edited.Hash
			continue
		}
		next, err := ops.Open(edited, engine.Options())
		if err != nil {
			note("can't open the store: " + err.Error())
			continue
		}
		note("")
		p.notice("the inventory has changed, and was read again")
		return next
	}
}
