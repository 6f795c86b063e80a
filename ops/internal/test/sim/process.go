package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/reconcile"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// A Process is one run of rackhand, from reading the inventory to its exit.
type Process struct {
	w       *World
	name    string
	loop    *loop.Loop
	backlog reconcile.Backlog
	ctx     context.Context
	// Interrupt is Ctrl-C.
	Interrupt context.CancelFunc
	// OnEvent, if set, is told of each event of a run.
	OnEvent func(fleet.Event)
	// Boots is the real queue for network boots.
	Boots *netboot.Queue

	// The rest is guarded by the world's mutex.
	meant    map[string]*Machine
	consent  consent
	killed   bool
	calls    map[string]int
	moments  int
	triggers map[int]func()
}

// Start starts a rackhand on the inventory as it is now. The name shows in the story.
func (w *World) Start(name string) *Process { return w.start(name, w.storePath()) }

// StartWithOwnStore is Start for an operator who doesn't share the others' store.
func (w *World) StartWithOwnStore(name string) *Process {
	return w.start(name, filepath.Join(w.dir, name))
}

func (w *World) start(name, storePath string) *Process {
	inv, err := inventory.Load(w.inventoryPath())
	require.NoError(w.t, err)
	s, err := store.Open(storePath)
	require.NoError(w.t, err)
	p := &Process{w: w, name: name, meant: w.meant, calls: map[string]int{}, triggers: map[int]func(){}}
	p.ctx, p.Interrupt = context.WithCancel(context.Background())
	p.Boots = netboot.NewQueue()
	drivers := p.newDrivers(inv)
	p.loop = &loop.Loop{
		Inventory: inv, Store: s, Drivers: drivers, Observer: observe.New(inv, s, drivers),
		Parallel: 32, Who: name, Where: "sim",
	}
	return p
}

func (p *Process) newDrivers(inv *inventory.Inventory) driver.Set {
	drivers := driver.Set{
		BMC: func(n *inventory.Node) bmc.Controller { return controller{p, n} },
		SSH: hosts{p}, Netboot: bootService{p}, Media: mediaService{p}, Disks: disks{p}, Local: operatorsMachine{p},
		Clusters: map[string]cluster.Driver{}, Pools: map[string]pool.Driver{},
		Lookup: func(_ context.Context, name string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(p.w.machineAt(name).BMC)}, nil
		},
	}
	for name, c := range inv.Clusters {
		drivers.Clusters[name] = newClusterDriver(p, c)
	}
	for name := range inv.Pools {
		drivers.Pools[name] = poolDriver{p, name}
	}
	return drivers
}

// Exit ends the process, and frees its locks.
func (p *Process) Exit() {
	p.Interrupt()
	_ = p.loop.Store.Close()
}

// Kill is kill -9: nothing more reaches the world or the store.
func (p *Process) Kill() {
	p.w.mu.Lock()
	p.killed = true
	p.w.logf("%s: KILLED", p.name)
	p.w.mu.Unlock()
	_ = p.loop.Store.Close()
	p.Interrupt()
}

// At has something happen at one of the moments just before and just after each of the process's changes,
// counted from 0.
func (p *Process) At(moment int, happen func()) { p.triggers[moment] = happen }

// Inventory is the one that the process read.
func (p *Process) Inventory() *inventory.Inventory { return p.loop.Inventory }

// Plan plans a request.
func (p *Process) Plan(req plan.Request) (*plan.Plan, error) { return p.loop.Plan(p.ctx, req) }

// Status observes all nodes.
func (p *Process) Status() *fleet.Snapshot {
	snap, err := p.loop.Observer.Observe(p.ctx, p.loop.Inventory.Nodes, observe.Status)
	require.NoError(p.w.t, err)
	return snap
}

// Run confirms a plan and runs it. The summary is nil if it was refused.
func (p *Process) Run(approved *plan.Plan) *fleet.Summary {
	if len(approved.Refusals) > 0 {
		p.w.Note("%s: %v", p.name, loop.Refused(approved))
		return nil
	}
	run, err := p.loop.Run(p.ctx, approved, func(e fleet.Event) {
		if e.Type == fleet.RunStarted {
			p.w.confirmed(p, approved)
		}
		p.logEvent(e)
		if p.OnEvent != nil {
			p.OnEvent(e)
		}
	})
	if err != nil {
		p.w.Note("%s: %v", p.name, err)
		return nil
	}
	p.backlog.Add(run)
	p.w.judgeSummary(p, run.Summary)
	return run.Summary
}

// Watch is apply --watch, for that long.
func (p *Process) Watch(d time.Duration) {
	p.w.Note("%s: watches", p.name)
	ctx, cancel := context.WithTimeout(p.ctx, d)
	defer cancel()
	reconcile.Watch(ctx, p.loop, &p.backlog, reconcile.Options{Repair: true, Event: p.logEvent, Work: p.ctx},
		func(*fleet.Snapshot) {})
}

func (p *Process) logEvent(e fleet.Event) {
	if e.Type != fleet.StepDone && e.Type != fleet.RunEnded {
		p.w.Note("%s: %s %s %s", p.name, e.Node, e.Type, e.Text)
	}
}

var errKilled = errors.New("killed")

// ask is a driver's call that changes nothing. answer runs under the world's mutex.
// Each call takes a time of its own, which depends on key, so that goroutines take turns in a repeatable order.
func (p *Process) ask(ctx context.Context, key string, answer func() error) error {
	p.w.mu.Lock()
	p.calls[key]++
	hash := fnv.New32a()
	fmt.Fprint(hash, p.name, key, p.calls[key])
	p.w.mu.Unlock()
	if err := sleep(ctx, 5*time.Millisecond+time.Duration(hash.Sum32()%20_000_000)); err != nil {
		return err
	}
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	if p.killed {
		return errKilled
	}
	return answer()
}

// change is ask for a call that changes the world. Anything may happen just before it, and just after.
func (p *Process) change(ctx context.Context, key string, effect func() error) error {
	p.nextMoment()
	err := p.ask(ctx, key, effect)
	p.nextMoment()
	return cmp.Or(err, ctx.Err())
}

func (p *Process) nextMoment() {
	p.w.mu.Lock()
	happen := p.triggers[p.moments]
	p.moments++
	p.w.mu.Unlock()
	if happen != nil {
		happen()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return fault.As(fault.Transient, ctx.Err())
	}
}

// persist repeats a call for as long as its error is transient, as cluster drivers do.
func persist(ctx context.Context, call func() error) error {
	for {
		err := call()
		if fault.KindOf(err) != fault.Transient || sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

func silent(what string) error { return fault.Errorf(fault.Transient, "%s doesn't answer", what) }
