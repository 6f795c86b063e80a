package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// inPool reports whether the pool sends the node traffic. An offline plan goes by the record.
func (b *builder) inPool(n *fleet.Node, pool string) bool {
	if b.req.Offline {
		return slices.Contains(n.Record.Pools, pool)
	}
	return slices.Contains(n.Pools, pool)
}

func (b *builder) inAllPools(n *inventory.Node) bool {
	return !slices.ContainsFunc(n.Pools, func(p *inventory.Pool) bool { return !b.inPool(b.snap.Node(n.Name), p.Name) })
}

func (l *lane) hasStep(action Action, subject string) bool {
	return slices.ContainsFunc(l.steps, func(s *Step) bool { return s.Action == action && s.Binding.Subject == subject })
}

func (l *lane) withdraw(pool string, risk Risk) *Step {
	if l.seen.WrongHost {
		l.needIdentity() // the entry at its address is another machine's
	}
	return l.add(ActPoolRemove, risk, "withdraw from pool "+pool+", and wait until its traffic has ended", Binding{Subject: pool})
}

// leavePools withdraws the node from every pool that has it, or may have (R5).
func (l *lane) leavePools() {
	record := l.seen.Record
	for _, p := range l.b.snap.Pools {
		// A pool stays on the record until its traffic has ended, so an interrupted wait is waited again.
		recorded := slices.Contains(record.Pools, p.Name)
		listed := record.Hold(fleet.HoldTeardown) == nil && slices.Contains(l.seen.Want.Pools, p.Name)
		draining := slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool { return e.Draining && l.seen.Owns(e) })
		switch {
		case l.preset(p.Name):
		case p.Problem != nil && (recorded || listed):
			l.guard(GuardPools, "it can't be withdrawn: %s", p.Problem.Reason)
		case recorded || draining || l.b.inPool(l.seen, p.Name) || l.hasStep(ActPoolAdd, p.Name):
			l.markOut(l.withdraw(p.Name, Disruptive))
		}
	}
	for _, name := range record.Pools {
		if l.b.snap.Pool(name) == nil {
			l.dropPool(name)
		}
	}
}

// dropPool deals with a pool that is on the node's record, and is none of the inventory's under any name.
func (l *lane) dropPool(name string) {
	l.guard(GuardPools, "it was put in pool %s, which the inventory no longer has, and which may still send it traffic; "+
		"define that pool again to withdraw it, or override this once to drop the pool from its record", name)
	l.add(ActSettle, Disruptive, "drop pool "+name+" from its record", Binding{Subject: name, DropPool: name})
}

// sparePools withdraws a node that can't serve, where that leaves its pool a node that can.
func (l *lane) sparePools() {
	for _, name := range l.seen.Pools {
		if l.othersServe(name) && slices.Contains(l.seen.Want.Pools, name) {
			l.withdraw(name, Safe)
		}
	}
}

func (l *lane) othersServe(pool string) bool {
	return l.othersIn(pool, func(n *fleet.Node) bool { return n.Ailment() == "" })
}

// othersIn reports whether the pool has another entry that serves and is fit, and that this plan leaves in it.
func (l *lane) othersIn(pool string, fit func(*fleet.Node) bool) bool {
	return slices.ContainsFunc(l.b.snap.Pool(pool).Entries, func(e fleet.PoolEntry) bool {
		n, other := l.b.snap.Node(e.Node), l.b.byName[e.Node]
		if rate(l.b.snap, e).service != serving {
			return false
		}
		if n == nil {
			return true
		}
		return n != l.seen && n.Record.Phase == fleet.PhaseProvisioned && len(n.Record.Holds) == 0 && fit(n) &&
			(other == nil || other.leaving == "" && !other.builds)
	})
}

