package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// traits says what the named cluster's driver can do.
func (fv *fleetView) traits(name string) cluster.Traits {
	return cluster.TraitsOf(fv.inv.Clusters[name])
}

// onlyJoins reports whether the inventory has the cluster, and rackhand can't create it.
func (fv *fleetView) onlyJoins(name string) bool {
	return fv.inv.Clusters[name] != nil && !fv.traits(name).CanCreate
}

// isStacked reports whether one of two clusters is the other's etcd, so that a node may be in both.
func (fv *fleetView) isStacked(one, other string) bool {
	x, y := fv.inv.Clusters[one], fv.inv.Clusters[other]
	return x != nil && y != nil && (x.Etcd == other || y.Etcd == one)
}

// stackedOn reports whether the node's own cluster runs that etcd on it.
func stackedOn(np *nodePlan, etcd string) bool {
	return etcd != "" && np.node != nil && np.node.Cluster != nil && np.node.Cluster.Etcd == etcd && !np.isWorker()
}

// maybeStopped reports a script cluster's member that is down on a host that is up. Only start can tell why.
func maybeStopped(np *nodePlan, p *fleet.Place) bool {
	garbled := p.Cluster.Problem != nil && p.Cluster.Problem.Lasting
	return np.b.traits(p.Cluster.Name).KnownByName && !p.Member.Healthy && !garbled && np.seen.Seen.SSH.OK
}

// renamedScript reports whether c is the old script cluster. Its ID is only its name, so its members must tell.
func (fv *fleetView) renamedScript(old, c *fleet.Cluster) bool {
	return fv.traits(c.Name).KnownByName && old.Record.ID == old.Name &&
		slices.ContainsFunc(c.Members, func(m fleet.Member) bool { return slices.Contains(old.Record.Members, m.Peer) })
}
