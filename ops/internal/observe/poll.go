package observe

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

const (
	tick          = 200 * time.Millisecond // how often the store is read
	servicePeriod = 2 * time.Second
	busyPeriod    = time.Second // for nodes at work
	minPeriod     = 3 * time.Second
	periodPerNode = 6 * time.Millisecond // so 10,000 nodes take a minute
	maxPolls      = 256
)

// A poller keeps an observer's readings fresh. Only Poll's goroutine touches its fields.
type poller struct {
	*Observer
	period time.Duration
	due    []time.Time // by node; the last is the services'
	busy   []bool
	active int
	done   chan int
	wg     sync.WaitGroup

	hardware *hardwarePoller

	state *store.State
	// ended holds nodes whose run is over but which have not been seen since. They are shown as
	// still at work, since an old reading beside a new record would read as a fault.
	ended map[string]ending
}

type ending struct {
	at     time.Time
	record fleet.Record
	holder fleet.Holder
}

// Poll observes the whole fleet until ctx ends, and publishes a snapshot whenever there is news.
func (o *Observer) Poll(ctx context.Context, publish func(*fleet.Snapshot)) {
	count := len(o.inv.Nodes)
	p := &poller{
		Observer: o, period: max(minPeriod, time.Duration(count)*periodPerNode), state: &store.State{},
		due: make([]time.Time, count+1), busy: make([]bool, count+1), done: make(chan int, count+1), ended: map[string]ending{},
		hardware: newHardwarePoller(o),
	}
	defer p.wg.Wait()
	defer p.hardware.wg.Wait()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var problem *fleet.Problem
	for news := true; ; {
		state, err := o.store.Load(ctx)
		if ctx.Err() != nil {
			return
		}
		news = news || (err == nil) != (problem == nil)
		if problem = o.Problem(err); err == nil && state != p.state {
			p.adopt(state)
			news = true
		}
		p.launch(ctx)
		p.hardware.launch(ctx)
		if news {
			snap := p.snapshot()
			snap.Problem = problem
			publish(snap)
		}
		if news = p.wait(ctx, ticker.C); ctx.Err() != nil {
			return
		}
	}
}

// wait collects finished probes until the next tick, and reports whether there were any.
func (p *poller) wait(ctx context.Context, next <-chan time.Time) (news bool) {
	for {
		select {
		case i := <-p.done:
			p.busy[i], news = false, true
			if p.active--; p.active == maxPolls/2 {
				p.launch(ctx)
			}
		case reading := <-p.hardware.done:
			p.hardware.collect(reading)
			news = true
		case <-next:
			return news
		case <-ctx.Done():
			return news
		}
	}
}

func (p *poller) adopt(state *store.State) {
	now := time.Now()
	for i, n := range p.inv.Nodes {
		key := store.NodeKey(n.Name)
		holder, was := p.state.Locks[key]
		_, is := state.Locks[key]
		old := p.state.Nodes[n.Name]
		switch {
		case is && state.Nodes[n.Name].Work != nil:
			delete(p.ended, n.Name)
			if soon := now.Add(busyPeriod); p.due[i].After(soon) {
				p.due[i] = soon
			}
		case was && (old.Work != nil || !is), old.Phase != state.Nodes[n.Name].Phase && p.state.ID != "":
			if _, ok := p.ended[n.Name]; !ok || old.Work != nil {
				p.ended[n.Name] = ending{now, old, holder}
			}
			p.due[i], p.due[len(p.inv.Nodes)] = time.Time{}, time.Time{}
		}
	}
	p.state = state
}

func (p *poller) launch(ctx context.Context) {
	now, state := time.Now(), p.state
	start := func(i int, period time.Duration, look func()) {
		p.busy[i], p.due[i] = true, now.Add(period)
		p.active++
		p.wg.Go(func() {
			look()
			p.done <- i
		})
	}
	if i := len(p.inv.Nodes); !p.busy[i] && !now.Before(p.due[i]) {
		start(i, servicePeriod, func() { p.lookServices(ctx, state) })
	}
	for i, n := range p.inv.Nodes {
		if p.active >= maxPolls {
			return
		}
		if !p.busy[i] && !now.Before(p.due[i]) {
			start(i, p.period, func() { p.poll(ctx, n, state.Nodes[n.Name]) })
		}
	}
}

func (p *poller) poll(ctx context.Context, n *inventory.Node, record fleet.Record) {
	var seen fleet.Seen
	if p.linked(ctx, func() { seen = p.probe(ctx, n, record, Status) }) && ctx.Err() == nil {
		p.remember(n.Name, seen)
	}
}

func (p *poller) snapshot() *fleet.Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.ended, func(name string, e ending) bool {
		return p.seen[name].At.After(e.at) && p.services.at.After(e.at)
	})
	state := p.state
	if len(p.ended) > 0 {
		state = &store.State{ID: state.ID, Nodes: maps.Clone(state.Nodes), Clusters: state.Clusters, Locks: map[store.Key]fleet.Holder{}}
		maps.Copy(state.Locks, p.state.Locks)
		for name, e := range p.ended {
			if state.Nodes != nil {
				state.Nodes[name] = e.record
			}
			if e.record.Work != nil {
				state.Locks[store.NodeKey(name)] = e.holder
			}
		}
	}
	snap := p.build(state, p.seen, p.services)
	snap.Period = p.period
	for i, n := range snap.Nodes {
		n.Hardware = p.hardware.nodes[i].last
	}
	return snap
}
