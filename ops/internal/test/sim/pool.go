package sim

import (
	"context"
	"maps"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
)

// poolState is the site's one pool, whatever the inventory calls it.
type poolState struct {
	in map[*Machine]bool
	// known are the machines that its configuration lists, which a reload puts back.
	known  map[*Machine]bool
	silent bool
}

// SilencePool stops the pool's control socket from answering, or ends that. Call it inside Accident.
func (w *World) SilencePool(silent bool) { w.pool.silent = silent }

// ReloadPool puts back every machine that the pool has ever had. Call it inside Accident.
func (w *World) ReloadPool() { maps.Copy(w.pool.in, w.pool.known) }

type poolDriver struct {
	p    *Process
	name string
}

func (d poolDriver) reach(do func()) func() error {
	return func() error {
		if d.p.w.pool.silent {
			return silent("pool " + d.name)
		}
		do()
		return nil
	}
}

func (d poolDriver) List(ctx context.Context) (entries []fleet.PoolEntry, err error) {
	w := d.p.w
	err = d.p.ask(ctx, "pool", d.reach(func() {
		for _, m := range w.machines {
			if !w.pool.in[m] {
				continue
			}
			e := fleet.PoolEntry{Address: m.Address, In: true}
			if w.PoolChecks {
				e.Health = map[bool]fleet.EntryHealth{true: fleet.EntryUp, false: fleet.EntryDown}[m.runsOwnSystem() &&
					!m.Sick]
			}
			entries = append(entries, e)
		}
	}))
	return entries, err
}

func (d poolDriver) Add(ctx context.Context, s pool.Server) error {
	w := d.p.w
	return d.p.change(ctx, "pool "+s.Name, d.reach(func() {
		m := w.machineAt(s.Address)
		d.p.judge(s.Name, m, "pool add").enterPool()
		w.pool.in[m], w.pool.known[m] = true, true
	}))
}

func (d poolDriver) Withdraw(ctx context.Context, s pool.Server) error {
	w := d.p.w
	return d.p.change(ctx, "pool "+s.Name, d.reach(func() {
		if m := w.machineAt(s.Address); w.pool.in[m] {
			d.p.judge(s.Name, m, "pool withdrawal").leavePool()
			delete(w.pool.in, m)
		}
	}))
}

func (poolDriver) Settle(ctx context.Context, _ pool.Server, _ func(string)) error {
	return sleep(ctx, time.Second)
}
