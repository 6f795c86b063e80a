package plan

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// changes are what a plan does to one cluster, in the order in which it is done.
type changes struct {
	founder                                     *lane
	starts, dead, joins, alive, downs, restarts []*lane
}

func (b *builder) changesTo(c *fleet.Cluster) changes {
	var ch changes
	for _, l := range b.lanes {
		if len(l.steps) == 0 {
			continue
		}
		leaves := l.stepOn(c.Name, ActLeave) != nil
		if m := l.member(c); leaves && m != nil && (!m.Healthy && !b.req.Offline || m.Learner) && !l.retires {
			ch.dead = append(ch.dead, l)
		} else if leaves {
			ch.alive = append(ch.alive, l)
		}
		switch {
		case l.stepOn(c.Name, ActFound) != nil:
			ch.founder = l
		case l.stepOn(c.Name, ActRestart) != nil:
			ch.restarts = append(ch.restarts, l)
		case l.stepOn(c.Name, ActStart) != nil:
			ch.starts = append(ch.starts, l)
		case l.stepOn(c.Name, ActJoin) != nil && (!leaves || l.retires || len(ch.dead) > 0 && ch.dead[len(ch.dead)-1] == l):
			ch.joins = append(ch.joins, l)
		case l.stepOn(c.Name, ActPowerOff, ActPowerSoft, ActPowerCycle) != nil:
			ch.downs = append(ch.downs, l)
		}
	}
	return ch
}

func (l *lane) stepOn(cluster string, actions ...Action) *Step {
	for _, s := range l.find(actions...) {
		if s.Binding.Subject == cluster || slices.Contains(s.Binding.Clusters, cluster) {
			return s
		}
	}
	return nil
}

func (l *lane) member(c *fleet.Cluster) *fleet.Member {
	if l.seen == nil {
		var id string
		if last := l.last(); last != nil {
			id = last.Binding.MemberID
		}
		if i := slices.IndexFunc(c.Members, func(m fleet.Member) bool { return m.ID == id }); i >= 0 {
			return &c.Members[i]
		}
	} else if p := l.seen.Place(c.Name); p != nil {
		return p.Member
	}
	return nil
}

// voterID is the lane's key in a tally. A node that is yet to join goes by its name.
func (l *lane) voterID(c *fleet.Cluster) string {
	if m := l.member(c); m != nil {
		return m.ID
	}
	return l.name
}

func (t *tally) bringIn(l *lane, id string) {
	if i := t.find(id); i >= 0 {
		t.voters[i].up, t.voters[i].healthy, t.voters[i].stopped = true, true, false
		return
	}
	if !l.works() {
		t.voters = append(t.voters, voter{id: id, label: l.name, up: true, healthy: true})
	}
}

// linkCluster orders a cluster's changes and checks quorum after each (R7): stopped members start,
// dead ones leave, new ones join, and only then do healthy ones go.
func (b *builder) linkCluster(c *fleet.Cluster) {
	if b.ending[c.Name] {
		b.quorum = append(b.quorum, newTally(b.snap, c, b.req.Offline).String()+" now; afterwards the cluster is gone")
		b.linkEnding(c)
		return
	}
	ch := b.changesTo(c)
	t := newTally(b.snap, c, b.req.Offline)
	before := t.String()
	if ch.founder != nil {
		b.guardFounding(c, ch.founder)
		t.bringIn(ch.founder, ch.founder.voterID(c))
	}
	for _, l := range ch.starts {
		t.bringIn(l, l.voterID(c))
	}
	for _, l := range ch.dead {
		for _, started := range ch.starts {
			l.stepOn(c.Name, ActLeave).behind(started.voter)
		}
		l.checkRemoval(c, t, len(ch.starts) > 0)
	}
	for _, l := range ch.joins {
		l.linkJoin(c, t, ch)
	}
	for _, l := range ch.alive {
		l.awaitReplacements(c)
		for _, other := range slices.Concat(ch.starts, ch.joins) {
			if !other.works() {
				l.out.after(other.ready)
			}
		}
		for _, dead := range ch.dead {
			if !dead.works() {
				l.out.after(dead.stepOn(c.Name, ActLeave))
			}
		}
	}
	// Nodes that come back go first, since each leaves the count as it found it.
	for _, comesBack := range []bool{true, false} {
		for _, l := range ch.alive {
			if back := l.leaving == "" && l.stepOn(c.Name, ActJoin) != nil; back == comesBack {
				if l.checkRemoval(c, t, ch.founder != nil || len(ch.starts) > 0); back {
					l.noteQuorum(c, t)
					t.bringIn(l, l.voterID(c))
				}
			}
		}
	}
	b.linkRestarts(c, t, ch)
	for _, l := range ch.downs {
		for _, other := range slices.Concat(ch.starts, ch.joins) {
			l.last().after(other.ready)
		}
		for _, other := range slices.Concat(ch.dead, ch.alive) {
			l.last().after(other.last())
		}
		if err := t.takeOut(l.voterID(c), false); err != nil {
			l.guard(GuardQuorum, "%v", err)
		}
	}
	if after := t.String(); after != before && c.Answered {
		text := fmt.Sprintf("%s now; afterwards %d of %d, where quorum needs %d", before, t.healthy(), len(t.voters), t.quorum(len(t.voters)))
		b.quorum = append(b.quorum, text)
		for _, l := range slices.Concat(ch.dead, ch.alive, ch.downs) {
			l.note("%s", text)
		}
	}
}

