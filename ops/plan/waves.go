package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Wave is the nodes that a rolling run has out of service at one time.
type Wave struct {
	Number int      `json:"number"`
	Nodes  []string `json:"nodes"`
	Rack   string   `json:"rack,omitempty"`
	// Quorum says how each cluster stands while the wave's voter is out.
	Quorum []string `json:"quorum"`
	// Canary says that a failure in this wave stops the run, however many are allowed.
	Canary bool `json:"canary,omitempty"`
}

func (w Wave) String() string {
	text := fleet.Fold(w.Nodes)
	if w.Rack != "" {
		text += " (rack " + w.Rack + ")"
	}
	if w.Canary {
		text += ", canary"
	}
	if len(w.Quorum) > 0 {
		text += ": " + strings.Join(w.Quorum, "; ")
	}
	return text
}

// A rank is how much rests on a node.
type rank int

const (
	alreadyOut rank = iota
	worker
	follower
	leader
)

func rankOf(np *nodePlan) rank {
	if np.seen.Seen.Power == fleet.PowerOff {
		// A change must not reach a whole rack at once because that is off. But voters need each other to come up.
		if np.goal.pass != nil && len(np.disturbs) == 0 {
			return worker
		}
		return alreadyOut
	}
	r := worker
	if len(np.seen.Record.Holds) > 0 && len(np.seen.Pools) == 0 {
		r = alreadyOut
	}
	for _, p := range np.seen.Places {
		switch {
		case p.Member.Votes() && p.Member.Leader:
			r = leader
		case p.Member.Votes() && !dead(p):
			r = max(r, follower)
		}
	}
	// A node that one cluster has given up on may still have a vote in another.
	if r == worker && slices.ContainsFunc(np.seen.Places, func(p fleet.Place) bool {
		return dead(p) || p.Member.Learner
	}) {
		return alreadyOut
	}
	return r
}

// A rollout is the waves of one draft.
type rollout struct {
	req   *Request
	waves [][]*nodePlan
}

// formWaves orders the nodes that leave service for a while: workers rack by rack, then voters one by
// one, and leaders last. Nodes that are out already take nothing away, and so are in no wave.
func (ro *rollout) formWaves(nodes []*nodePlan) {
	var rolling, before []*nodePlan
	for _, np := range nodes {
		switch {
		case len(np.steps) == 0:
		case np.goal.rolls && !np.goal.retires && rankOf(np) > alreadyOut:
			rolling = append(rolling, np)
		case np.goal.resumes:
			before = append(before, np)
		}
	}
	// A node that an earlier run left half-way out goes before any other is taken out.
	whole := func(np *nodePlan) bool { return np.seen.Record.Work == nil && np.seen.Record.Fault == nil }
	slices.SortStableFunc(rolling, func(x, y *nodePlan) int {
		return cmp.Or(falseFirst(y.goal.resumes, x.goal.resumes), cmp.Compare(orderOf(x), orderOf(y)),
			falseFirst(whole(x), whole(y)), cmp.Compare(paceName(x), paceName(y)), naturalOrder(x.node.Rack, y.node.Rack))
	})
	// A canary that has had its change, but was never seen to be well, is the canary still.
	unproven := slices.DeleteFunc(slices.Clone(before), func(np *nodePlan) bool { return np.goal.pass == nil })
	paces := ro.paces(slices.Concat(unproven, rolling))
	for _, np := range unproven {
		p := paces[paceName(np)]
		if np.canary = len(p.canaries) < p.canary; np.canary {
			p.canaries = append(p.canaries, np)
		}
	}
	for _, np := range rolling {
		p := paces[paceName(np)]
		if np.canary = len(p.canaries) < p.canary; np.canary {
			p.canaries = append(p.canaries, np)
		} else {
			p.others = append(p.others, np)
		}
		if last := len(ro.waves) - 1; last >= 0 && len(ro.waves[last]) < p.width && fitsWave(np, ro.waves[last]) {
			ro.waves[last] = append(ro.waves[last], np)
		} else {
			ro.waves = append(ro.waves, []*nodePlan{np})
		}
		np.wave = len(ro.waves)
	}
	ro.linkWaves(before)
	for _, p := range paces {
		p.planPause()
	}
}

// orderOf is the rank, unless a task wants the workers last.
func orderOf(np *nodePlan) rank {
	r, p := rankOf(np), np.goal.pass
	if r == worker && p != nil && p.task != nil && p.task.VotersFirst {
		return leader + 1
	}
	return r
}

func (ro *rollout) linkWaves(before []*nodePlan) {
	votersOut := slices.DeleteFunc(slices.Clone(before), func(np *nodePlan) bool {
		return np.node.Cluster == nil || np.isWorker()
	})
	for _, wave := range ro.waves {
		for _, np := range wave {
			for _, other := range before {
				if ro.req.MaxFailures == 0 || other.canary {
					np.steps[0].after(other.last())
				} else {
					np.steps[0].behind(other.last())
				}
			}
			// However many failures are allowed, a second voter never goes while one is out.
			if rankOf(np) >= follower {
				for _, other := range votersOut {
					np.steps[0].after(other.last())
				}
				votersOut = []*nodePlan{np}
			}
		}
		before = wave
	}
}

func fitsWave(np *nodePlan, wave []*nodePlan) bool {
	first := wave[0]
	alike := first.node.Rack == np.node.Rack && first.canary == np.canary && paceName(first) == paceName(np)
	if rankOf(np) > worker || rankOf(first) > worker || !alike || first.goal.resumes != np.goal.resumes {
		return false
	}
	if slices.ContainsFunc(wave, func(other *nodePlan) bool {
		return dependsOn(np, other.name) || dependsOn(other, np.name)
	}) {
		return false
	}
	return !slices.ContainsFunc(np.seen.Pools, func(pool string) bool {
		return !slices.ContainsFunc(np.b.snap.Pool(pool).Entries, func(e fleet.PoolEntry) bool {
			other := np.b.byName[e.Node]
			outside := other != np && (other == nil || other.wave != wave[0].wave)
			return outside && rate(np.b.snap, e).service == serving
		})
	})
}

func dependsOn(np *nodePlan, other string) bool {
	return slices.Contains(np.node.Needs, other) ||
		slices.ContainsFunc(np.node.Pools, func(p *inventory.Pool) bool { return p.On == other }) ||
		slices.ContainsFunc(np.secretUses, func(use secretUse) bool { return use.source == other })
}

// noteQuorum records how the cluster stands, given a vote count in which the node is out.
func noteQuorum(np *nodePlan, c *fleet.Cluster, t *voteCount) {
	if m := np.member(c); m != nil && m.Votes() {
		np.quorum = append(np.quorum,
			fmt.Sprintf("%s keeps %d of %s, and needs %d", c.Name, t.healthy(),
				count(len(t.voters), "voter"), t.quorum(len(t.voters))))
	}
}

func (ro *rollout) describeWaves() []Wave {
	var waves []Wave
	for i, members := range ro.waves {
		wave := Wave{Number: i + 1, Rack: members[0].node.Rack, Quorum: []string{}, Canary: members[0].canary}
		for _, np := range members {
			wave.Nodes, wave.Quorum = append(wave.Nodes, np.name), append(wave.Quorum, np.quorum...)
		}
		waves = append(waves, wave)
	}
	return waves
}
