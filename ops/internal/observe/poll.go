package observe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

const (
	tick          = 200 * time.Millisecond // how often the store is read
	pace          = 20 * time.Millisecond  // how often a large fleet's due questions are sent, so that they come in no bursts
	servicePeriod = 2 * time.Second
	busyPeriod    = time.Second // for nodes whose work has moved on
	// minPeriod is that of a small fleet, and in any fleet of the nodes that are on the screen or at work.
	minPeriod     = 3 * time.Second
	periodPerNode = 12 * time.Millisecond // so 10,000 nodes take two minutes
	maxPolls      = 256
	// snapshotGapPerNode spaces out the snapshots of a large fleet, each of which is built whole.
	snapshotGapPerNode = 100 * time.Microsecond
)

// A poller keeps an observer's readings fresh. Only Poll's goroutine touches its fields.
type poller struct {
	*Observer
	probes, servicing *schedule
	sweeps            *schedule // nil where the probes are as frequent
	hardware          *hardwarePoller

	probed   chan int
	swept    chan powerReading
	serviced chan struct{}
	wg       sync.WaitGroup

	disconnected bool // the jump host was away at the last tick
	state        *store.State
	// working are the nodes at work. moved are those of them whose record has just changed, and changed
	// are those whose reading is known to be out of date.
	working, moved, changed []int
	// ended holds nodes whose run is over but which have not been seen since. They are shown as
	// still at work, since an old reading beside a new record would read as a fault.
	ended map[string]ending
}

type ending struct {
	at     time.Time
	record fleet.Record
	holder fleet.Holder
}

func newPoller(o *Observer) *poller {
	count := len(o.inv.Nodes)
	p := &poller{
		Observer: o, state: &store.State{}, ended: map[string]ending{}, hardware: newHardwarePoller(o),
		probes:    newSchedule(count, max(minPeriod, time.Duration(count)*periodPerNode), maxPolls),
		servicing: newSchedule(1, servicePeriod, 1),
		probed:    make(chan int, count), swept: make(chan powerReading, count), serviced: make(chan struct{}, 1),
	}
	if period := min(max(minPeriod, time.Duration(count)*sweepPeriodPerNode),
		longestSweep); 2*period < p.probes.period {
		p.sweeps = newSchedule(count, period, maxSweeps)
	}
	return p
}

// Focus says which nodes are on the screen. Poll asks those first, and more often.
func (o *Observer) Focus(names []string) {
	var focus []int
	for _, name := range names {
		if i, ok := o.indexes()[name]; ok {
			focus = append(focus, i)
		}
	}
	o.focus.Store(&focus)
}

func (o *Observer) inFocus() []int {
	if focus := o.focus.Load(); focus != nil {
		return *focus
	}
	return nil
}

// Poll observes the whole fleet until ctx ends, and publishes a snapshot whenever there is news.
func (o *Observer) Poll(ctx context.Context, publish func(*fleet.Snapshot)) {
	p := newPoller(o)
	defer p.wg.Wait()
	defer p.hardware.wg.Wait()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var problem *fleet.Problem
	var published time.Time
	for news := true; ctx.Err() == nil; news = p.wait(ctx, ticker.C) || news {
		state, err := o.store.Load(ctx)
		if ctx.Err() != nil {
			return
		}
		news = news || (err == nil) != (problem == nil)
		problem = o.problem(err)
		if err == nil && state != p.state {
			p.noteRecords(state)
			news = true
		}
		p.launch(ctx)
		p.hardware.launch(ctx)
		if news && time.Since(published) >= time.Duration(len(o.inv.Nodes))*snapshotGapPerNode {
			snap := p.snapshot()
			snap.Problem, news, published = problem, false, time.Now()
			publish(snap)
		}
	}
}

