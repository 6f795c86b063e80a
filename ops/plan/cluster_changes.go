package plan

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// clusterChanges are what a plan does to one cluster, in the order in which it is done.
type clusterChanges struct {
	creator                                     *nodePlan
	starts, dead, joins, alive, downs, restarts []*nodePlan
}

func (b *builder) changesTo(c *fleet.Cluster) clusterChanges {
	var ch clusterChanges
	for _, np := range b.nodes {
		if len(np.steps) == 0 {
			continue
		}
		leaves := np.stepOn(c.Name, ActLeave) != nil
		if m := np.member(c); leaves && m != nil && (!m.Healthy && !b.req.Offline || m.Learner) && !np.goal.retires {
			ch.dead = append(ch.dead, np)
		} else if leaves {
			ch.alive = append(ch.alive, np)
		}
		rejoinsWhileDead := len(ch.dead) > 0 && ch.dead[len(ch.dead)-1] == np
		switch {
		case np.stepOn(c.Name, ActFound) != nil:
			ch.creator = np
		case np.stepOn(c.Name, ActRestart) != nil, slices.Contains(np.disturbs, c.Name) && planned(np.firstOut):
			ch.restarts = append(ch.restarts, np)
		case np.stepOn(c.Name, ActStart) != nil:
			ch.starts = append(ch.starts, np)
		case np.stepOn(c.Name, ActJoin) != nil && (!leaves || np.goal.retires || rejoinsWhileDead):
			ch.joins = append(ch.joins, np)
		case np.stepOn(c.Name, ActPowerOff, ActPowerSoft, ActPowerCycle, ActRescue) != nil:
			ch.downs = append(ch.downs, np)
		}
	}
	return ch
}

func (t *voteCount) addHealthy(np *nodePlan, id string) {
	if i := t.find(id); i >= 0 {
		t.voters[i].up, t.voters[i].healthy, t.voters[i].stopped = true, true, false
		return
	}
	if !np.isWorker() {
		t.voters = append(t.voters, voter{id: id, label: np.name, up: true, healthy: true})
	}
}

// linkCluster orders a cluster's changes and checks quorum after each: stopped members start,
// dead ones leave, new ones join, and only then do healthy ones go.
func (b *builder) linkCluster(c *fleet.Cluster) {
	if b.ending[c.Name] {
		b.quorum = append(b.quorum,
			countVotes(b.snap, c, b.req.Offline).String()+" now; afterwards the cluster is gone")
		b.linkEnding(c)
		return
	}
	ch := b.changesTo(c)
	t := countVotes(b.snap, c, b.req.Offline)
	before := t.String()
	if ch.creator != nil {
		b.guardCreation(c, ch.creator)
		t.addHealthy(ch.creator, ch.creator.voterID(c))
	}
	if first := b.byName[b.firstMember(c.Name)]; first != nil && first.finishesCreation {
		t.addHealthy(first, first.voterID(c))
	}
	for _, np := range ch.starts {
		t.addHealthy(np, np.voterID(c))
	}
	for _, np := range ch.dead {
		for _, started := range ch.starts {
			np.stepOn(c.Name, ActLeave).behind(started.memberStep)
		}
		checkRemoval(np, c, t, len(ch.starts) > 0)
	}
	for _, np := range ch.joins {
		linkJoin(np, c, t, ch)
	}
	linkWorkers(ch.joins)
	for _, np := range ch.alive {
		awaitReplacements(np, c)
		for _, other := range slices.Concat(ch.starts, ch.joins) {
			if !other.isWorker() {
				np.firstOut.after(other.ready)
			}
		}
		for _, dead := range ch.dead {
			if !dead.isWorker() {
				np.firstOut.after(dead.stepOn(c.Name, ActLeave))
			}
		}
	}
	// Nodes that come back go first, since each leaves the count as it found it.
	for _, comesBack := range []bool{true, false} {
		for _, np := range ch.alive {
			if back := np.goal.leaves == "" && np.stepOn(c.Name, ActJoin) != nil; back == comesBack {
				checkRemoval(np, c, t, ch.creator != nil || len(ch.starts) > 0)
				if back {
					noteQuorum(np, c, t)
					t.addHealthy(np, np.voterID(c))
				}
			}
		}
	}
	b.linkRestarts(c, t, ch)
	for _, np := range ch.downs {
		for _, other := range slices.Concat(ch.starts, ch.joins) {
			np.last().after(other.ready)
		}
		for _, other := range slices.Concat(ch.dead, ch.alive) {
			np.last().after(other.last())
		}
		if err := t.takeOut(np.voterID(c), false); err != nil {
			np.guard(GuardQuorum, "%v", err)
		}
	}
	if after := t.String(); after != before && c.Answered {
		text := fmt.Sprintf("%s now; afterwards %d of %d, where quorum needs %d", before,
			t.healthy(), len(t.voters), t.quorum(len(t.voters)))
		b.quorum = append(b.quorum, text)
		for _, np := range slices.Concat(ch.dead, ch.alive, ch.downs) {
			np.note("%s", text)
		}
	}
}

