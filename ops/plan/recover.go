package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// A recovery has three parts, and the cluster's record says which one a stopped run goes on with:
//
//  1. Back up the freshest survivor, and stop every member. Nothing is on record, and apply can undo it.
//  2. Restore one member under a new cluster ID. The record says Restoring, and only recover goes on.
//  3. Set each other member's data aside, and join it. The new ID is pinned, and apply can do this too.
//
// Every member has a destructive step until part 3, and none has one then, so one --confirm fits all three.
type recoveryPlan struct {
	*builder
	c *fleet.Cluster
	// members are the nodes that may hold data of the cluster.
	members []*nodePlan
}

func planRecover(b *builder, c *fleet.Cluster) {
	p, record := recoveryPlan{builder: b, c: c}, c.Recovery()
	growing := record != nil && !record.Restoring && hasLeader(b.snap, c)
	for _, np := range b.nodes {
		if record.OldMember(np.seen) != nil || !growing && !c.Restoring() && takesPart(np.seen, c) {
			p.members = append(p.members, np)
		}
	}
	switch {
	case c.Record != nil && c.Record.Ending:
		b.refuseCluster(c, "it is being torn down; finish that first")
	case c.Restoring():
		p.resumeRestore()
	case growing && len(p.members) > 0:
		p.resumeGrowth()
	default:
		p.begin()
	}
}

func (p recoveryPlan) begin() {
	c := p.c
	if err := CheckQuorumLost(p.inv, p.snap, c.Name, p.req.forces(GuardQuorum)); err != nil {
		p.refuseCluster(c, "%v", err)
		return
	}
	found := survivors(p.members, c)
	for _, peer := range p.strangers(found) {
		p.guardCluster(c, GuardQuorum, "its member %s at %s is none of the inventory's voters, "+
			"so it can't be stopped; make sure yourself that it never runs again",
			fleet.Member{Peer: peer}.Label(), peer.Address)
	}
	for _, np := range p.members {
		p.checkSurvivor(np)
	}
	var backup *Step
	if len(found) > 0 {
		backup = addBackup(found[0], c)
	} else if c.File == nil {
		p.refuseCluster(c,
			"no member that can be reached has data of it%s. Power one on, or give a snapshot with --from",
			whyNoData(p.members))
		return
	}
	target := p.chooseTarget(slices.Concat(found, p.members))
	if target == nil {
		return
	}
	if c.File != nil {
		p.checkFile(found)
		p.warnOfFile(p.req.From, found)
	} else {
		p.warnOfSurvivor(found)
	}
	source := "that snapshot"
	if c.File == nil && target != found[0] {
		source = "the snapshot of " + found[0].name
	}
	for _, np := range p.members {
		p.planHalt(np).after(backup)
	}
	p.planRestore(target, cmp.Or(fleet.Clean(p.req.From), source), c.File)
}

// strangers lists the members that the recovery can't stop. While none answers, the list on record lacks those
// that were added by hand since, and only the freshest survivor's disk shows them.
func (p recoveryPlan) strangers(found []*nodePlan) (peers []fleet.Peer) {
	for _, m := range p.c.Members {
		if p.byName[m.Node] == nil {
			peers = append(peers, m.Peer)
		}
	}
	if len(found) == 0 {
		return peers
	}
	former := cmp.Or(p.c.Recovery(), &fleet.Recovery{}).FormerIDs // etcd 3.4 keeps them in a restored database
	for _, peer := range found[0].seen.Seen.Standing.Data.Members {
		listed := fleet.MemberKey{ID: peer.ID}.Find(p.c.Members) != nil || slices.Contains(former, peer.ID)
		if !listed && !slices.ContainsFunc(p.members, func(np *nodePlan) bool { return np.seen.Is(peer) }) {
			peers = append(peers, peer)
		}
	}
	return peers
}

// checkSurvivor refuses a member whose data may be fresher than any that is known, or that is not the cluster's.
func (p recoveryPlan) checkSurvivor(np *nodePlan) {
	switch standing := np.seen.Seen.Standing; {
	case np.seen.OldData != "":
	case holdsOtherCluster(standing, p.c) && !standing.OnDisk:
		np.refuse("it runs a member of another cluster (%s), which is not rackhand's to stop", standing.Serves)
	case holdsOtherCluster(standing, p.c):
		np.guard(GuardIdentity, "its data is of another cluster, with the members %s",
			describePeers(standing.Data.Members))
	case standing.Damage != "":
		np.note("its data is of no use (%s)", standing.Damage)
	}
}

