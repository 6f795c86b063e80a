package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// Cluster is the etcd cluster that a backup or a recovery is about. A Kubernetes cluster stands for its stacked etcd.
// With no Operand, it is the cluster of the nodes that Select names.
func (r Request) Cluster(inv *inventory.Inventory) (string, error) {
	name := r.Operand
	for _, node := range r.Select.Names {
		if n := inv.Node(node); r.Operand == "" && n != nil && n.Cluster != nil {
			if name != "" && name != n.Cluster.Name {
				return "", fmt.Errorf("%s takes one cluster, and these nodes are in %s and %s", r.Verb, name,
					n.Cluster.Name)
			}
			name = n.Cluster.Name
		}
	}
	c := inv.Clusters[name]
	if c != nil && c.Etcd != "" {
		c = inv.Clusters[c.Etcd]
	}
	if cluster.TraitsOf(c).CanRecover {
		return c.Name, nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(inv.Clusters)), func(name string) bool {
		return !cluster.TraitsOf(inv.Clusters[name]).CanRecover
	})
	have := "the inventory has " + cmp.Or(strings.Join(names, ", "), "none")
	switch {
	case name == "":
		return "", fmt.Errorf("%s needs an etcd cluster; %s", r.Verb, have)
	case c == nil:
		return "", fmt.Errorf("unknown cluster %q; %s needs an etcd cluster, and %s", name, r.Verb, have)
	}
	return "", fmt.Errorf("cluster %s has the driver %s; %s needs an etcd cluster, and %s", name, c.Driver, r.Verb,
		have)
}

// clusterNodes names the nodes that a verb which takes a cluster works on.
func clusterNodes(inv *inventory.Inventory, req Request) (names []string, _ error) {
	name, err := req.Cluster(inv)
	switch {
	case err != nil:
		return nil, err
	case req.Offline:
		return nil, errOffline
	case req.SkipFailed:
		return nil, fmt.Errorf("%s is one plan for the whole cluster, so it can't go with --skip-failed", req.Verb)
	}
	for _, n := range votersOf(inv, name) {
		names = append(names, n.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no node of the inventory is a voter of cluster %s", name)
	}
	return names, nil
}

// draftWhole plans a verb that takes a cluster. One refusal leaves it with no steps at all.
func (b *builder) draftWhole(chosen []*inventory.Node) {
	for _, n := range chosen {
		b.newNodePlan(n.Name)
	}
	name, _ := b.req.Cluster(b.inv) // choosing the nodes has checked it
	if b.byName[name] == nil {
		defer b.addClusterRefusals(name)
	}
	if len(b.refused) > 0 {
		return
	}
	b.verb.whole(b, b.snap.Cluster(name))
	for _, np := range b.nodes {
		checkLock(np)
		noteOperatorsNote(np)
	}
}

// addClusterRefusals lets the plan list what was refused under the cluster's own name.
func (b *builder) addClusterRefusals(name string) {
	if b.refused[name] != nil {
		b.newNodePlan(name)
	}
}

func (b *builder) refuseCluster(c *fleet.Cluster, format string, args ...any) {
	b.refused[c.Name] = append(b.refused[c.Name], fmt.Sprintf(format, args...))
}

// guardCluster is guard for what concerns no one node. The steps are destructive with or without it.
func (b *builder) guardCluster(c *fleet.Cluster, g Guard, format string, args ...any) {
	if reason := fmt.Sprintf(format, args...); b.req.forces(g) {
		b.warn("--force %s overrides: %s", g, reason)
	} else {
		b.refuseCluster(c, "%s (--force %s overrides this)", reason, g)
	}
}

func planBackup(b *builder, c *fleet.Cluster) {
	if c.Restoring() {
		b.refuseCluster(c, "%s", c.RecoveryAdvice())
		return
	}
	if hasLeader(b.snap, c) {
		planBackupOfLeader(b, c)
		return
	}
	found := survivors(b.nodes, c)
	if len(found) == 0 {
		if err := CheckQuorumLost(b.inv, b.snap, c.Name, b.req.forces(GuardQuorum)); err != nil {
			b.refuseCluster(c, "%v", err)
		} else {
			b.refuseCluster(c, "no member that can be reached has data of it%s", whyNoData(b.nodes))
		}
		return
	}
	if found[0].seen.Seen.Standing.OnDisk {
		found[0].needSSH()
	}
	found[0].note("it has no leader, so its snapshot may lack the latest writes")
	addBackup(found[0], c)
}

// planBackupOfLeader prefers the leader, which has every write. Any member that follows it will do.
func planBackupOfLeader(b *builder, c *fleet.Cluster) {
	var source *nodePlan
	for _, m := range c.Members {
		np := b.byName[m.Node]
		if np == nil || !m.Votes() || !m.Healthy && m.Alarm == "" {
			continue
		}
		if source == nil || np.seen.Holder == nil && (m.Leader || source.seen.Holder != nil) {
			source = np
		}
	}
	if source == nil {
		b.refuseCluster(c, "it has a leader, but none of the inventory's nodes is a healthy member")
		return
	}
	addBackup(source, c)
}

func addBackup(np *nodePlan, c *fleet.Cluster) *Step {
	summary := "save a snapshot of " + c.Name
	if standing := np.seen.Seen.Standing; standing.OnDisk {
		summary += " from its disk"
	}
	to := cmp.Or(fleet.Clean(np.b.req.To), "rackhand-backups beside the inventory")
	return np.add(ActBackup, Safe, summary+" in "+to+", and verify it", Binding{Subject: c.Name})
}

// whyNoData is empty, or begins with a colon.
func whyNoData(nodes []*nodePlan) string {
	for _, np := range nodes {
		if why := cmp.Or(np.seen.Seen.Standing.Problem, np.seen.Seen.Standing.Damage); why != "" {
			return ": " + np.name + ": " + why
		}
	}
	return ""
}
