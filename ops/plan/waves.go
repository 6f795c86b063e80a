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
}

func (w Wave) String() string {
	text := fleet.Fold(w.Nodes)
	if w.Rack != "" {
		text += " (rack " + w.Rack + ")"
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

func (l *lane) rank() rank {
	if l.seen.Seen.Power == fleet.PowerOff {
		return alreadyOut
	}
	r := worker
	if len(l.seen.Record.Holds) > 0 && len(l.seen.Pools) == 0 {
		r = alreadyOut
	}
	for _, p := range l.seen.Places {
		switch {
		case p.Member.Votes() && p.Member.Leader:
			r = leader
		case p.Member.Votes() && !dead(p):
			r = max(r, follower)
		}
	}
	// A node that one cluster has given up on may still have a vote in another.
	if r == worker && slices.ContainsFunc(l.seen.Places, func(p fleet.Place) bool { return dead(p) || p.Member.Learner }) {
		return alreadyOut
	}
	return r
}

// formWaves orders the nodes that leave service for a while: workers rack by rack, then voters one by
// one, and leaders last. Nodes that are out already take nothing away, and so are in no wave.
func (b *builder) formWaves() {
	b.waves = nil
	var rolling, before []*lane
	for _, l := range b.lanes {
		switch {
		case len(l.steps) == 0:
		case l.resumes:
			before = append(before, l)
		case l.rolls && !l.retires && l.rank() > alreadyOut:
			rolling = append(rolling, l)
		}
	}
	// A node that an earlier run left half-way out goes before any other is taken out.
	whole := func(l *lane) bool { return l.seen.Record.Work == nil && l.seen.Record.Fault == nil }
	slices.SortStableFunc(rolling, func(x, y *lane) int {
		return cmp.Or(cmp.Compare(x.rank(), y.rank()), order(whole(x), whole(y)), naturalOrder(x.node.Rack, y.node.Rack))
	})
	for _, l := range rolling {
		if last := len(b.waves) - 1; last >= 0 && l.fits(b.waves[last]) {
			b.waves[last] = append(b.waves[last], l)
		} else {
			b.waves = append(b.waves, []*lane{l})
		}
		l.wave = len(b.waves)
	}
	b.linkWaves(before)
}

func (b *builder) linkWaves(before []*lane) {
	votersOut := slices.DeleteFunc(slices.Clone(before), func(l *lane) bool { return l.node.Cluster == nil || l.works() })
	for _, wave := range b.waves {
		for _, l := range wave {
			for _, other := range before {
				if b.req.MaxFailures == 0 {
					l.steps[0].after(other.last())
				} else {
					l.steps[0].behind(other.last())
				}
			}
			// However many failures are allowed, a second voter never goes while one is out.
			if l.rank() >= follower {
				for _, other := range votersOut {
					l.steps[0].after(other.last())
				}
				votersOut = []*lane{l}
			}
		}
		before = wave
	}
}

func (l *lane) fits(wave []*lane) bool {
	if l.rank() > worker || len(wave) >= l.b.req.MaxUnavailable || wave[0].node.Rack != l.node.Rack {
		return false
	}
	if slices.ContainsFunc(wave, func(other *lane) bool { return leansOn(l.node, other.name) || leansOn(other.node, l.name) }) {
		return false
	}
	return !slices.ContainsFunc(l.seen.Pools, func(pool string) bool {
		return !slices.ContainsFunc(l.b.snap.Pool(pool).Entries, func(e fleet.PoolEntry) bool {
			other := l.b.byName[e.Node]
			outside := other != l && (other == nil || other.wave != wave[0].wave)
			return outside && rate(l.b.snap, e).service == serving
		})
	})
}

func leansOn(n *inventory.Node, other string) bool {
	return slices.Contains(n.Needs, other) || slices.ContainsFunc(n.Pools, func(p *inventory.Pool) bool { return p.On == other })
}

// noteQuorum records how the cluster stands, given a tally in which the node is out.
func (l *lane) noteQuorum(c *fleet.Cluster, t *tally) {
	if m := l.member(c); m != nil && m.Votes() {
		l.quorum = append(l.quorum, fmt.Sprintf("%s keeps %d of %s, and needs %d", c.Name, t.healthy(), count(len(t.voters), "voter"), t.quorum(len(t.voters))))
	}
}

func (b *builder) describeWaves() []Wave {
	var waves []Wave
	for i, lanes := range b.waves {
		wave := Wave{Number: i + 1, Rack: lanes[0].node.Rack, Quorum: []string{}}
		for _, l := range lanes {
			wave.Nodes, wave.Quorum = append(wave.Nodes, l.name), append(wave.Quorum, l.quorum...)
		}
		waves = append(waves, wave)
	}
	return waves
}
