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

func planWithdrawal(np *nodePlan, pool string, risk Risk) *Step {
	if np.seen.WrongHost {
		np.needIdentity() // the entry at its address is another machine's
	}
	return np.add(ActPoolRemove, risk, "withdraw from pool "+pool+", and wait until its traffic has ended",
		Binding{Subject: pool})
}

// planLeavePools withdraws the node from every pool that has it, or may have.
func planLeavePools(np *nodePlan) {
	record := np.seen.Record
	for _, p := range np.b.snap.Pools {
		// A pool stays on the record until its traffic has ended, so an interrupted wait is waited again.
		recorded := slices.Contains(record.Pools, p.Name)
		listed := record.Hold(fleet.HoldTeardown) == nil && slices.Contains(np.seen.Want.Pools, p.Name)
		draining := slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool {
			return e.Draining && np.seen.Owns(e)
		})
		switch {
		case listedInAdvance(np, p.Name):
		case p.Problem != nil && (recorded || listed):
			np.guard(GuardPools, "it can't be withdrawn: %s", p.Problem.Reason)
		case recorded || draining || np.b.inPool(np.seen, p.Name) || np.hasStep(ActPoolAdd, p.Name):
			np.markOut(planWithdrawal(np, p.Name, Disruptive))
		}
	}
	for _, name := range record.Pools {
		if np.b.snap.Pool(name) == nil {
			planDropPool(np, name)
		}
	}
}

// planDropPool deals with a pool that is on the node's record, and is none of the inventory's under any name.
func planDropPool(np *nodePlan, name string) {
	np.guard(GuardPools,
		"it was put in pool %s, which the inventory no longer has, and which may still send it traffic; "+
			"define that pool again to withdraw it, or override this once to drop the pool from its record", name)
	np.add(ActSettle, Disruptive, "drop pool "+name+" from its record", Binding{Subject: name, DropPool: name})
}

// planWithdrawWhileDown withdraws a node that can't serve, where that leaves its pool a node that can.
func planWithdrawWhileDown(np *nodePlan) {
	for _, name := range np.seen.Pools {
		if othersServe(np, name) && slices.Contains(np.seen.Want.Pools, name) {
			planWithdrawal(np, name, Safe)
		}
	}
}

func othersServe(np *nodePlan, pool string) bool {
	return othersIn(np, pool, func(n *fleet.Node) bool { return n.Ailment() == "" })
}

// othersIn reports whether the pool has another entry that serves and is fit, and that this plan leaves in it.
func othersIn(np *nodePlan, pool string, fit func(*fleet.Node) bool) bool {
	return slices.ContainsFunc(np.b.snap.Pool(pool).Entries, func(e fleet.PoolEntry) bool {
		n, other := np.b.snap.Node(e.Node), np.b.byName[e.Node]
		if rate(np.b.snap, e).service != serving {
			return false
		}
		if n == nil {
			return true
		}
		return n != np.seen && n.Record.Phase == fleet.PhaseProvisioned && len(n.Record.Holds) == 0 && fit(n) &&
			(other == nil || other.goal.leaves == "" && !other.goal.builds)
	})
}

// listedInAdvance reports whether the pool's own configuration lists a node that is yet to be built.
func listedInAdvance(np *nodePlan, pool string) bool {
	record := np.seen.Record
	return np.goal.builds && !np.goal.retires && record.Phase != fleet.PhaseProvisioned && len(np.seen.Places) == 0 &&
		!slices.Contains(record.Pools, pool) && slices.Contains(np.seen.Want.Pools, pool)
}

// planWithdrawWhileBuilding keeps traffic off a node while it is built. It comes after the check of whose
// node this is, and empties a pool only of machines that were off, and so served nothing.
func planWithdrawWhileBuilding(np *nodePlan) {
	for _, name := range np.seen.Pools {
		if off := np.seen.Seen.Power == fleet.PowerOff; listedInAdvance(np, name) && (off || othersServe(np, name)) {
			planWithdrawal(np, name, Safe).Binding.MayEmpty = off
		}
	}
}

