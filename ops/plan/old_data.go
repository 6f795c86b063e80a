package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// After a recovery, a lost member still holds the old cluster's data, and may start it at boot. Two of three have
// a majority of that cluster. So whatever verb brings such a node up sets its data aside before all else, and no two
// of them are powered on together.

// withOldData adds to a node's goal what a recovery of its cluster has left to do.
func withOldData(np *nodePlan, g goal) goal {
	req := np.b.req
	for _, c := range np.b.snap.Clusters {
		old := c.Recovery().OldMember(np.seen) != nil
		touchesCluster := np.b.verb.scope != chosenOnly && req.Verb != Drain
		switch {
		case !c.Restoring() && old:
			return finishRecoveryGoal(np, g, c.Name)
		case !c.Restoring() || !old && np.seen.Want.Cluster != c.Name || !touchesCluster:
		case req.Verb == Apply:
			np.postpone("cluster %s: %s", c.Name, c.RecoveryAdvice())
			return goal{}
		default:
			np.refuse("cluster %s: %s", c.Name, c.RecoveryAdvice())
			return goal{}
		}
	}
	return g
}

func finishRecoveryGoal(np *nodePlan, g goal, cluster string) goal {
	req, rest := np.b.req, g.plan
	leftAlone := req.Unattended != nil && (slices.Contains(req.Unattended.Except, np.name) || np.seen.Holder != nil)
	if req.Verb != Apply && req.Verb != Retry && req.Verb != Join || leftAlone || req.Resume {
		return g
	}
	g.repairs = g.repairs || rest == nil
	g.plan = func(np *nodePlan) {
		if np.reachable() {
			planSetAside(np) // even on a node that is held, or in error
		}
		if rest != nil {
			rest(np)
		}
		settled := np.seen.OldData == "" || np.hasStep(ActSetAside, cluster)
		if g.enters && settled && (planned(np.ready) || np.seen.State == fleet.Ready) {
			addRecovered(np, cluster)
		}
	}
	return g
}

// planSetAside is for a node that answers over SSH by now.
func planSetAside(np *nodePlan) {
	if name := np.seen.OldData; name != "" && !np.hasStep(ActSetAside, name) {
		addSetAside(np, name, false)
	}
}

// planSetAsideFirst comes before a step that powers the node on.
func planSetAsideFirst(np *nodePlan) {
	if name := np.seen.OldData; name != "" && !np.hasStep(ActSetAside, name) && np.node.BMC != nil {
		addSetAside(np, name, true)
	}
}

// addSetAside gives a step that may switch the power a risk, which keeps it from a watch.
func addSetAside(np *nodePlan, cluster string, mayPower bool) *Step {
	np.needSSH()
	if np.b.inv.Clusters[cluster] == nil {
		np.refuse("it holds data from before the recovery of %s, which is no longer in the inventory. "+
			"If that was renamed, first adopt its members; otherwise put it back", cluster)
	}
	risk, summary := Safe, "stop etcd, and set aside its data from before the recovery"
	if mayPower {
		risk = Disruptive
		if !np.reachable() {
			summary = "power on while no other old member runs, " + summary + "; power off again if that fails"
		}
	}
	return np.add(ActSetAside, risk, summary, Binding{Subject: cluster, Clusters: []string{cluster}})
}

// planStackedRejoin starts a stacked etcd's pod that a recovery has stopped. The node stays in Kubernetes meanwhile.
func planStackedRejoin(np *nodePlan) {
	if np.node.Cluster == nil || np.goal.builds {
		return
	}
	if etcd := np.node.Cluster.Etcd; stackedOn(np, etcd) && (np.seen.Record.Halted != "" || np.seen.OldData != "") {
		np.needSSH()
		addRejoin(np, etcd)
	}
}

func addRejoin(np *nodePlan, cluster string) {
	summary := "start its control plane again, as a member of " + cluster
	s := np.add(ActRejoin, Safe, summary, Binding{Subject: cluster, Clusters: []string{cluster}})
	s.Exclusive = "cluster/" + cluster
}

func addRecovered(np *nodePlan, cluster string) {
	np.add(ActRecovered, Safe, "record that its part in the recovery is over",
		Binding{Subject: cluster, Clusters: []string{cluster}})
}

// linkOldData lets nodes go one at a time if they boot their old system in another way, as at the end of a rescue.
func (all *nodePlans) linkOldData() {
	var previous *Step
	for _, np := range all.nodes {
		if np.seen == nil || np.seen.OldData == "" || np.reachable() || np.systemReplaced {
			continue
		}
		if s := np.stepOn(np.seen.OldData, ActSetAside); s != nil && s.Risk == Safe {
			np.steps[0].after(previous)
			previous = s
		}
	}
}
