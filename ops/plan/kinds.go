package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// What differs between the kinds of cluster, as far as plans go.

func (b *builder) driver(cluster string) string {
	if c := b.inv.Clusters[cluster]; c != nil {
		return c.Driver
	}
	return ""
}

// isKubernetes reports a cluster that rackhand joins nodes to, but never founds.
func (b *builder) isKubernetes(cluster string) bool { return b.driver(cluster) == "kubernetes" }

func (b *builder) drains(cluster string) bool {
	c := b.inv.Clusters[cluster]
	return c != nil && (c.Driver == "kubernetes" || c.Drain != "")
}

// stacked reports whether one of two clusters is the other's etcd, so that a node may be in both.
func (b *builder) stacked(one, other string) bool {
	x, y := b.inv.Clusters[one], b.inv.Clusters[other]
	return x != nil && y != nil && (x.Etcd == other || y.Etcd == one)
}

// stackedOn reports whether the node's own cluster runs that etcd on it.
func (l *lane) stackedOn(etcd string) bool {
	return etcd != "" && l.node != nil && l.node.Cluster != nil && l.node.Cluster.Etcd == etcd && !l.works()
}

// works reports whether the node is to be a member with no vote.
func (l *lane) works() bool { return l.node != nil && l.node.Member.Role == inventory.Worker }

// maybeStopped reports a script cluster's member that is down on a host that is up. Only start can tell why.
func (l *lane) maybeStopped(p *fleet.Place) bool {
	garbled := p.Cluster.Problem != nil && p.Cluster.Problem.Lasting
	return l.b.driver(p.Cluster.Name) == "script" && !p.Member.Healthy && !garbled && l.seen.Seen.SSH.OK
}

// renamedScript reports whether c is the old script cluster. Its ID is only its name, so its members must tell.
func (b *builder) renamedScript(old, c *fleet.Cluster) bool {
	return b.driver(c.Name) == "script" && old.Record.ID == old.Name &&
		slices.ContainsFunc(c.Members, func(m fleet.Member) bool { return slices.Contains(old.Record.Members, m.Peer) })
}

func serviceName(c *inventory.Cluster) string {
	if c.Driver == "script" {
		return c.Name
	}
	return c.Driver
}

func stopSummary(c *inventory.Cluster) string {
	if c.Driver == "kubernetes" {
		return "reset its kubelet"
	}
	return "stop " + serviceName(c)
}