func planLeaveUnlistedPools(np *nodePlan) {
	for _, name := range np.seen.Pools {
		switch {
		case slices.Contains(np.seen.Want.Pools, name), np.hasStep(ActPoolRemove, name):
		case slices.Contains(np.seen.Record.Pools, name):
			planWithdrawal(np, name, Disruptive)
		default:
			np.note("in pool %s, though the inventory doesn't say so; left alone", name)
		}
	}
}

func poolsToEnter(np *nodePlan) []*inventory.Pool {
	var pools []*inventory.Pool
	for _, pool := range np.node.Pools {
		p, recorded := np.b.snap.Pool(pool.Name), slices.Contains(np.seen.Record.Pools, pool.Name)
		switch {
		case np.b.staysSilent(pool):
			// A silent pool doesn't hold up the repair of a node that it already has.
			if np.goal.builds || !recorded && np.b.req.Verb != Apply {
				guardSilentPool(np, p)
			}
		case !np.b.inPool(np.seen, pool.Name) || !recorded || np.hasStep(ActPoolRemove, pool.Name):
			pools = append(pools, pool)
		case np.goal.resumes && hasEntry(np, p, fleet.EntryUnsure, fleet.EntryDown, fleet.EntryDisabled):
			pools = append(pools, pool) // its wave has not ended until the pool sees it up
		}
	}
	return pools
}

// staysSilent reports whether the pool doesn't answer, and nothing in this plan would change that.
func (b *builder) staysSilent(pool *inventory.Pool) bool {
	return b.snap.Pool(pool.Name).Problem != nil && !b.hostComesUp(pool)
}

func guardSilentPool(np *nodePlan, p *fleet.Pool) {
	np.guard(GuardPools, "it can't enter its pool: %s", p.Problem.Reason)
}

// hasEntry reports whether the pool has one of those views of the node.
func hasEntry(np *nodePlan, p *fleet.Pool, views ...fleet.EntryHealth) bool {
	return slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool {
		return slices.Contains(views, e.Health) && np.seen.Owns(e)
	})
}

// hostComesUp reports whether the pool lives on a node that this plan builds or powers on.
func (all *nodePlans) hostComesUp(pool *inventory.Pool) bool {
	host := all.byName[pool.On]
	return host != nil && host.goal.enters && (host.goal.builds || host.seen.Seen.Power == fleet.PowerOff)
}

// linkPoolHosts keeps a pool's own node up while others enter or leave the pool.
func (b *builder) linkPoolHosts() {
	for _, np := range b.nodes {
		for _, s := range np.find(ActPoolAdd, ActPoolRemove) {
			pool := b.inv.Pools[s.Binding.Subject]
			host := b.byName[pool.On]
			switch {
			case host == nil, np.wave > 0 && host.wave > np.wave:
			case s.Action == ActPoolAdd && b.hostComesUp(pool):
				awaitPoolHost(np, s, host)
			case s.Action == ActPoolRemove:
				for _, own := range host.steps {
					mayStopPool := own.Binding.Kind != "" || own.Action == ActPowerSoft
					if mayStopPool && host.goal.leaves != "" && np.goal.leaves != "" {
						own.after(s)
					}
				}
			}
		}
	}
}

// guardUnknownMember keeps an unknown member in its cluster while a pool sends it traffic, since no record
// says how to put it back.
func guardUnknownMember(np *nodePlan, m fleet.Member) {
	key := fleet.EntryKey{Name: m.Name, Address: m.Address}
	for _, p := range np.b.snap.Pools {
		if slices.ContainsFunc(p.Entries, func(e fleet.PoolEntry) bool { return e.In && key.Owns(e, e.Node != "") }) {
			np.guard(GuardPools, "pool %s still sends traffic to %s; take it out there first", p.Name, m.Address)
		}
	}
}
