package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// The pools guard: an entry is withdrawn only if another stays that serves at least as well.
// So the last healthy node stays in, while a dead one can always go.

// service is how well a pool's entry serves.
type service int

const (
	idle     service = iota // it answers no request
	degraded                // something is wrong with it, but it may answer some
	serving                 // nothing is known to be wrong
)

// A rating is an entry's service, with the evidence.
type rating struct {
	fleet.PoolEntry
	service service
	// why completes a sentence that starts with the entry's name. It is empty for one that surely serves.
	why string
	// unproven says that the service is assumed. A plan goes by it, but a withdrawal waits for proof.
	unproven bool
}

func rate(snap *fleet.Snapshot, e fleet.PoolEntry) rating {
	n := snap.Node(e.Node)
	observed := n != nil && !n.Seen.At.IsZero()
	r := rating{PoolEntry: e, service: serving}
	switch {
	case !e.In:
		r.service = idle
	case observed && n.Seen.Power == fleet.PowerOff && !n.Seen.SSH.OK:
		r.service, r.why = idle, "is powered off"
	case e.Health == fleet.EntryDown:
		r.service, r.why = idle, "fails the pool's health check"
	case e.Health == fleet.EntryDisabled:
		r.service, r.why = idle, "has weight 0, or is disabled in the pool"
	case n != nil && !observed && n.Record.Hold(fleet.HoldOff) != nil:
		r.service, r.why, r.unproven = idle, "was powered off", true
	case n != nil && !observed:
		r.why, r.unproven = "was not checked", true
	case observed && whyDegraded(n, e) != "":
		r.service, r.why = degraded, whyDegraded(n, e)
	case e.Health == fleet.EntryUnsure:
		r.why, r.unproven = "is yet to pass the pool's health check", true
	}
	return r
}

// whyDegraded says why a node that is not known to be down may not serve.
func whyDegraded(n *fleet.Node, e fleet.PoolEntry) string {
	// The pool's own check says more than a login that doesn't work, or a record that is missing.
	vouched := e.Health == fleet.EntryUp
	switch {
	case vouched && n.Seen.SSH.Problem != nil:
		return ""
	case n.Ailment() != "":
		return "is unhealthy (" + n.Ailment() + ")"
	case !vouched && n.Record.Phase != fleet.PhaseProvisioned:
		return "is not built"
	}
	return ""
}

// atStake is the service that a pool loses with the entry. In doubt, that is the most that it could be.
func atStake(snap *fleet.Snapshot, r rating) service {
	n := snap.Node(r.Node)
	// A node that is being rebuilt has its health checks run no more, but serves until it is withdrawn.
	rebuilding := r.service == degraded && n.Record.Phase == fleet.PhaseProvisioning && n.Ailment() == ""
	if r.unproven || rebuilding {
		return serving
	}
	return r.service
}

// CheckPool returns the entries that are proven to serve the pool at least as well as the node does, or
// an error if there is none. It returns neither if the node serves nothing. The plan was made from planned.
func CheckPool(planned, now *fleet.Snapshot, pool, node string) ([]fleet.PoolEntry, error) {
	p, n := now.Pool(pool), now.Node(node)
	if !p.Answered {
		return nil, errors.New(cmp.Or(p.Problem, &fleet.Problem{Reason: "pool " + pool + " was not read"}).Reason)
	}
	stake := idle
	var others []rating
	for _, e := range p.Entries {
		if n.Owns(e) {
			stake = max(stake, atStake(now, rate(now, e)))
		} else if e.In {
			others = append(others, rate(now, e))
		}
	}
	if stake == idle {
		return nil, nil
	}
	if before := planned.Node(node); before.Record.Phase != n.Record.Phase && before.Ailment() != "" {
		stake = degraded // its rebuild has begun, which hides the check that it failed
	}
	var relief []fleet.PoolEntry
	for _, r := range others {
		if r.service >= stake && !r.unproven {
			relief = append(relief, r.PoolEntry)
		}
	}
	if len(relief) == 0 {
		return nil, errors.New(leftWithout(pool, n, others))
	}
	return relief, nil
}

// leftWithout says what is wrong with the entries that would stay without the node.
func leftWithout(pool string, n *fleet.Node, staying []rating) string {
	const mostNamed = 3
	var reasons []string
	for _, r := range staying {
		if len(reasons) == mostNamed {
			reasons = append(reasons, "and so on")
			break
		}
		if !n.Owns(r.PoolEntry) {
			reasons = append(reasons, cmp.Or(r.Node, r.Name, r.Address)+" "+r.why)
		}
	}
	if len(reasons) == 0 {
		return fmt.Sprintf("pool %s would be left empty", pool)
	}
	return fmt.Sprintf("pool %s would be left with nothing that serves: %s; bring another entry up first",
		pool, strings.Join(reasons, ", "))
}

// poolChange is what a plan does to one pool.
type poolChange struct {
	b    *builder
	pool *fleet.Pool

	leavers []*nodePlan
	// arrivals are the nodes that are in the pool, and healthy, once their steps are done.
	arrivals []*nodePlan
	// staying are the entries that are in, and that the plan doesn't take out for good.
	staying []rating
	stakes  map[string]service // by node
	// retired says that the plan tears down every node that the inventory wants in the pool.
	retired bool
}

func (b *builder) guardPools() {
	for _, p := range b.snap.Pools {
		c := b.changeTo(p)
		c.holdWaves()
		for _, np := range c.leavers {
			if !b.req.Offline {
				c.guard(np)
			}
		}
		c.notePowerCuts()
	}
}