// awaitReplacements keeps a healthy voter that is absent in the inventory until the nodes that the
// inventory wants instead have joined, in this plan or a later one.
func awaitReplacements(np *nodePlan, c *fleet.Cluster) {
	if np.node == nil || !np.node.Absent || np.isWorker() || np.b.req.Verb != Apply && np.b.req.Verb != Retry {
		return
	}
	for _, n := range np.b.inv.Nodes {
		seen := np.b.snap.Node(n.Name)
		permanentVoter := seen.Want.Cluster == c.Name && !n.Absent && !n.Bootstrap && n.Member.Role != inventory.Worker
		if !permanentVoter || len(seen.Record.Holds) > 0 || seen.Membership == fleet.MemberVoter {
			continue
		}
		if other := np.b.byName[n.Name]; other != nil && planned(other.ready) {
			np.steps[0].after(other.ready)
		} else {
			np.postpone("a healthy voter leaves only after its replacement has joined; it waits for %s", n.Name)
		}
	}
}

func checkRemoval(np *nodePlan, c *fleet.Cluster, t *voteCount, comingUp bool) {
	if !c.Answered && !comingUp && !np.b.req.Offline {
		np.refuse("it can't leave cluster %s: %s", c.Name, whyNoAnswer(c))
		return
	}
	last := len(t.voters) == 1
	switch err := t.takeOut(np.voterID(c), true); {
	case err != nil && last:
		np.refuse("%v", err)
	case err != nil:
		np.guard(GuardQuorum, "%v", err)
	}
}

func whyNoAnswer(c *fleet.Cluster) string {
	if c.Problem != nil {
		return c.Problem.Reason
	}
	return "no member answers"
}

func linkJoin(np *nodePlan, c *fleet.Cluster, t *voteCount, ch clusterChanges) {
	b := np.b
	home := b.snap.Cluster(np.node.Cluster.Name) // c may be the etcd that is stacked on it
	first := b.firstMember(home.Name)
	switch {
	case first != "":
		if !awaitFirstMember(np, first) {
			return
		}
	case ch.creator != nil:
		np.memberStep.after(ch.creator.memberStep)
	case !pinned(home) && !b.onlyJoins(home.Name):
		awaitCreator(np, home, b.creators[home.Name])
		return
	}
	for _, other := range ch.starts {
		np.memberStep.behind(other.memberStep)
	}
	for _, other := range ch.dead {
		if !np.isWorker() && !other.isWorker() {
			np.memberStep.after(other.stepOn(c.Name, ActLeave))
		}
	}
	own := np.member(c)
	for _, m := range c.Members {
		// etcd takes one learner at a time, so one that is half-way in finishes first.
		switch other := b.byName[m.Node]; {
		case !m.Learner || own != nil && own.ID == m.ID:
		case other != nil && slices.Contains(ch.joins, other):
			if own == nil || !own.Learner {
				np.memberStep.behind(other.memberStep)
			}
		case !slices.ContainsFunc(ch.dead, func(d *nodePlan) bool { return d.voterID(c) == m.ID }):
			np.refuse("cluster %s takes one learner at a time, and has %s; finish its join, or: rackhand leave %[2]s",
				c.Name, m.Label())
		}
	}
	switch down := t.down(); {
	case own != nil && !own.Learner && !np.goal.builds, first != "":
	case !c.Answered && ch.creator == nil && len(ch.starts) == 0 && !b.req.Offline:
		np.refuse("it can't join cluster %s: %s", c.Name, whyNoAnswer(c))
	case len(down) > 0 && t.votes && !np.isWorker():
		np.guard(GuardQuorum,
			"%s, and a dead voter leaves before another joins; bring it back, mark it absent, or: rackhand leave %s",
			t, fleet.Fold(down))
	}
	t.addHealthy(np, np.voterID(c))
}

func awaitCreator(np *nodePlan, c *fleet.Cluster, creator string) {
	switch {
	case creator == "" && hasCreate(np):
		np.refuse("cluster %s is yet to be created, by a control-plane node that needs none of its members", c.Name)
	case creator == "":
		np.refuse("cluster %s is yet to be created, by a node that needs none of its members", c.Name)
	case c.Record != nil && (np.b.inv.Node(creator) == nil || len(np.b.snap.Node(creator).Record.Holds) > 0):
		np.refuse("%[1]s began to create cluster %[2]s, and is out. Once it is surely stopped: rackhand forget %[1]s",
			creator, c.Name)
	case np.b.byName[creator] != nil && np.b.refused[creator] == nil:
		np.postpone("waits for %s to create cluster %s", creator, c.Name)
	default:
		np.refuse("it needs %s to create cluster %s", creator, c.Name)
	}
}

// linkEnding stops no member until all are held and out of their pools.
func (b *builder) linkEnding(c *fleet.Cluster) {
	var ends, before []*Step
	for _, np := range b.nodes {
		if end := np.stepOn(c.Name, ActEnd); end != nil {
			ends = append(ends, end)
			if i := slices.Index(np.steps, end); i > 0 {
				before = append(before, np.steps[i-1])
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