// wait collects answers until the next tick, and reports whether there was news among them.
func (p *poller) wait(ctx context.Context, next <-chan time.Time) (news bool) {
	var paced <-chan time.Time
	if p.probes.period > minPeriod {
		paced = time.Tick(pace)
	}
	for {
		select {
		case <-paced:
			p.launch(ctx)
		case i := <-p.probed:
			p.probes.end(i)
			if p.probes.active == maxPolls/2 {
				p.launch(ctx)
			}
			news = true
		case r := <-p.swept:
			news = p.notePower(r) || news
			if p.sweeps.active == maxSweeps/2 {
				p.launch(ctx)
			}
		case <-p.serviced:
			p.servicing.end(0)
			news = true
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

func (p *poller) noteRecords(state *store.State) {
	now := time.Now()
	p.working = p.working[:0]
	for i, n := range p.inv.Nodes {
		key := store.NodeKey(n.Name)
		holder, was := p.state.Locks[key]
		_, is := state.Locks[key]
		old, record := p.state.Nodes[n.Name], state.Nodes[n.Name]
		switch {
		case is && record.Work != nil:
			delete(p.ended, n.Name)
			p.working = append(p.working, i)
			if old.Work == nil || old.Work.Index != record.Work.Index {
				p.moved = append(p.moved, i)
			}
		case was && (old.Work != nil || !is), old.Phase != record.Phase && p.state.ID != "":
			if _, ok := p.ended[n.Name]; !ok || old.Work != nil {
				p.ended[n.Name] = ending{now, old, holder}
			}
			p.changed = append(p.changed, i)
			p.probes.markDue(i)
			p.servicing.markDue(0)
			if hasSettings(n) {
				p.hardware.schedule.markDue(i)
			}
		}
	}
	p.state = state
}

func (p *poller) launch(ctx context.Context) {
	now, state := time.Now(), p.state
	p.servicing.launch(now, func(int) bool {
		p.wg.Go(func() {
			p.Files() // so that an edited file shows as drift
			p.observeServices(ctx, state, Expiry)
			p.serviced <- struct{}{}
		})
		return true
	})
	// A turn that finds the jump host away is lost, and in a large fleet the next is minutes off.
	if link := p.drivers.Link.Status(); link != nil && link.Problem != nil {
		p.disconnected = true
		return
	}
	for i := 0; p.disconnected && i < len(p.inv.Nodes); i++ {
		p.probes.markDue(i)
	}
	p.disconnected = false
	probe := func(i int) bool {
		n := p.inv.Nodes[i]
		p.wg.Go(func() {
			p.poll(ctx, n, state.Nodes[n.Name])
			p.probed <- i
		})
		return true
	}
	p.probes.prioritize(now, p.inFocus(), minPeriod, probe)
	p.probes.prioritize(now, p.changed, p.probes.period, probe)
	p.probes.prioritize(now, p.moved, busyPeriod, probe)
	p.probes.prioritize(now, p.working, minPeriod, probe)
	p.changed = slices.DeleteFunc(p.changed, func(i int) bool { return !p.probes.slots[i].due.IsZero() })
	p.moved = slices.DeleteFunc(p.moved, func(i int) bool { return p.probes.slots[i].began.Equal(now) })
	p.probes.launch(now, probe)
	if p.sweeps != nil {
		p.sweeps.launch(now, func(i int) bool { return p.sweep(ctx, i) })
	}
}

func (p *poller) poll(ctx context.Context, n *inventory.Node, record fleet.Record) {
	var seen fleet.Seen
	if p.whileConnected(ctx, func() { seen = p.probe(ctx, n, record, Status) }) && ctx.Err() == nil {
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
		state = &store.State{
			ID: state.ID, Nodes: maps.Clone(state.Nodes), Clusters: state.Clusters, Locks: map[store.Key]fleet.Holder{},
		}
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
	snap := p.build(state, p.seen, p.services, p.files.Load())
	snap.Period = p.probes.period
	for i, n := range snap.Nodes {
		n.Hardware = p.hardware.nodes[i].last.Silenced(n.Record.Ack).With(n.Seen)
	}
	return snap
}