func (b *builder) changeTo(p *fleet.Pool) *poolChange {
	c := &poolChange{b: b, pool: p, stakes: map[string]service{}}
	gone := map[string]bool{}
	for _, np := range b.nodes {
		adds := np.hasStep(ActPoolAdd, p.Name)
		if withdrawalStep(np, p) != nil {
			c.leavers = append(c.leavers, np)
			gone[np.name] = np.goal.retires || !adds
		}
		recovers := planned(np.ready) && slices.Contains(np.seen.Pools, p.Name) && !np.hasStep(ActPoolRemove, p.Name)
		if !np.goal.retires && (adds || recovers) && !staysDisabled(np, p) {
			c.arrivals = append(c.arrivals, np)
		}
	}
	for _, e := range p.Entries {
		r := rate(b.snap, e)
		c.stakes[e.Node] = max(c.stakes[e.Node], atStake(b.snap, r))
		if e.In && !gone[e.Node] {
			c.staying = append(c.staying, r)
		}
	}
	c.retired = !slices.ContainsFunc(b.snap.Nodes, func(n *fleet.Node) bool {
		np := b.byName[n.Name]
		goes := b.inv.Node(n.Name).Absent || n.Record.Phase == fleet.PhaseRetired ||
			np != nil && np.goal.leaves == fleet.HoldTeardown
		return !goes && slices.Contains(n.Want.Pools, p.Name)
	})
	return c
}

// withdrawalStep is the step that takes the node out of the pool on purpose, and not as a repair.
func withdrawalStep(np *nodePlan, p *fleet.Pool) *Step {
	for _, s := range np.find(ActPoolRemove) {
		if s.Binding.Subject == p.Name && s.Risk != Safe {
			return s
		}
	}
	return nil
}

func poolAddStep(np *nodePlan, p *fleet.Pool) *Step {
	for _, s := range np.find(ActPoolAdd) {
		if s.Binding.Subject == p.Name {
			return s
		}
	}
	return nil
}

// staysDisabled reports whether an operator has set the node to get no traffic, which no step undoes.
// In a resumed run that can't be told from a node that its restart left so.
func staysDisabled(np *nodePlan, p *fleet.Pool) bool {
	return !np.goal.resumes && hasEntry(np, p, fleet.EntryDisabled)
}

// holdWaves keeps each wave open until the pool sees its nodes up.
func (c *poolChange) holdWaves() {
	for _, np := range c.arrivals {
		if s := poolAddStep(np, c.pool); s != nil && (np.wave > 0 || np.goal.resumes) {
			s.Binding.MustServe = !s.Binding.Early
		}
	}
}

// stake is the service that the pool loses with the node.
func (c *poolChange) stake(np *nodePlan) service {
	stake, known := c.stakes[np.name]
	switch {
	case np.goal.retires:
		return serving // it may be yet to be built
	case !slices.Contains(np.seen.Pools, c.pool.Name):
		return idle
	case !known:
		return serving // it shares its address, and so its entry, with another node
	}
	return stake
}

// hasStandIn reports whether another entry stays that serves at least as well as the node.
func (c *poolChange) hasStandIn(np *nodePlan) bool {
	stake := c.stake(np)
	// An override must also cover what the step would find out only when it runs.
	needsProof := c.b.req.forces(GuardPools)
	return stake == idle || slices.ContainsFunc(c.staying, func(r rating) bool {
		return r.service >= stake && (!r.unproven || !needsProof) && !np.seen.Owns(r.PoolEntry)
	})
}

func (c *poolChange) guard(np *nodePlan) {
	s := withdrawalStep(np, c.pool)
	switch {
	case c.retired && np.goal.leaves == fleet.HoldTeardown && len(c.arrivals) == 0:
		s.Binding.MayEmpty = true
	case c.hasStandIn(np):
	case c.awaitArrivals(np, s):
	default:
		s.Binding.MayEmpty = true
		np.guard(GuardPools, "%s", leftWithout(c.pool.Name, np.seen, c.staying))
	}
}

// awaitArrivals puts a withdrawal after the nodes that the plan brings in, and reports whether there is any.
func (c *poolChange) awaitArrivals(np *nodePlan, withdrawal *Step) bool {
	found := false
	for _, other := range c.arrivals {
		// One that goes out too can stand in only if it is back before this one's wave.
		if other == np || other.firstOut != nil && other.wave >= np.wave {
			continue
		}
		found = true
		if s := poolAddStep(other, c.pool); s != nil {
			s.Binding.MustServe = !s.Binding.Early
			withdrawal.after(s)
		} else {
			withdrawal.after(other.ready)
		}
	}
	return found
}

// notePowerCuts warns of what the power commands do, since they go to the BMC with no withdrawal.
func (c *poolChange) notePowerCuts() {
	cut := map[string]bool{}
	for _, np := range c.b.nodes {
		cut[np.name] = slices.ContainsFunc(np.steps, func(s *Step) bool {
			return s.Binding.Hold == fleet.HoldOff || s.Action == ActPowerCycle
		})
	}
	othersServe := slices.ContainsFunc(c.staying, func(r rating) bool { return r.service > idle && !cut[r.Node] })
	for _, np := range c.b.nodes {
		switch {
		case !cut[np.name] || !slices.Contains(np.seen.Pools, c.pool.Name) || withdrawalStep(np, c.pool) != nil:
		case othersServe || c.stake(np) == idle:
			np.note("still in a pool, so requests may fail. To prevent that, first: rackhand drain %s", theseNodes)
		default:
			np.note("this leaves pool %s with nothing that serves, so every request will fail", c.pool.Name)
		}
	}
}
