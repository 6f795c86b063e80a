package plan

import "github.com/rackhand/rackhand/ops/fleet"

// dead reports a member that its cluster says is not healthy. Of a cluster that is silent, nothing is known.
func dead(p fleet.Place) bool { return p.Cluster.Answered && !p.Member.Healthy }

// drain moves the node's work off it. A dead node has none to move, and is only marked if it is to stay.
func (l *lane) drain(stays bool) {
	for _, p := range l.places() {
		name := p.Cluster.Name
		switch {
		case !l.b.drains(name), l.b.ending[name], dead(p) && (!stays || !l.b.isKubernetes(name)):
		case !p.Cluster.Answered && !l.b.req.Offline:
			l.guard(GuardDrain, "it can't be drained: %s", whySilent(p.Cluster))
		default:
			if why := l.seen.Seen.Unusable[string(ActDrain)+" "+name]; why != "" {
				l.guard(GuardDrain, "%s", why)
			}
			if !l.b.isKubernetes(name) {
				l.needSSH()
			}
			l.markOut(l.add(ActDrain, Disruptive, "move its work to the rest of "+name, Binding{Subject: name}))
		}
	}
}

// drained is the cluster that keeps work off the node at this point of its steps.
func (l *lane) drained() string {
	name := l.seen.Record.Drained
	for _, s := range l.find(ActDrain) {
		name = s.Binding.Subject
	}
	if l.b.inv.Clusters[name] == nil || l.hasStep(ActLeave, name) {
		return ""
	}
	return name
}

func (l *lane) undrain() {
	if name := l.drained(); name != "" {
		l.add(ActUndrain, Safe, "take work from "+name+" again", Binding{Subject: name})
	}
}

// guardUnseenEtcd keeps a control-plane node in while it may hold an etcd vote that nobody can count (R7).
func (l *lane) guardUnseenEtcd(p fleet.Place) {
	c := l.b.inv.Clusters[p.Cluster.Name]
	if c == nil || c.Etcd == "" || p.Member.Worker || l.b.req.Offline || l.seen.Place(c.Etcd) != nil {
		return
	}
	if etcd := l.b.snap.Cluster(c.Etcd); !etcd.Answered {
		l.guard(GuardQuorum, "it may be a voter of %s, which can't be asked: %s", c.Etcd, whySilent(etcd))
	}
}

// fence makes sure that a dead Kubernetes node runs nothing, before deleting it lets its pods start elsewhere.
func (l *lane) fence(p fleet.Place) {
	name := p.Cluster.Name
	if !l.b.isKubernetes(name) || !dead(p) {
		return
	}
	const unproved = "it is dead in %s, and its pods may still run: %s"
	switch problem := l.seen.Seen.BMC.Problem; {
	case l.reachable():
		if why := l.seen.Seen.Unusable[string(ActDrain)+" "+name]; why != "" {
			l.guard(GuardDrain, "%s", why) // its pods are ended all the same
		}
		l.needSSH()
		l.markOut(l.add(ActStop, Disruptive, stopSummary(l.b.inv.Clusters[name]), Binding{Subject: name}))
	case l.node.BMC == nil:
		l.guard(GuardDrain, unproved, name, "it has no BMC to power it off with")
	case problem != nil:
		l.guard(GuardDrain, unproved, name, problem.Reason)
	default:
		l.needBMC()
		bind := Binding{Subject: name}
		if !p.Member.Worker {
			bind.Clusters = []string{name}
		}
		l.markOut(l.add(ActFence, Disruptive, "power off, so that none of its pods still runs"+l.unverified(), bind))
		l.fenced = true
	}
}
