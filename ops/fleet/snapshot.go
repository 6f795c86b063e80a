package fleet

import (
	"slices"
	"time"
)

// Want is the part of the inventory that a node's state depends on.
type Want struct {
	Address  string
	BMC      string
	SSH      bool // its work or its health needs SSH
	Installs bool // its workflow puts a system on its disk
	// Serial, BIOS and Firmware are the hardware key.
	Serial         string
	BIOS, Firmware map[string]string
	MemberName     string
	MemberAddress  string
	Cluster        string
	Pools          []string
	Steps          []string // the keys of the provision steps
	Titles         []string // and their titles
	// Configure is what a pass through the configure steps would record now. It is nil if there are no such steps,
	// or if their files were not looked at.
	Configure *Run
}

// Place is a node's membership of a cluster.
type Place struct {
	Cluster *Cluster
	Member  *Member
}

// Node is a node in a snapshot.
type Node struct {
	Name   string
	Want   Want
	Record Record
	Seen   Seen
	Holder *Holder // who has it locked, if anyone alive does
	// Hardware is nil until its BMC has been asked for sensors and events.
	Hardware *Hardware

	// NewSnapshot derives the rest.

	State      State
	Reason     string
	Membership Membership
	Outdated   bool
	Drift      []Drift
	// Pools are the pools that send it traffic now, whatever the inventory says.
	Pools []string
	// Places are its memberships, whatever the inventory says.
	Places []Place
	// OldData is the cluster of which it may hold data from before a recovery, if any.
	OldData string
	// WrongMachine is why its BMC or its address seems to lead to another machine, if one does.
	WrongMachine string
	// WrongHost says that it is the address that does, by which pools and clusters know the node too.
	WrongHost bool
	// RecordedAs is the other name under which that machine is on record. With no WrongMachine, the node was renamed.
	RecordedAs string
}

// Place returns the node's membership of the named cluster, or nil.
func (n *Node) Place(cluster string) *Place {
	if i := slices.IndexFunc(n.Places, func(p Place) bool { return p.Cluster.Name == cluster }); i >= 0 {
		return &n.Places[i]
	}
	return nil
}

// Snapshot is the fleet at one moment. Nothing changes it once NewSnapshot has returned it.
type Snapshot struct {
	At      time.Time
	Store   string // where the store is
	StoreID string // empty until the store has been created
	// Problem is set when the store could not be read, and the records are older than At.
	Problem *Problem
	// Period is how often a watch asks each node. It is zero for a single look.
	Period time.Duration
	// ServicesAt is when the clusters and pools were asked. It is zero if they were not.
	ServicesAt time.Time
	// Link is nil unless traffic goes through a jump host.
	Link *Link

	Nodes    []*Node // in the inventory's order
	Clusters []*Cluster
	Pools    []*Pool
	// Orphans are the records of nodes that the inventory no longer has.
	Orphans []Record

	byName   map[string]*Node
	machines *machines
}

// NewSnapshot matches members and pool entries to nodes, and derives each node's state.
// It takes ownership of all that s points to.
func NewSnapshot(s Snapshot) *Snapshot {
	s.byName = make(map[string]*Node, len(s.Nodes))
	for _, n := range s.Nodes {
		s.byName[n.Name] = n
		n.Record.Name = n.Name
		n.Places, n.Pools = nil, nil
		if n.Seen.Power == "" {
			n.Seen.Power = PowerUnknown
		}
	}
	index := newIndex(&s)
	for _, c := range s.Clusters {
		index.placeMembers(c)
		c.Alerts = expiryAlerts(c.Certificates, s.At)
	}
	for _, p := range s.Pools {
		index.placeEntries(p)
	}
	s.machines = newMachines(&s)
	for _, n := range s.Nodes {
		s.followPools(n)
		s.machines.identify(n)
		n.Membership, n.OldData = s.membership(n), s.oldData(n)
		n.Outdated, n.Drift = outdated(n), append(configureDrift(n), hardwareDrift(n)...)
		n.State, n.Reason = s.state(n)
	}
	return &s
}

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *Node { return s.byName[name] }

// Record returns the record under that name, whether or not the inventory has the node. It is zero if there is none.
func (s *Snapshot) Record(name string) Record {
	if n := s.byName[name]; n != nil {
		return n.Record
	}
	if i := slices.IndexFunc(s.Orphans, func(r Record) bool { return r.Name == name }); i >= 0 {
		return s.Orphans[i]
	}
	return Record{}
}

// Cluster returns the cluster of that name, or nil.
func (s *Snapshot) Cluster(name string) *Cluster {
	if i := slices.IndexFunc(s.Clusters, func(c *Cluster) bool { return c.Name == name }); i >= 0 {
		return s.Clusters[i]
	}
	return nil
}

// Pool returns the pool of that name, or nil.
func (s *Snapshot) Pool(name string) *Pool {
	if i := slices.IndexFunc(s.Pools, func(p *Pool) bool { return p.Name == name }); i >= 0 {
		return s.Pools[i]
	}
	return nil
}