// chooseTarget takes the first node that can be restored, and that is to serve.
func (p recoveryPlan) chooseTarget(candidates []*nodePlan) *nodePlan {
	why := "none that is built and not held answers over SSH; power one on"
	for _, np := range candidates {
		standing := np.seen.Seen.Standing
		switch {
		case !np.reachable() || !rejoins(np):
		case standing.Tool != "":
			if !standing.Bumps {
				p.warn("%s on %s can't raise the revision, as etcd 3.5.10 and later can. Restart every client that "+
					"watches or caches keys afterwards, such as all of Kubernetes", standing.Tool, np.name)
			}
			return np
		default:
			why = np.name + ": " + cmp.Or(standing.Problem,
				"it has no etcdutl, and no etcdctl that can restore; install one")
		}
	}
	p.refuseCluster(p.c, "no member can be restored: %s", why)
	return nil
}

func (p recoveryPlan) checkFile(found []*nodePlan) {
	c, record := p.c, cmp.Or(p.c.Recovery(), &fleet.Recovery{})
	if !sharesMember(c.File, c, record.FormerIDs) {
		p.guardCluster(c, GuardIdentity,
			"%s seems to be of another cluster: none of its members (%s) has the ID of one "+
				"of this cluster's", fleet.Clean(p.req.From), describePeers(c.File.Members))
	}
	// The command that resumes a recovery must not come to undo what has been written since.
	if len(record.Old) > 0 && record.Sum == c.File.Sum && len(found) > 0 {
		p.guardCluster(c, GuardQuorum,
			"the unfinished recovery has restored %s already, and %s may have newer writes. "+
				"To keep those: rackhand apply, or recover without --from", fleet.Clean(p.req.From), found[0].name)
	}
}

func describePeers(peers []fleet.Peer) string {
	var texts []string
	for _, peer := range peers {
		texts = append(texts, cmp.Or(peer.Name, peer.ID)+" at "+peer.Address)
	}
	return cmp.Or(strings.Join(texts, ", "), "it lists none")
}

func (p recoveryPlan) warnOfSurvivor(found []*nodePlan) {
	standing := found[0].seen.Seen.Standing
	text := fmt.Sprintf("this rebuilds cluster %s from %s, at revision %d", p.c.Name, found[0].name,
		standing.Data.Revision)
	for _, other := range found[1:] {
		text += fmt.Sprintf("; %s is at %d", other.name, other.seen.Seen.Standing.Data.Revision)
	}
	var unread []string
	for _, np := range p.members {
		if !slices.Contains(found, np) && np.seen.OldData == "" {
			unread = append(unread, np.name)
		}
	}
	if len(unread) > 0 {
		text += fmt.Sprintf(". Any later write, which only %s had, is lost. If a majority can start on its own data, "+
			"rackhand apply loses nothing", fleet.Fold(unread))
	} else {
		text += ". Any write that it has not applied is lost. If the members can start, rackhand apply loses nothing"
	}
	p.warn("%s", text)
	if standing.OnDisk && standing.Stopped {
		p.warn("etcd is stopped on %s, so its database is read from the disk. If it crashed, its last writes "+
			"may be only in its log, and are lost; to keep them, start etcd there first", found[0].name)
	}
}

func (p recoveryPlan) warnOfFile(path string, found []*nodePlan) {
	file := p.c.File
	text := fmt.Sprintf("this rebuilds cluster %s from %s, at revision %d. Every write since that snapshot is lost",
		p.c.Name, fleet.Clean(path), file.Revision)
	if len(found) > 0 {
		revision := found[0].seen.Seen.Standing.Data.Revision
		text += fmt.Sprintf("; %s is at revision %d", found[0].name, revision)
		if revision > file.Revision {
			text += ", and recover without --from would use that"
		}
	} else if !p.c.Restoring() {
		text += ". No member has data that can be read, so no backup is taken first"
	}
	p.warn("%s", text)
}

