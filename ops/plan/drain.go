package plan

import "github.com/rackhand/rackhand/ops/fleet"

// dead reports a member that its cluster says is not healthy. Of a cluster that is silent, nothing is known.
func dead(p fleet.Place) bool { return p.Cluster.Answered && !p.Member.Healthy }

// planDrain moves the node's work off it. A dead node has none to move, and is only marked if it is to stay.
func planDrain(np *nodePlan, stays bool) {
	for _, p := range np.places() {
		name := p.Cluster.Name
		traits := np.b.traits(name)
		switch {
		case !traits.CanDrain, np.b.ending[name], dead(p) && (!stays || !traits.DrainsByAPI):
		case !p.Cluster.Answered && !np.b.req.Offline:
			np.guard(GuardDrain, "it can't be drained: %s", whyNoAnswer(p.Cluster))
		default:
			if why := np.seen.Seen.Unusable[string(ActDrain)+" "+name]; why != "" {
				np.guard(GuardDrain, "%s", why)
			}
			if !traits.DrainsByAPI {
				np.needSSH()
			}
			np.markOut(np.add(ActDrain, Disruptive, "move its work to the rest of "+name, Binding{Subject: name}))
		}
	}
}

// drainedIn is the cluster that keeps work off the node at this point of its steps.
func drainedIn(np *nodePlan) string {
	name := np.seen.Record.Drained
	for _, s := range np.find(ActDrain) {
		name = s.Binding.Subject
	}
	if np.b.inv.Clusters[name] == nil || np.hasStep(ActLeave, name) {
		return ""
	}
	return name
}

func planUndrain(np *nodePlan) {
	if name := drainedIn(np); name != "" {
		np.add(ActUndrain, Safe, "take work from "+name+" again", Binding{Subject: name})
	}
}

// guardUnseenEtcd keeps a control-plane node in while it may hold an etcd vote that nobody can count.
func guardUnseenEtcd(np *nodePlan, p fleet.Place) {
	c := np.b.inv.Clusters[p.Cluster.Name]
	if c == nil || c.Etcd == "" || p.Member.Worker || np.b.req.Offline || np.seen.Place(c.Etcd) != nil {
		return
	}
	if etcd := np.b.snap.Cluster(c.Etcd); !etcd.Answered {
		np.guard(GuardQuorum, "it may be a voter of %s, which can't be asked: %s", c.Etcd, whyNoAnswer(etcd))
	}
}

// planFence makes sure that a dead Kubernetes node runs nothing, before deleting it lets its pods start elsewhere.
func planFence(np *nodePlan, p fleet.Place) {
	name := p.Cluster.Name
	if !np.b.traits(name).FencesDead || !dead(p) {
		return
	}
	const unproved = "it is dead in %s, and its pods may still run: %s"
	switch problem := np.seen.Seen.BMC.Problem; {
	case np.reachable():
		if why := np.seen.Seen.Unusable[string(ActDrain)+" "+name]; why != "" {
			np.guard(GuardDrain, "%s", why) // its pods are ended all the same
		}
		np.needSSH()
		np.markOut(np.add(ActStop, Disruptive, np.b.traits(name).StopSummary, Binding{Subject: name}))
	case np.node.BMC == nil:
		np.guard(GuardDrain, unproved, name, "it has no BMC to power it off with")
	case problem != nil:
		np.guard(GuardDrain, unproved, name, problem.Reason)
	default:
		np.needBMC()
		bind := Binding{Subject: name}
		if !p.Member.Worker {
			bind.Clusters = []string{name}
		}
		np.markOut(np.add(ActFence, Disruptive, "power off, so that none of its pods still runs"+np.unverified(), bind))
		np.poweredOff = true
	}
}
