package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// Network is the step of create.then after which a cluster's nodes can be ready.
const Network = Then + "network"

// A creation is how far kubeadm has got with an instance.
type creation struct {
	token   string
	founder *Machine
	// inited says that kubeadm init has succeeded, and networked that the step Network has.
	inited, networked bool
}

// lacksNetwork is false for a cluster that kubeadm didn't create.
func (c *instance) lacksNetwork() bool { return c.creation != nil && !c.creation.networked }

// kubeadmDriver is the driver of a Kubernetes cluster that has the key create.
type kubeadmDriver struct{ drainingDriver }

var _ cluster.Creator = kubeadmDriver{}

func (kubeadmDriver) CheckConfig(cluster.Node) error { return nil }

// Serves is as the real driver's, so that no guard relies on it.
func (kubeadmDriver) Serves(context.Context, string) (string, error) { return "", nil }

func (d kubeadmDriver) CheckUnused(ctx context.Context) error {
	return d.p.ask(ctx, "endpoint "+d.name, d.p.w.checkUnused)
}

func (w *World) checkUnused() error {
	if w.kubeconfig != nil {
		return errors.New("admin.conf exists")
	}
	answers := func(m *Machine) bool { return w.pool.in[m] && m.data != nil && m.data.runs() && m.data.Votes() }
	if slices.ContainsFunc(w.machines, answers) {
		return errors.New("a server answers at the endpoint already")
	}
	return nil
}

func (d kubeadmDriver) SetLoginAside() error {
	return d.p.change(context.Background(), "kubeconfig", func() error {
		if c := d.p.w.kubeconfig; c != nil && !c.ended {
			d.p.w.violate("the kubeconfig of %s is set aside, though nobody confirmed its end", c.id)
		}
		d.p.w.kubeconfig = nil
		return nil
	})
}

// Create takes three changes, so that a kill may leave an init half done, or a cluster with no kubeconfig.
func (d kubeadmDriver) Create(
	ctx context.Context, token string, node cluster.Node,
) (view fleet.ClusterView, err error) {
	w := d.p.w
	var c *instance
	err = d.onNode(ctx, node, "kubeadm init", func(m *Machine, j judge) (err error) {
		c, err = d.beginInit(m, j, token, node)
		return err
	})
	if err == nil {
		err = sleep(ctx, time.Second)
	}
	if err != nil {
		return view, err
	}
	err = d.onNode(ctx, node, "kubeadm init ends", func(m *Machine, _ judge) error {
		if m.data == nil || m.data.of != c {
			return errors.New("its files are gone")
		}
		if err := m.startService(); err != nil {
			return err
		}
		c.creation.inited = true
		return nil
	})
	if err != nil {
		return view, err
	}
	err = d.p.change(ctx, "kubeconfig", func() error {
		if w.kubeconfig != nil && w.kubeconfig != c {
			return errors.New("admin.conf is another cluster's")
		}
		w.kubeconfig, view = c, d.viewOf(c)
		return nil
	})
	return view, err
}

func (d kubeadmDriver) beginInit(m *Machine, j judge, token string, node cluster.Node) (*instance, error) {
	w := d.p.w
	if x := m.data; x != nil {
		switch c := x.of; {
		case c.creation == nil || c.creation.token != token:
			return nil, errors.New("it holds a cluster that rackhand did not begin")
		case len(c.members) > 1:
			return nil, errors.New("it is in a cluster with others")
		case c.creation.inited:
			return c, nil
		}
		m.data, m.serviceRuns = nil, false
	}
	if err := w.checkUnused(); err != nil {
		return nil, err
	}
	j.createCluster(d.name)
	if len(d.hostOf(node).node.Pools) > 0 && !w.pool.in[m] && !j.unlucky() {
		j.fail("the endpoint doesn't lead to it")
	}
	c := w.newInstance(d.name)
	c.creation = &creation{token: token, founder: m}
	m.data = c.add(m, d.peerFor(node))
	m.allowAgain(Then)
	return c, nil
}

func (d kubeadmDriver) Join(ctx context.Context, known cluster.Known, node cluster.Node) error {
	err := d.p.ask(ctx, "cluster "+d.name, func() error {
		c := d.find(known)
		// Whoever adopts a half-made cluster has to finish it by hand.
		if c != nil && c.lacksNetwork() && !c.creation.founder.mayRebuild {
			d.p.w.violate("%s joins %s, which has no network yet", node.Name, d.name)
		}
		if !node.Worker && len(node.Voters) == 0 && (c == nil || c.memberOn(d.p.w.machineAt(node.Address)) == nil) {
			return silent("a control-plane node that could upload the keys")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.drainingDriver.Join(ctx, known, node)
}

// noteNetwork is told of each command that succeeds.
func (m *Machine) noteNetwork(script string) {
	if script == Network && m.data != nil && m.data.of.creation != nil {
		m.data.of.creation.networked = true
	}
}

// LoseKubeconfig deletes the operator's file. Call it inside Accident.
func (w *World) LoseKubeconfig() { w.kubeconfig = nil }

// AddOtherKubeconfig puts some other cluster's file in its place. Call it inside Accident.
func (w *World) AddOtherKubeconfig() { w.kubeconfig = &instance{name: "other", id: "other"} }

// Clusters describes each cluster of which some machine holds data, by its members in the order in which they joined.
func (w *World) Clusters() (found []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.instances {
		var names []string
		for _, x := range c.members {
			if x.m.data == x {
				names = append(names, x.Name)
			}
		}
		if len(names) > 0 {
			found = append(found, fmt.Sprint(names))
		}
	}
	return found
}
