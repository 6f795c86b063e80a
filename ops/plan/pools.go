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
	return l.add(ActPoolRemove, risk, "withdraw from pool "+pool+", and wait until its traffic has ended", Binding{Subject: pool})
}

// leavePools withdraws the node from every pool that has it, or may have (R5).
func (l *lane) leavePools() {
	record := l.seen.Record
	for _, p := range l.b.snap.Pools {
		// A pool stays on the record until its traffic has ended, so an interrupted wait is waited again.
		recorded := slices.Contains(record.Pools, p.Name)
		listed := record.Hold(fleet.HoldTeardown) == nil && slices.Contains(l.seen.Want.Pools, p.Name)
		draining := slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool { return e.Node == l.name && e.Draining })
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
			l.guard(GuardPools, "it was put in pool %s, which the inventory no longer has; restore that to withdraw it", name)
		}
	}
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

// othersIn reports whether the pool has another entry that is fit, and that this plan leaves in it.
func (l *lane) othersIn(pool string, fit func(*fleet.Node) bool) bool {
	return slices.ContainsFunc(l.b.snap.Pool(pool).Entries, func(e fleet.PoolEntry) bool {
		n, other := l.b.snap.Node(e.Node), l.b.byName[e.Node]
		if !e.In || n == nil {
			return e.In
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
		}
	}
	return pools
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

// guardPools lets a pool be emptied only by a teardown of all its nodes.
func (b *builder) guardPools() {
	for _, p := range b.snap.Pools {
		var adds []*Step
		var leavers []*lane
		gone := map[string]bool{}
		for _, l := range b.lanes {
			for _, s := range l.find(ActPoolAdd, ActPoolRemove) {
				switch {
				case s.Binding.Subject != p.Name:
				case s.Action == ActPoolAdd && !l.retires && l.out == nil:
					adds = append(adds, s)
				case s.Action == ActPoolRemove && s.Risk != Safe:
					leavers = append(leavers, l)
					gone[l.name] = l.retires || !l.hasStep(ActPoolAdd, p.Name)
				}
			}
		}
		for _, l := range leavers {
			stays := slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool { return e.In && e.Node != l.name && !gone[e.Node] })
			if !stays && !b.req.Offline && (b.inPool(l.seen, p.Name) || l.retires) {
				l.leaveLast(p, adds)
			}
		}
	}
}

// leaveLast is a withdrawal that leaves none of the pool's present entries.
func (l *lane) leaveLast(p *fleet.Pool, adds []*Step) {
	steps := l.find(ActPoolRemove)
	s := steps[slices.IndexFunc(steps, func(s *Step) bool { return s.Binding.Subject == p.Name && s.Risk != Safe })]
	for _, add := range adds {
		s.after(add)
	}
	if len(adds) > 0 {
		return
	}
	s.Binding.MayEmpty = true
	wanted := slices.ContainsFunc(l.b.inv.Nodes, func(n *inventory.Node) bool {
		seen, other := l.b.snap.Node(n.Name), l.b.byName[n.Name]
		return slices.Contains(seen.Want.Pools, p.Name) && !n.Absent && seen.Record.Phase != fleet.PhaseRetired &&
			(other == nil || other.leaving != fleet.HoldTeardown)
	})
	if wanted || l.leaving != fleet.HoldTeardown {
		l.guard(GuardPools, "pool %s would be left empty", p.Name)
	}
}

// guardStranger keeps a stranger in its cluster while a pool sends it traffic, since no record
// says how to put it back.
func (l *lane) guardStranger(m fleet.Member) {
	for _, p := range l.b.snap.Pools {
		if slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool { return e.In && fleet.SameHost(e.Address, m.Address) }) {
			l.guard(GuardPools, "pool %s still sends traffic to %s; take it out there first", p.Name, m.Address)
		}
	}
}
