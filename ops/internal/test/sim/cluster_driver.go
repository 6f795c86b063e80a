package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// clusterDriver behaves as the inventory's driver for the cluster does, as far as its traits say.
// A cluster that rackhand can't create has its control plane elsewhere, which always answers.
type clusterDriver struct {
	p      *Process
	name   string
	traits cluster.Traits
}

func newClusterDriver(p *Process, c *inventory.Cluster) cluster.Driver {
	d := clusterDriver{p, c.Name, cluster.TraitsOf(c)}
	if c.Create != nil {
		return kubeadmDriver{drainingDriver{d}}
	}
	if d.traits.CanDrain {
		return drainingDriver{d}
	}
	if d.traits.CanRecover {
		return recoveringDriver{d}
	}
	return d
}

func (d clusterDriver) idOf(c *instance) string {
	if d.traits.KnownByName {
		return d.name
	}
	return c.id
}

// find returns the instance that answers at an address that the caller knows, or nil.
func (d clusterDriver) find(known cluster.Known) *instance {
	w := d.p.w
	if !d.traits.CanCreate {
		if i := slices.IndexFunc(w.instances, func(c *instance) bool { return c.name == d.name }); i >= 0 {
			return w.instances[i]
		}
		return w.newInstance(d.name)
	}
	var addresses []string
	for _, peer := range known.Members {
		addresses = append(addresses, peer.Address)
	}
	for _, address := range append(addresses, known.Addresses...) {
		m := w.machineAt(address)
		if m == nil || m.data == nil || !m.data.runs() || m.data.Learner || m.Usurped || m.HidesService {
			continue
		}
		if c := m.data.of; c.creation != nil && c != w.kubeconfig {
			continue
		}
		if c := m.data.of; c.name == d.name && (known.ID == "" || known.ID == d.idOf(c)) {
			return c
		}
	}
	return nil
}

func (d clusterDriver) Observe(ctx context.Context, known cluster.Known) (view fleet.ClusterView) {
	view.Problem = &fleet.Problem{Reason: "no member of " + d.name + " answers"}
	_ = d.p.ask(ctx, "cluster "+d.name, func() error {
		if c := d.find(known); c != nil {
			view = d.viewOf(c)
			return nil
		}
		for _, peer := range known.Members {
			view.Members = append(view.Members, d.describe(peer, d.p.w.machineAt(peer.Address), false))
		}
		return nil
	})
	return view
}

func (d clusterDriver) viewOf(c *instance) fleet.ClusterView {
	view := fleet.ClusterView{Answered: true, ID: d.idOf(c)}
	hasLeader := false
	for _, x := range c.members {
		m := d.describe(x.Peer, x.m, x.runs() && c.works() && !c.lacksNetwork())
		m.Leader = m.Healthy && m.Votes() && !hasLeader
		hasLeader = hasLeader || m.Leader
		view.Members = append(view.Members, m)
	}
	return view
}

func (d clusterDriver) describe(peer fleet.Peer, m *Machine, healthy bool) fleet.Member {
	member := fleet.Member{Peer: peer, Healthy: healthy && !m.Usurped, Foreign: m.Usurped}
	member.Stopped = d.traits.HasOwnID && m.runsOwnSystem() && !m.serviceRuns
	member.Healthy = member.Healthy && !m.HidesService
	if !member.Healthy {
		member.Reason = "its member is not healthy"
	}
	return member
}

func (d clusterDriver) Serves(ctx context.Context, address string) (id string, err error) {
	err = d.p.ask(ctx, "serves "+address, func() error {
		switch m := d.p.w.machineAt(address); {
		case !m.runsOwnSystem(), m.HidesService && m.serviceRuns:
			return silent(address)
		case m.Usurped:
			id = "other"
		case m.serviceRuns:
			id = d.idOf(m.data.of)
		}
		return nil
	})
	return id, err
}

// hostOf is the login that a real driver would use for the node.
func (d clusterDriver) hostOf(node cluster.Node) host {
	nodes := d.p.loop.Inventory.Nodes
	i := slices.IndexFunc(nodes, func(n *inventory.Node) bool { return n.Address == node.Host })
	return host{p: d.p, node: nodes[i], address: node.Host}
}

func (d clusterDriver) onNode(
	ctx context.Context, node cluster.Node, what string, do func(*Machine, judge) error,
) error {
	h := d.hostOf(node)
	return h.change(ctx, func(m *Machine) error { return do(m, d.p.judge(h.node.Name, m, what)) })
}

// inCluster changes the cluster's members, once that has quorum.
func (d clusterDriver) inCluster(ctx context.Context, known cluster.Known, key string, do func(*instance) error) error {
	return persist(ctx, func() error {
		if err := known.Guard(ctx); err != nil {
			return fault.As(fault.Permanent, guardError{err})
		}
		return d.p.change(ctx, "cluster "+key, func() error {
			if c := d.find(known); c != nil && c.works() {
				return do(c)
			}
			return silent("cluster " + d.name)
		})
	})
}

