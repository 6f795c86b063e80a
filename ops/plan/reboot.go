package plan

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

func rebootGoal(np *nodePlan) goal {
	if why := whyNotInService(np, "rackhand power cycle "+theseNodes+" restarts it all the same", false); why != "" {
		leaveOut(np, why)
		return goal{}
	}
	if open := cluster.OpenStep(np.seen.Record); open != nil {
		leaveOut(np, fmt.Sprintf("its step %q may still be running (rackhand retry %[2]s goes on with it, "+
			"rackhand join %[2]s gives up the rest, and rackhand power cycle %[2]s restarts it all the same)", open.Title, theseNodes))
		return goal{}
	}
	return goal{plan: planReboot, rolls: true}
}

// leaveOut refuses a node that was named, and passes over one that a selector chose.
func leaveOut(np *nodePlan, why string) {
	if np.b.req.Bulk() {
		np.note("%s; left out", why)
	} else {
		np.refuse("%s", fillNames(why, np.name))
	}
}

// planReboot takes the node out of service, restarts it, and brings it back. One that is held stays out.
func planReboot(np *nodePlan) {
	np.doing = fleet.Rebooting
	planLeavePools(np)
	planDrain(np, false)
	planRestart(np)
	if !np.seen.Want.SSH {
		np.note("rackhand doesn't log in to it, so its wave ends once the power is on")
	} else if np.seen.Record.Phase == fleet.PhaseProvisioned {
		np.loggedIn = np.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
	}
	planAfterRestart(np)
}

// planResumeHeld finishes the restart of a held node, whose hold only join or provision lifts.
func planResumeHeld(np *nodePlan) {
	np.doing = fleet.Rebooting
	planPowerAndLogin(np, true)
	planAfterRestart(np)
}

func planAfterRestart(np *nodePlan) {
	record := np.seen.Record
	if place := np.seen.Place(np.seen.Want.Cluster); place != nil {
		planStartMember(np, place)
	}
	if record.Hold(fleet.HoldLeave) == nil {
		planHealthCheck(np)
	}
	if !staysOut(np) && len(record.Holds) == 0 {
		planUndrain(np)
		planReenterPools(np)
	}
	np.ready = np.last()
}

// planReenterPools puts the node back where this run took it from, and where an earlier one that stopped did.
func planReenterPools(np *nodePlan) {
	var names []string
	for _, s := range np.find(ActPoolRemove) {
		names = append(names, s.Binding.Subject)
	}
	for _, pool := range poolsToEnter(np) {
		if !slices.Contains(names, pool.Name) {
			names = append(names, pool.Name)
		}
	}
	for _, name := range names {
		np.add(ActPoolAdd, Safe, "enter pool "+name, Binding{Subject: name})
	}
}

// whyNotInService says why a rolling run can't work on the node. ifUnbuilt is the advice for one that is not built.
// With resumed, the run itself may be why it is off.
func whyNotInService(np *nodePlan, ifUnbuilt string, resumed bool) string {
	switch record := np.seen.Record; {
	case record.Phase == fleet.PhaseRetired || record.Hold(fleet.HoldTeardown) != nil:
		return "it is retired"
	case record.Hold(fleet.HoldRescue) != nil:
		return "it is being rescued (rackhand rescue " + theseNodes + " --end brings it back)"
	case np.seen.Seen.Power == fleet.PowerOff && !resumed || record.Hold(fleet.HoldOff) != nil:
		return "it is off (rackhand power on " + theseNodes + " starts it)"
	case record.Phase != fleet.PhaseProvisioned && (np.node.Workflow != nil || np.node.Cluster != nil):
		return "it is not built yet (" + ifUnbuilt + ")"
	case np.node.BMC == nil && np.node.Address == "":
		return "it has neither a BMC nor an address"
	case np.seen.Membership == fleet.MemberMissing || np.seen.Membership == fleet.MemberLearner:
		return "it is not a full member of its cluster (rackhand apply " + theseNodes + " fixes that)"
	}
	return ""
}

func planRestart(np *nodePlan) {
	summary := "reboot over SSH"
	if np.b.req.Via == "ssh" {
		needHostToReboot(np)
	} else if np.node.BMC != nil {
		np.needBMC()
		if p := np.seen.Seen.BMC.Problem; p != nil && np.b.req.Verb == Reboot && np.reachable() {
			np.refuse("to reboot it without its BMC, add --via ssh")
		}
		summary = "shut down, cutting the power if it doesn't, and power on" + np.unverified()
	} else if !np.reachable() {
		np.refuse("it has no BMC, and doesn't answer over SSH")
	}
	if np.seen.Want.SSH {
		np.needSSH()
	}
	guardUnknownVote(np)
	var bind Binding
	for _, p := range np.places() {
		if p.Member.Votes() {
			bind.Clusters = append(bind.Clusters, p.Cluster.Name)
		}
	}
	if s := np.markOut(np.add(ActRestart, Disruptive, summary, bind)); len(bind.Clusters) > 0 {
		s.Exclusive = "cluster/" + bind.Clusters[0]
	}
}

func needHostToReboot(np *nodePlan) {
	switch {
	case !np.seen.Want.SSH:
		np.refuse("--via ssh needs a node that rackhand logs in to: one with an address, and a workflow or a cluster")
	case !np.reachable():
		np.refuse("it doesn't answer over SSH, which --via ssh needs")
	case np.node.BMC != nil && np.seen.Seen.BMC.Problem != nil:
		np.note("its BMC is down, so if it doesn't come back, rackhand can't power it on")
	}
}

// linkRestarts has the voters that are down come back before a healthy one goes.
func (b *builder) linkRestarts(c *fleet.Cluster, t *voteCount, ch clusterChanges) {
	up := func(np *nodePlan) bool {
		return (np.member(c).Healthy || b.req.Offline) && cluster.OpenStep(np.seen.Record) == nil
	}
	goingDown := func(m fleet.Member) bool { i := t.find(m.ID); return i >= 0 && !t.voters[i].healthy }
	restarts := slices.Clone(ch.restarts)
	slices.SortStableFunc(restarts, func(x, y *nodePlan) int { return falseFirst(up(x), up(y)) })
	first := slices.Concat(ch.starts, ch.joins)
	for _, np := range restarts {
		if up(np) {
			for _, other := range first {
				np.firstOut.after(other.ready)
			}
		} else {
			first = append(first, np)
		}
		id := np.voterID(c)
		switch err := t.takeOut(id, false); {
		case err == nil:
		case len(np.disturbs) == 0 || np.mayStop || !b.req.Offline && !cluster.MayDisturb(c.ClusterView, *np.member(c), goingDown):
			np.guard(GuardQuorum, "%v", err)
		case up(np):
			np.note("%s can't spare a voter, so it has no quorum for as long as these steps stop one", c.Name)
		}
		noteQuorum(np, c, t)
		t.addHealthy(np, id)
	}
}

// falseFirst sorts false before true.
func falseFirst(x, y bool) int {
	switch {
	case x == y:
		return 0
	case y:
		return -1
	}
	return 1
}
