package fleet

import "slices"

// PoolEntry is a pool's own entry for one server. A pool may know only its name or only its address.
type PoolEntry struct {
	Name    string
	Address string
	// In says that the pool sends it new traffic.
	In bool
	// Draining says that it gets no new traffic, but that the withdrawal has not been completed.
	Draining bool

	// Node is the inventory's name for it, if it has one. NewSnapshot fills it in.
	Node string
}

// Pool is a pool in a snapshot.
type Pool struct {
	Name     string
	Answered bool
	Problem  *Problem // why it did not answer
	Entries  []PoolEntry
}

func (x *index) placeEntries(p *Pool) {
	for i := range p.Entries {
		e := &p.Entries[i]
		e.Node = ""
		nodes := x.byAddress[hostKey(e.Address)]
		if len(nodes) == 0 && x.byName[e.Name] != nil {
			nodes = []*Node{x.byName[e.Name]}
		}
		for _, n := range nodes {
			e.Node = n.Name
			if e.In && !slices.Contains(n.Pools, p.Name) {
				n.Pools = append(n.Pools, p.Name)
			}
		}
	}
}