// resumeRestore goes on with the member that was being restored. It may have started, and taken writes.
func (p recoveryPlan) resumeRestore() {
	c, record := p.c, p.c.Recovery()
	path := cmp.Or(p.req.From, record.File)
	i := slices.IndexFunc(p.members, func(np *nodePlan) bool { return np.seen.Is(record.Member) && np.reachable() })
	file := &fleet.Backup{Sum: record.Sum}
	var target *nodePlan
	if i >= 0 && (p.req.From == "" || c.File.Sum == record.Sum) {
		target = p.members[i]
		checkRecoverable(target)
		p.warn("this goes on with the recovery of cluster %s from %s. What its old members have written since is lost",
			c.Name, fleet.Clean(record.File))
	} else {
		// The command that began the recovery may have had --force quorum for another reason.
		if slices.ContainsFunc(p.members, p.servesRestored) {
			p.refuseCluster(c, "%s serves the restored cluster, and may have taken writes. To go on, have it answer "+
				"over SSH, and give no other file. To give those writes up, first stop etcd there or power it off",
				record.Member.Name)
			return
		}
		p.guardCluster(c, GuardQuorum, "the recovery began to restore %s on %s, which may have taken writes since. "+
			"To go on, have that node answer over SSH, and give no other file", fleet.Clean(record.File),
			record.Member.Name)
		if file = c.File; file == nil {
			p.refuseCluster(c, "%s is not on this machine, or is damaged; give it with --from", fleet.Clean(path))
			return
		}
		if target = p.chooseTarget(p.members); target == nil {
			return
		}
		p.checkFile(nil)
		p.warnOfFile(path, nil)
	}
	for _, np := range p.members {
		if np != target {
			p.planHalt(np)
		}
	}
	p.planRestore(target, fleet.Clean(path), file)
}

// servesRestored reports whether the node's restored member runs. The record still has the old cluster's ID.
func (p recoveryPlan) servesRestored(np *nodePlan) bool {
	standing := np.seen.Seen.Standing
	return np.seen.Is(p.c.Recovery().Member) && standing.HasLeader && standing.Serves != p.c.Record.ID
}

func (p recoveryPlan) resumeGrowth() {
	if record := p.c.Recovery(); p.c.File != nil && p.c.File.Sum != record.Sum {
		p.refuseCluster(p.c, "it has been restored from %s, and has quorum. To go on with that, leave out --from. "+
			"To restore %s instead, stop etcd on the members first", fleet.Clean(record.File), fleet.Clean(p.req.From))
		return
	}
	steps := 0
	var notes []string
	for _, np := range p.members {
		checkRecoverable(np)
		p.planReturn(np, nil)
		steps += len(np.steps)
		for _, note := range np.notes {
			notes = append(notes, np.name+": "+fillNames(note, np.name))
		}
	}
	if steps == 0 {
		p.refuseCluster(p.c, "it has quorum, and its recovery has nothing more to do. %s", strings.Join(notes, ". "))
	} else {
		p.warn("cluster %s has been restored, and is not restored again; this brings back its other members", p.c.Name)
	}
}

// checkRecoverable refuses a node that is not this store's to work on.
func checkRecoverable(np *nodePlan) {
	if mark := np.seen.Seen.Host.Mark; np.renamed() || mark != "" && mark != np.b.snap.StoreID {
		np.refuse("unmanaged: it %s. To take it over as it is: rackhand adopt %s", np.seen.Reason, np.name)
	}
	np.needIdentity()
}

func (p recoveryPlan) planHalt(np *nodePlan) *Step {
	checkRecoverable(np)
	seen := np.seen.Seen
	summary := "stop etcd"
	if stackedOn(np, p.c.Name) {
		summary += " and the rest of its control plane"
	}
	switch {
	case np.reachable() && seen.Standing.Problem != "":
		np.refuse("%s", seen.Standing.Problem)
	case np.reachable() && np.node.BMC != nil:
		summary += ", or cut its power if it no longer answers"
	case np.reachable():
	case isOff(np.seen):
		summary = "make sure that it is still powered off" + np.unverified()
	case seen.BMC.OK:
		np.needSSH() // a login that is refused is no reason to cut the power
		summary = "cut its power, since it doesn't answer over SSH" + np.unverified()
	case !unreachable(np.seen):
		np.refuse("it runs etcd, and can't be stopped: %s", whyUnreachable(np))
	default:
		np.guard(GuardQuorum, "it can't be seen to be stopped or powered off (%s); make sure of that yourself",
			whyUnreachable(np))
		summary = "take it to be powered off, unless it answers again"
	}
	return np.add(ActHalt, Destructive, summary+"; its data is later set aside", p.binding())
}

