package fleet

import "slices"

// PoolEntry is a pool's own entry for one server. A pool may know only its name or only its address.
type PoolEntry struct {
	Name    string
	Address string
	// In says that it has not been withdrawn. Whether it gets traffic also depends on Health.
	In bool
	// Draining says that it gets no new traffic, but that the withdrawal has not been completed.
	Draining bool
	// Health is the pool's own view of an entry that is in. It is empty if the pool has none, as with DNS.
	Health EntryHealth

	// Node is the inventory's name for it, if it has one. NewSnapshot fills it in.
	Node string
}

// EntryHealth is what a load balancer makes of one of its servers.
type EntryHealth string

// The views that a load balancer may have.
const (
	EntryUp       EntryHealth = "up"       // it passed its last health check
	EntryUnsure   EntryHealth = "unsure"   // it gets traffic, but is yet to be checked, or failed its last check
	EntryDown     EntryHealth = "down"     // it gets no traffic until it passes its health checks
	EntryDisabled EntryHealth = "disabled" // it gets no traffic whatever its checks say, as at weight 0
)

// Pool is a pool in a snapshot.
type Pool struct {
	Name string
	// ID stands for where the pool lives, and outlasts a rename. It is empty where that can't be told.
	ID       string
	Answered bool
	Problem  *Problem // why it did not answer
	Entries  []PoolEntry
}

// EntryKey is what is known of a node that may be in a pool. Its Owns is the one rule for which entries are a node's.
type EntryKey struct {
	Name, Address, MemberAddress string
}

// Owns reports whether the entry has one of the node's addresses or, failing that, its name.
// The name doesn't count if taken, which says that the entry's address is another node's.
func (k EntryKey) Owns(e PoolEntry, taken bool) bool {
	if SameHost(e.Address, k.Address) || SameHost(e.Address, k.MemberAddress) {
		return true
	}
	return !taken && e.Name != "" && e.Name == k.Name
}

// Owns reports whether an entry of the node's snapshot is the node's. Nodes that share an address share its entries.
func (n *Node) Owns(e PoolEntry) bool {
	return n.entryKey().Owns(e, e.Node != n.Name)
}

func (n *Node) entryKey() EntryKey {
	return EntryKey{Name: n.Name, Address: n.Want.Address, MemberAddress: n.Want.MemberAddress}
}

// placeEntries gives each entry its node, and each node its pools. The index only narrows the search.
func (x *index) placeEntries(p *Pool) {
	for i := range p.Entries {
		e := &p.Entries[i]
		e.Node = ""
		holders := x.byAddress[hostKey(e.Address)]
		for _, n := range append(slices.Clip(holders), x.byName[e.Name]) {
			if n == nil || !n.entryKey().Owns(*e, len(holders) > 0) {
				continue
			}
			e.Node = n.Name
			if e.In && !slices.Contains(n.Pools, p.Name) {
				n.Pools = append(n.Pools, p.Name)
			}
		}
	}
}

// followPools gives the pools on a node's record the names that the inventory has for them now.
// The next save of the record keeps those.
func (s *Snapshot) followPools(n *Node) {
	var oldNames []string
	var renamed []*Pool
	for _, name := range n.Record.Pools {
		if p := s.renamedPool(n, name, renamed); p != nil && p.Name != name {
			oldNames, renamed = append(oldNames, name), append(renamed, p)
		}
	}
	if len(renamed) == 0 {
		return
	}
	n.Record = n.Record.Clone() // its slices may be shared with other snapshots
	for _, name := range oldNames {
		n.Record.DropPool(name)
	}
	for _, p := range renamed {
		n.Record.AddPool(p)
	}
}

// renamedPool finds the pool that the node's record knows by that name, or returns nil.
// Those in claimed have been matched to other names of the record.
func (s *Snapshot) renamedPool(n *Node, name string, claimed []*Pool) *Pool {
	named, id := s.Pool(name), n.Record.PoolIDs[name]
	if named != nil && id == "" {
		id = named.ID
	}
	same := func(p *Pool) bool { return id != "" && p.ID == id }
	wanted := func(p *Pool) bool { return slices.Contains(n.Want.Pools, p.Name) }
	if named != nil && named.ID == id && wanted(named) {
		return named
	}
	for _, p := range s.Pools {
		if same(p) && wanted(p) {
			return p
		}
	}
	if named != nil {
		return named
	}
	// With no ID to go by, a rename shows as a pool that has the node, though it was never put there under that name.
	for _, p := range s.Pools {
		unexplained := wanted(p) && slices.Contains(n.Pools, p.Name) && !slices.Contains(n.Record.Pools, p.Name)
		if same(p) || id == "" && unexplained && !slices.Contains(claimed, p) {
			return p
		}
	}
	return nil
}

// AddPool puts the pool on the record.
func (r *Record) AddPool(p *Pool) {
	if !slices.Contains(r.Pools, p.Name) {
		r.Pools = append(r.Pools, p.Name)
	}
	delete(r.PoolIDs, p.Name)
	if p.ID == "" {
		return
	}
	if r.PoolIDs == nil {
		r.PoolIDs = map[string]string{}
	}
	r.PoolIDs[p.Name] = p.ID
}

// DropPool takes the pool of that name off the record.
func (r *Record) DropPool(name string) {
	r.Pools = slices.DeleteFunc(r.Pools, func(p string) bool { return p == name })
	delete(r.PoolIDs, name)
}