// preset reports whether the pool's own configuration lists a node that is yet to be built.
func (l *lane) preset(pool string) bool {
	record := l.seen.Record
	return l.builds && !l.retires && record.Phase != fleet.PhaseProvisioned && len(l.seen.Places) == 0 &&
		!slices.Contains(record.Pools, pool) && slices.Contains(l.seen.Want.Pools, pool)
}

// leavePresetPools keeps traffic off a node while it is built. It comes after the check of whose
// node this is (R10), and empties a pool only of machines that were off, and so served nothing.
func (l *lane) leavePresetPools() {
	for _, name := range l.seen.Pools {
		if off := l.seen.Seen.Power == fleet.PowerOff; l.preset(name) && (off || l.othersServe(name)) {
			l.withdraw(name, Safe).Binding.MayEmpty = off
		}
	}
}

func (l *lane) leaveUnlistedPools() {
	for _, name := range l.seen.Pools {
		switch {
		case slices.Contains(l.seen.Want.Pools, name):
		case slices.Contains(l.seen.Record.Pools, name):
			l.withdraw(name, Disruptive)
		default:
			l.note("in pool %s, though the inventory doesn't say so; left alone", name)
		}
	}
}

func (l *lane) poolsToEnter() []*inventory.Pool {
	var pools []*inventory.Pool
	for _, pool := range l.node.Pools {
		p, recorded := l.b.snap.Pool(pool.Name), slices.Contains(l.seen.Record.Pools, pool.Name)
		switch {
		case p.Problem != nil && !l.b.hostComesUp(pool):
			// R1: a silent pool doesn't hold up the repair of a node that it already has.
			if l.builds || !recorded && l.b.req.Verb != Apply {
				l.guard(GuardPools, "it can't enter its pool: %s", p.Problem.Reason)
			}
		case !l.b.inPool(l.seen, pool.Name) || !recorded || l.hasStep(ActPoolRemove, pool.Name):
			pools = append(pools, pool)
		case l.resumes && l.hasEntry(p, fleet.EntryUnsure, fleet.EntryDown, fleet.EntryDisabled):
			pools = append(pools, pool) // its wave has not ended until the pool sees it up
		}
	}
	return pools
}

// hasEntry reports whether the pool has one of those views of the node.
func (l *lane) hasEntry(p *fleet.Pool, views ...fleet.EntryHealth) bool {
	return slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool {
		return slices.Contains(views, e.Health) && l.seen.Owns(e)
	})
}

// hostComesUp reports whether the pool lives on a node that this plan builds or powers on.
func (b *builder) hostComesUp(pool *inventory.Pool) bool {
	host := b.byName[pool.On]
	return host != nil && host.entering && (host.builds || host.seen.Seen.Power == fleet.PowerOff)
}

// linkPoolHosts keeps a pool's own node up while others enter or leave the pool.
func (b *builder) linkPoolHosts() {
	for _, l := range b.lanes {
		for _, s := range l.find(ActPoolAdd, ActPoolRemove) {
			pool := b.inv.Pools[s.Binding.Subject]
			host := b.byName[pool.On]
			switch {
			case host == nil, l.wave > 0 && host.wave > l.wave:
			case s.Action == ActPoolAdd && b.hostComesUp(pool):
				for _, healthy := range host.find(ActHealth) {
					s.after(healthy)
				}
			case s.Action == ActPoolRemove:
				for _, own := range host.find(ActRun, ActUpload, ActNetboot, ActPowerSoft) {
					if host.leaving != "" && l.leaving != "" {
						own.after(s)
					}
				}
			}
		}
	}
}

// guardStranger keeps a stranger in its cluster while a pool sends it traffic, since no record
// says how to put it back.
func (l *lane) guardStranger(m fleet.Member) {
	key := fleet.EntryKey{Name: m.Name, Address: m.Address}
	for _, p := range l.b.snap.Pools {
		if slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool { return e.In && key.Owns(e, e.Node != "") }) {
			l.guard(GuardPools, "pool %s still sends traffic to %s; take it out there first", p.Name, m.Address)
		}
	}
}