// A guardError is the caller's own refusal, which ends a change's retries.
type guardError struct{ error }

func (d clusterDriver) HasData(ctx context.Context, node cluster.Node) (has bool, err error) {
	err = d.hostOf(node).ask(ctx, func(m *Machine) error {
		has = m.data != nil
		return nil
	})
	return has, err
}

func (d clusterDriver) Create(ctx context.Context, _ string, node cluster.Node) (view fleet.ClusterView, err error) {
	err = d.onNode(ctx, node, "create "+d.name, func(m *Machine, j judge) error {
		switch {
		case m.data != nil && len(m.data.of.members) > 1:
			return errors.New("it is in a cluster with others")
		case m.data == nil && !m.StartFails:
			j.createCluster(d.name)
			m.data = d.p.w.newInstance(d.name).add(m, d.peerFor(node))
		}
		if err := m.startService(); err != nil {
			return err
		}
		view = d.viewOf(m.data.of)
		return nil
	})
	return view, err
}

func (d clusterDriver) peerFor(node cluster.Node) fleet.Peer {
	peer := fleet.Peer{Name: node.Name, Worker: node.Worker}
	if !d.traits.HasOwnID {
		peer.ID = node.Name
	}
	return peer
}

func (d clusterDriver) Join(ctx context.Context, known cluster.Known, node cluster.Node) error {
	var x *member
	m := d.p.w.machineAt(node.Address)
	add := func(c *instance) {
		x = c.memberOn(m)
		if x == nil {
			peer := d.peerFor(node)
			peer.Learner = d.traits.HasLearners
			x = c.add(m, peer)
		}
	}
	if d.traits.HasLearners {
		err := d.inCluster(ctx, known, node.Name, func(c *instance) error {
			add(c)
			return nil
		})
		if err != nil {
			return err
		}
	}
	err := d.onNode(ctx, node, "join "+d.name, func(m *Machine, j judge) error {
		j.joinCluster()
		c := d.find(known)
		switch {
		case c == nil || !c.works():
			return silent("cluster " + d.name)
		case m.StartFails:
			return errors.New("its service did not start")
		}
		add(c)
		m.data = x
		return m.startService()
	})
	if !d.traits.HasLearners || ctx.Err() != nil {
		return err
	}
	return cmp.Or(d.inCluster(ctx, known, node.Name, func(c *instance) error {
		switch {
		case x.runs():
			x.Learner = false
		case x.Learner:
			c.remove(x)
			return cmp.Or(err, errors.New("it stopped before it was promoted"))
		}
		return nil
	}), err)
}

func (d clusterDriver) Start(ctx context.Context, _ cluster.Known, node cluster.Node) error {
	return d.onNode(ctx, node, "start", func(m *Machine, _ judge) error {
		if m.data == nil {
			return errors.New("it has no data")
		}
		return m.startService()
	})
}

func (d clusterDriver) Remove(ctx context.Context, known cluster.Known, memberID string, _ func(string)) error {
	err := d.inCluster(ctx, known, memberID, func(c *instance) error {
		if i := slices.IndexFunc(c.members, func(x *member) bool { return x.ID == memberID }); i >= 0 {
			x := c.members[i]
			d.p.judge("", x.m, "remove from "+d.name).removeMember(x, d.traits.FencesDead)
			c.remove(x)
		}
		return nil
	})
	if refusal, ok := errors.AsType[guardError](err); ok {
		return refusal.error
	}
	return err
}

func (d clusterDriver) Stop(ctx context.Context, node cluster.Node) error {
	return d.onNode(ctx, node, "stop service", func(m *Machine, j judge) error {
		j.stopService()
		m.serviceRuns = false
		if m.data != nil {
			m.data.enabled = false
		}
		if d.traits.FencesDead {
			m.data = nil // as kubeadm reset does
		}
		return nil
	})
}

func (d clusterDriver) Reset(ctx context.Context, node cluster.Node) error {
	return d.onNode(ctx, node, "reset", func(m *Machine, j judge) error {
		if m.serviceRuns {
			return errors.New("a member runs there")
		}
		j.resetData()
		m.data = nil
		return nil
	})
}

func (clusterDriver) Close() error { return nil }

type drainingDriver struct{ clusterDriver }

func (drainingDriver) Losses(context.Context, cluster.Node) ([]string, error) { return nil, nil }

func (d drainingDriver) setWork(ctx context.Context, known cluster.Known, node cluster.Node, has bool) error {
	return d.inCluster(ctx, known, node.Name, func(c *instance) error {
		if x := c.memberOn(d.p.w.machineAt(node.Address)); x != nil {
			x.hasWork = has
		}
		return nil
	})
}

func (d drainingDriver) Drain(ctx context.Context, known cluster.Known, node cluster.Node, _ cluster.Draining) error {
	return d.setWork(ctx, known, node, false)
}

func (d drainingDriver) Undrain(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return d.setWork(ctx, known, node, true)
}
