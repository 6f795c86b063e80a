package plan

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// This file has what the key create adds to the plan of a cluster's creation.

// CreateConfigKey is where Seen.Sums has the checksum of the cluster's create.config.
const CreateConfigKey = "create.config"

// hasCreate reports whether the node's cluster has the key create.
func hasCreate(np *nodePlan) bool {
	return np.node != nil && np.node.Cluster != nil && np.node.Cluster.Create != nil
}

// planCreation adds the step that creates the node's cluster, and those that go with it.
func planCreation(np *nodePlan, bind Binding) {
	c := np.node.Cluster
	summary := "create cluster " + c.Name
	if c.Create != nil {
		file := c.Kubeconfig[strings.LastIndex(c.Kubeconfig, "/")+1:]
		summary += " with kubeadm, and write " + fleet.Clean(file)
		useCreateConfig(np, &bind)
		if c.Etcd != "" {
			bind.Clusters = append(bind.Clusters, c.Etcd)
		}
		if np.allowed(Step{Node: np.name, Action: ActFound, Risk: Safe, Summary: summary, Binding: bind}) {
			planEarlyPools(np)
		}
	}
	np.memberStep = np.add(ActFound, Safe, summary, bind)
	np.memberStep.Exclusive = "cluster/" + c.Name
	if c.Create != nil {
		planThen(np, fleet.Run{})
	}
}

// useCreateConfig has a confirmation cover create.config, and refuses the node if the check before the run failed.
func useCreateConfig(np *nodePlan, bind *Binding) {
	if !hasCreate(np) {
		return
	}
	bind.Content = np.seen.Seen.Sums[CreateConfigKey]
	if why := np.seen.Seen.Unusable[CreateConfigKey]; why != "" {
		np.refuse("%s", why)
	}
}

// planEarlyPools is the one exception to the rule that only a healthy node enters a pool:
// kubeadm init reaches its own API server through the endpoint.
func planEarlyPools(np *nodePlan) {
	for _, pool := range np.node.Pools {
		if np.b.staysSilent(pool) {
			guardSilentPool(np, np.b.snap.Pool(pool.Name))
		}
	}
	for _, pool := range poolsToEnter(np) {
		np.add(ActPoolAdd, Safe, "enter pool "+pool.Name+" now, so that the cluster's endpoint leads to it",
			Binding{Subject: pool.Name, Early: true})
	}
}

func entersEarly(np *nodePlan, pool string) bool {
	return slices.ContainsFunc(np.steps, func(s *Step) bool { return s.Binding.Early && s.Binding.Subject == pool })
}

// awaitPoolHost has a step enter a pool once the pool's own node is up. If that node is to join the cluster
// that the step is for, it can't be healthy yet, and its workflow must do.
func awaitPoolHost(np *nodePlan, s *Step, host *nodePlan) {
	i := slices.Index(host.steps, host.memberStep)
	if i >= 0 && s.Binding.Early && host.node.Cluster == np.node.Cluster {
		if i > 0 {
			s.after(host.steps[i-1])
		}
		return
	}
	for _, healthy := range host.find(ActHealth) {
		s.after(healthy)
	}
}

// planThen adds the steps of create.then that the run has yet to finish. The health check after them closes it.
func planThen(np *nodePlan, run fleet.Run) {
	np.finishesCreation = true
	if hasCreate(np) {
		all := np.node.Cluster.Create.Then
		np.needSSH()
		planWorkflow(&workflowPlan{nodePlan: np, all: all, then: true}, stepsLeft(np, all, run))
	}
}

// firstMember names the node whose creation of the cluster is unfinished or planned, if any. Until it is ready,
// the cluster has no network, and no node that joined would get ready.
func (b *builder) firstMember(name string) string {
	if c := b.inv.Clusters[name]; c == nil || c.Create == nil {
		return ""
	}
	if !pinned(b.snap.Cluster(name)) {
		return b.creators[name]
	}
	for _, n := range b.snap.Nodes {
		if n.Want.Cluster == name && n.Record.Then.Unclosed() {
			return n.Name
		}
	}
	return ""
}

// awaitFirstMember has a join wait until the cluster's creation is finished, and reports whether this plan does that.
func awaitFirstMember(np *nodePlan, first string) bool {
	c := np.b.snap.Cluster(np.node.Cluster.Name)
	switch other := np.b.byName[first]; {
	case other != nil && other.finishesCreation && planned(other.ready):
		np.memberStep.after(other.ready)
		return true
	case pinned(c) && len(np.b.snap.Node(first).Record.Holds) > 0:
		np.refuse("%[1]s has yet to finish creating cluster %[2]s, and is held; first: rackhand join %[1]s",
			first, c.Name)
	default:
		awaitCreator(np, c, first)
	}
	return false
}

// linkWorkers has workers join once the control plane is whole, since that is when the API is least disturbed.
func linkWorkers(joins []*nodePlan) {
	for _, voter := range joins {
		if !hasCreate(voter) || voter.isWorker() || voter.wave > 0 || voter.b.needsPeer(voter.node) {
			continue
		}
		for _, worker := range joins {
			if worker.isWorker() && worker.wave == 0 {
				worker.memberStep.behind(voter.memberStep)
			}
		}
	}
}

// guardStackedCreation keeps kubeadm from making a second etcd under the name of one that is known.
func guardStackedCreation(etcd *fleet.Cluster, creator *nodePlan) {
	name := creator.node.Cluster.Name
	if creator.b.snap.Cluster(name).Record == nil && (etcd.Record != nil || etcd.Answered) {
		creator.refuse("cluster %s is not created, since its etcd, %s, exists already. To take both over: "+
			"rackhand adopt -l cluster=%[1]s", name, etcd.Name)
	}
}

// planLeaveNewKubernetes takes out a bootstrap node that only this plan makes a member. By then it runs pods.
func planLeaveNewKubernetes(np *nodePlan) {
	c := np.node.Cluster
	np.markOut(np.add(ActDrain, Disruptive, "move its work to the rest of "+c.Name, Binding{Subject: c.Name}))
	if stackedOn(np, c.Etcd) {
		planLeave(np, c.Etcd, "")
	}
	planLeave(np, c.Name, "")
}