func whyUnreachable(np *nodePlan) string {
	var reasons []string
	for _, problem := range []*fleet.Problem{np.seen.Seen.SSH.Problem, np.seen.Seen.BMC.Problem} {
		if problem != nil {
			reasons = append(reasons, problem.Reason)
		}
	}
	if np.node.BMC == nil {
		reasons = append(reasons, "it has no BMC")
	}
	return strings.Join(reasons, "; ")
}

func (p recoveryPlan) binding() Binding {
	return Binding{Subject: p.c.Name, Clusters: []string{p.c.Name}}
}

// planRestore restores the target once all others are stopped and out of their pools, and then brings those back.
// file is nil for the backup that this run takes.
func (p recoveryPlan) planRestore(target *nodePlan, source string, file *fleet.Backup) {
	bind := p.binding()
	if file != nil {
		bind.Content = file.Sum
	}
	standing := target.seen.Seen.Standing
	summary := "set its data aside, and restore " + source + " under a new cluster ID"
	if standing.Tool != "" {
		summary += ", with " + standing.Tool
	}
	if standing.Bumps {
		summary += "; raise the revision, and mark it compacted"
	}
	target.doing = fleet.Joining
	restore := target.add(ActRestore, Destructive, summary, bind)
	planBackInService(target, p.c.Name)
	for _, np := range p.members {
		if np != target {
			planLeavePoolsForRecovery(np)
			restore.after(np.last())
			p.planReturn(np, restore)
		}
	}
}

// planLeavePoolsForRecovery keeps clients away from a member that may come back with old data.
// It is stopped, so there is no traffic to wait for, and no reason to keep it as a pool's last entry.
func planLeavePoolsForRecovery(np *nodePlan) {
	for _, pool := range np.b.snap.Pools {
		mayBeIn := slices.Contains(np.seen.Want.Pools, pool.Name) || slices.Contains(np.seen.Record.Pools, pool.Name)
		if pool.Problem != nil && mayBeIn {
			np.guard(GuardPools, "it can't be withdrawn: %s", pool.Problem.Reason)
		} else if np.b.inPool(np.seen, pool.Name) {
			np.add(ActPoolRemove, Safe, "withdraw from pool "+pool.Name, Binding{Subject: pool.Name, MayEmpty: true})
		}
	}
}

// rejoins reports whether the node is to be a member afterwards. A drained node is one.
func rejoins(np *nodePlan) bool {
	record := np.seen.Record
	return record.Phase == fleet.PhaseProvisioned && !np.node.Absent &&
		!slices.ContainsFunc(record.Holds, func(h fleet.Hold) bool { return h.Kind != fleet.HoldDrain })
}

// planReturn brings back a member other than the restored one. restore is nil if an earlier run did that.
func (p recoveryPlan) planReturn(np *nodePlan, restore *Step) {
	name := p.c.Name
	np.doing = fleet.Joining
	hasOldData := restore != nil || np.seen.OldData != ""
	switch {
	case !np.reachable() && !rejoins(np) && hasOldData:
		np.note("stays out, with its old data. To bring it back: rackhand join %s", theseNodes)
		return
	case !np.reachable() && !np.seen.Seen.BMC.OK:
		np.note("stays out, since it can't be reached. Once it can, bring it back at once: rackhand apply %s",
			theseNodes)
		return
	case hasOldData:
		addSetAside(np, name, np.seen.Seen.BMC.OK).after(restore)
	case rejoins(np):
		planPowerAndLogin(np, false)
	}
	if !rejoins(np) {
		np.note("stays out of the cluster. To bring it back: rackhand join %s", theseNodes)
		addRecovered(np, name)
		return
	}
	np.needSSH()
	place := np.seen.Place(name)
	switch {
	case stackedOn(np, name) && (hasOldData || np.seen.Record.Halted != ""):
		addRejoin(np, name)
	case stackedOn(np, name):
	case hasOldData || place == nil || place.Member.Learner || !joinIsRecorded(np):
		join := np.add(ActJoin, Safe, "join cluster "+name+" as a learner, then as a voter", p.binding())
		join.Exclusive = "cluster/" + name
	default:
		planStartMember(np, place)
	}
	planBackInService(np, name)
}

func planBackInService(np *nodePlan, cluster string) {
	np.add(ActHealth, Safe, "wait until it is healthy", Binding{})
	if len(np.seen.Record.Holds) == 0 {
		for _, pool := range poolsToEnter(np) {
			np.add(ActPoolAdd, Safe, "enter pool "+pool.Name, Binding{Subject: pool.Name})
		}
	}
	addRecovered(np, cluster)
}