// awaitReplacements keeps a healthy voter that is absent in the inventory until the nodes that the
// inventory wants instead have joined, in this plan or a later one (R7).
func (l *lane) awaitReplacements(c *fleet.Cluster) {
	if l.node == nil || !l.node.Absent || l.works() || l.b.req.Verb != Apply && l.b.req.Verb != Retry {
		return
	}
	for _, n := range l.b.inv.Nodes {
		seen := l.b.snap.Node(n.Name)
		if seen.Want.Cluster != c.Name || n.Absent || n.Bootstrap || n.Member.Role == inventory.Worker || len(seen.Record.Holds) > 0 || seen.Membership == fleet.MemberVoter {
			continue
		}
		if other := l.b.byName[n.Name]; other != nil && planned(other.ready) {
			l.steps[0].after(other.ready)
		} else {
			l.postpone("a healthy voter leaves only after its replacement has joined; it waits for %s", n.Name)
		}
	}
}

func (l *lane) checkRemoval(c *fleet.Cluster, t *tally, comingUp bool) {
	if !c.Answered && !comingUp && !l.b.req.Offline {
		l.refuse("it can't leave cluster %s: %s", c.Name, whySilent(c))
		return
	}
	last := len(t.voters) == 1
	switch err := t.takeOut(l.voterID(c), true); {
	case err != nil && last:
		l.refuse("%v", err)
	case err != nil:
		l.guard(GuardQuorum, "%v", err)
	}
}

func whySilent(c *fleet.Cluster) string {
	if c.Problem != nil {
		return c.Problem.Reason
	}
	return "no member answers"
}

func (l *lane) linkJoin(c *fleet.Cluster, t *tally, ch changes) {
	b := l.b
	if ch.founder != nil {
		l.voter.after(ch.founder.voter)
	} else if founder := b.founders[c.Name]; (c.Record == nil || c.Record.ID == "") && !b.isKubernetes(l.node.Cluster.Name) {
		l.awaitFounder(c, founder)
		return
	}
	for _, other := range ch.starts {
		l.voter.behind(other.voter)
	}
	for _, other := range ch.dead {
		if !l.works() && !other.works() {
			l.voter.after(other.stepOn(c.Name, ActLeave))
		}
	}
	own := l.member(c)
	for _, m := range c.Members {
		// etcd takes one learner at a time, so one that is half-way in finishes first.
		switch other := b.byName[m.Node]; {
		case !m.Learner || own != nil && own.ID == m.ID:
		case other != nil && slices.Contains(ch.joins, other):
			if own == nil || !own.Learner {
				l.voter.behind(other.voter)
			}
		case !slices.ContainsFunc(ch.dead, func(d *lane) bool { return d.voterID(c) == m.ID }):
			l.refuse("cluster %s takes one learner at a time, and has %s; finish its join, or: rackhand leave %[2]s", c.Name, m.Label())
		}
	}
	switch down := t.down(); {
	case own != nil && !own.Learner && !l.builds:
	case !c.Answered && ch.founder == nil && len(ch.starts) == 0 && !b.req.Offline:
		l.refuse("it can't join cluster %s: %s", c.Name, whySilent(c))
	case len(down) > 0 && t.votes && !l.works():
		l.guard(GuardQuorum, "%s, and a dead voter leaves before another joins; bring it back, mark it absent, or: rackhand leave %s", t, fleet.Fold(down))
	}
	t.bringIn(l, l.voterID(c))
}

func (l *lane) awaitFounder(c *fleet.Cluster, founder string) {
	switch {
	case founder == "":
		l.refuse("cluster %s is yet to be founded, by a node that needs none of its members", c.Name)
	case c.Record != nil && (l.b.inv.Node(founder) == nil || len(l.b.snap.Node(founder).Record.Holds) > 0):
		l.refuse("%[1]s began to found cluster %[2]s, and is out. Once it is surely stopped: rackhand forget %[1]s", founder, c.Name)
	case l.b.byName[founder] != nil && l.b.refused[founder] == nil:
		l.postpone("waits for %s to found cluster %s", founder, c.Name)
	default:
		l.refuse("it needs %s to found cluster %s", founder, c.Name)
	}
}

// linkEnding stops no member until all are held and out of their pools.
func (b *builder) linkEnding(c *fleet.Cluster) {
	var ends, before []*Step
	for _, l := range b.lanes {
		if end := l.stepOn(c.Name, ActEnd); end != nil {
			ends = append(ends, end)
			if i := slices.Index(l.steps, end); i > 0 {
				before = append(before, l.steps[i-1])
			}
		}
	}
	if len(ends) > 0 {
		b.warn("this ends cluster %s, and its data", c.Name)
	}
	for _, end := range ends {
		for _, s := range before {
			end.after(s)
		}
	}
}
