package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// An instance is one cluster that has been created. Two with one name are a split.
type instance struct {
	name, id string
	members  []*member
	// ended says that an operator has confirmed its end.
	ended bool
	recoveryState
	// creation is set if rackhand created it with kubeadm.
	creation *creation
}

type member struct {
	fleet.Peer
	of *instance
	m  *Machine
	// enabled says that its service may start with its machine. hasWork says that it has not been drained.
	enabled, hasWork bool
	// revision is that of the last write that it got. token is that of the recovery that made its data, if one did.
	revision int64
	token    string
}

func (x *member) listed() bool { return slices.Contains(x.of.members, x) }

func (x *member) runs() bool { return x.m.data == x && x.m.serviceRuns && x.listed() }

// hasQuorum counts the voters that up accepts. A cluster whose control plane is elsewhere has none, and needs none.
func (c *instance) hasQuorum(up func(*member) bool) bool {
	voters, healthy := 0, 0
	for _, x := range c.members {
		if x.Votes() {
			voters++
			if up(x) {
				healthy++
			}
		}
	}
	return voters == 0 || healthy > voters/2
}

func (c *instance) works() bool { return c.hasQuorum((*member).runs) }

func (c *instance) add(m *Machine, peer fleet.Peer) *member {
	peer.ID, peer.Address = cmp.Or(peer.ID, m.w.newID("m")), m.Address
	x := &member{Peer: peer, of: c, m: m, hasWork: true}
	c.members = append(c.members, x)
	return x
}

func (c *instance) memberOn(m *Machine) *member {
	if i := slices.IndexFunc(c.members, func(x *member) bool { return x.m == m }); i >= 0 {
		return c.members[i]
	}
	return nil
}

// remove drops a member. A voter notices that, and exits.
func (c *instance) remove(x *member) {
	c.members = slices.DeleteFunc(c.members, func(other *member) bool { return other == x })
	if x.m.data == x && !x.Worker {
		x.m.serviceRuns = false
	}
}

func (w *World) newInstance(name string) *instance {
	c := &instance{name: name, id: w.newID("c")}
	w.instances = append(w.instances, c)
	return c
}

func (m *Machine) startService() error {
	if m.StartFails {
		return errors.New("its service did not start")
	}
	m.data.enabled, m.serviceRuns = true, m.data.listed()
	m.data.of.replicate()
	return nil
}

// The methods below are work done by hand. Call them inside Accident.

// CreateCluster starts a cluster on those of the machines, by member name, that run their system and hold no data.
// It does nothing if the site has a cluster of that name.
func (w *World) CreateCluster(name string, machines map[string]*Machine) {
	if slices.ContainsFunc(w.instances, func(c *instance) bool { return c.name == name }) {
		return
	}
	var c *instance
	for _, member := range slices.Sorted(maps.Keys(machines)) {
		m := machines[member]
		if m.runsOwnSystem() && m.data == nil && !m.StartFails {
			if c == nil {
				c = w.newInstance(name)
			}
			m.data = c.add(m, fleet.Peer{Name: member})
			_ = m.startService() // it doesn't fail here
		}
	}
}

// RenameCluster says that the inventory has another name for the same cluster.
func (w *World) RenameCluster(old, name string) {
	for _, c := range w.instances {
		if c.name == old {
			c.name = name
		}
	}
}

// RemoveMember takes the machine out of its cluster, if that works and has other members.
func (m *Machine) RemoveMember() {
	if x := m.data; x != nil && x.listed() && x.of.works() && len(x.of.members) > 1 {
		x.of.remove(x)
	}
}

// DemoteMember takes a member's vote away, as if its join had stopped half-way.
func (m *Machine) DemoteMember() { m.data.Learner = true }

// JoinClusterOf makes the machine a running voter of the other's cluster.
func (m *Machine) JoinClusterOf(other *Machine, name string) {
	m.data = other.data.of.add(m, fleet.Peer{Name: name})
	m.StartService()
}

// StartService starts its cluster's service on the data that it has, unless that is made to fail.
func (m *Machine) StartService() { _ = m.startService() }

// StopService stops its cluster's service, until that is started or the machine reboots.
func (m *Machine) StopService() { m.serviceRuns = false }

// AddOtherClustersData leaves the data of some other cluster on the disk.
func (m *Machine) AddOtherClustersData() {
	m.data = &member{of: &instance{name: "other", id: "other"}, m: m}
}
