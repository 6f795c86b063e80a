// Package roster tells which of a pool's entries are a server's.
package roster

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
)

// Roster is the inventory's nodes.
type Roster []*inventory.Node

// Owns reports whether the entry is the server's.
func (r Roster) Owns(s pool.Server, e fleet.PoolEntry) bool {
	key := fleet.EntryKey{Name: s.Name, Address: s.Address}
	if e.Name != s.Name {
		return key.Owns(e, false) // only the address can match, which spares a search of the nodes
	}
	holder := r.Holder(e.Address)
	return key.Owns(e, holder != "" && holder != s.Name)
}

// Has reports whether the text is a node's name or address.
func (r Roster) Has(text string) bool {
	return r.Holder(text) != "" || slices.ContainsFunc(r, func(n *inventory.Node) bool { return n.Name == text })
}

// Holder names the node that has the address, if one does.
func (r Roster) Holder(address string) string {
	i := slices.IndexFunc(r, func(n *inventory.Node) bool {
		return fleet.SameHost(address, n.Address) || fleet.SameHost(address, n.Member.Address)
	})
	if i < 0 {
		return ""
	}
	return r[i].Name
}

// IP is the server's address. A host name is not resolved: the entry could not be told for the node's
// afterwards, and the name may mean another machine by the time that it is withdrawn.
func IP(s pool.Server) (netip.Addr, error) {
	ip, err := netip.ParseAddr(s.Address)
	if err != nil || ip.Zone() != "" {
		return netip.Addr{}, fmt.Errorf(
			"it holds only IP addresses, and the node's address is %q; give the node an IP address in the inventory",
			s.Address)
	}
	return ip.Unmap(), nil
}
