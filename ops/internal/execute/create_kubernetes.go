package execute

import (
	"context"
	"fmt"
	"maps"
	"path"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// This file has what the key create adds to creating, joining and ending a cluster.

// creator is the cluster's driver if the cluster has the key create, and otherwise nil.
func creator(m membership) cluster.Creator {
	if c := m.inv.Clusters[m.cluster]; c == nil || c.Create == nil {
		return nil
	}
	driver, _ := m.driver().(cluster.Creator)
	return driver
}

// checkConfig makes sure that create.config can be used for the node.
func checkConfig(m membership) (err error) {
	driver, node := creator(m), m.observer.Member(m.node)
	if driver == nil {
		return nil
	}
	if node.Config, err = m.files.CreateConfig(m.node.Cluster); err != nil {
		return err
	}
	return driver.CheckConfig(node)
}

// checkUnused looks for signs of an earlier cluster, unless the creation is on record and they may be its own.
// The driver looks again before it begins.
func checkUnused(ctx context.Context, m membership) error {
	if driver := creator(m); driver != nil && m.clusters.get(m.cluster) == nil {
		return driver.CheckUnused(ctx)
	}
	return nil
}

// asNewMember is the node as a driver takes it in order to create or join the cluster, whose members are in view.
func asNewMember(m membership, view fleet.ClusterView) (node cluster.Node, err error) {
	node = m.asMember()
	if creator(m) == nil {
		return node, nil
	}
	for _, n := range m.inv.Nodes {
		seen := m.snapshot.Node(n.Name)
		if n == m.node || n.Cluster != m.node.Cluster || seen.WrongHost || seen.State == fleet.Unmanaged {
			continue
		}
		voter := m.observer.Member(n)
		if member := voter.Key().Find(view.Members); member == nil || !member.Healthy || !member.Votes() {
			continue
		}
		voter.Run = func(ctx context.Context, script string, env map[string]string) error {
			variables := n.Env()
			maps.Copy(variables, env)
			output := m.command("", nil).Output
			return m.drivers.SSH.Host(n).Run(ctx, ssh.Command{Script: script, Env: variables, Output: output})
		}
		node.Voters = append(node.Voters, voter)
	}
	node.Config, err = m.files.CreateConfig(m.node.Cluster)
	return node, err
}

// stackedEtcd waits until the etcd that kubeadm has started on the node lists it as a voter.
// The result is empty if there is no such etcd. With afresh, an ID that is on record for it doesn't count.
func stackedEtcd(ctx context.Context, m membership, afresh bool) (map[string]fleet.ClusterView, error) {
	etcd, views := membership{m.step, m.node.Cluster.Etcd}, map[string]fleet.ClusterView{}
	if creator(m) == nil || etcd.cluster == "" || m.node.Member.Role == inventory.Worker {
		return views, nil
	}
	record := m.clusters.get(etcd.cluster)
	if afresh {
		record = nil
	}
	why := "it is no voter there"
	err := poll(ctx, m.node.Timeouts.Health, func() (bool, error) {
		view := m.observer.Cluster(ctx, etcd.cluster, record)
		if view.Problem != nil && ctx.Err() == nil {
			why = view.Problem.Reason
		}
		views[etcd.cluster] = view
		self := etcd.self(view)
		if view.Answered && self != nil && !self.Learner {
			return true, nil
		}
		m.progress(fmt.Sprintf("waiting for cluster %s: %s", etcd.cluster, why))
		return false, nil
	})
	if err != nil {
		return nil, transientf("cluster %s doesn't list it as a full member: %s", etcd.cluster, why)
	}
	return views, nil
}

// undoHalfJoin clears away a control-plane node whose kubeadm join was cut off after its kubelet had registered.
// kubeadm labels the Node last, and can't be run twice.
func undoHalfJoin(ctx context.Context, a joinCluster, view fleet.ClusterView) error {
	self := a.self(view)
	if creator(a.membership) == nil || !joinIsOpen(a.membership) || self == nil || !self.Worker ||
		a.node.Member.Role == inventory.Worker {
		return nil
	}
	if err := a.checkNotInStackedEtcd(ctx); err != nil {
		return fmt.Errorf("its join stopped half-way, and %w", err)
	}
	a.progress("its join stopped half-way; resetting it, to begin again")
	if err := a.clearData(ctx, view.ID); err != nil {
		return err
	}
	return a.driver().Remove(ctx, a.known(), self.ID, a.progress)
}

// joinIsOpen reports whether an earlier run began to join the node, and didn't see the end of that.
func joinIsOpen(m membership) bool {
	seat := m.record.get().Seat
	return seat != nil && seat.Cluster == m.cluster && seat.MemberID == "" && !seat.Left
}

// awaitAPIForThen makes sure that the API answers, which after a restart it does later than SSH.
func awaitAPIForThen(ctx context.Context, s *step) error {
	if !s.Binding.Then {
		return nil
	}
	_, err := membership{s, s.node.Cluster.Name}.awaitAnswer(ctx)
	return err
}

// kubeconfigOnNode is where kubeadm puts the administrator's login.
func kubeconfigOnNode(c *inventory.Cluster) string { return path.Join(c.DataDir, "admin.conf") }
