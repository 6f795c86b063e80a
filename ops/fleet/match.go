package fleet

import (
	"net/netip"
	"strings"
)

// index finds nodes by what is live, so that a rename or a dropped key doesn't hide one.
type index struct {
	byName    map[string]*Node
	byAddress map[string][]*Node
	byMember  map[string]*Node
	bySeat    map[Seat]*Node
}

func newIndex(s *Snapshot) *index {
	x := &index{
		byName: s.byName, byAddress: make(map[string][]*Node, len(s.Nodes)),
		byMember: make(map[string]*Node, len(s.Nodes)), bySeat: map[Seat]*Node{},
	}
	for _, n := range s.Nodes {
		own, member := hostKey(n.Want.Address), hostKey(n.Want.MemberAddress)
		x.byAddress[own] = append(x.byAddress[own], n)
		if member != own {
			x.byAddress[member] = append(x.byAddress[member], n)
		}
		x.byMember[n.Want.MemberName] = n
		if seat := n.Record.Seat; seat != nil && seat.MemberID != "" {
			x.bySeat[Seat{Cluster: seat.Cluster, MemberID: seat.MemberID}] = n
		}
	}
	delete(x.byAddress, "")
	delete(x.byMember, "")
	return x
}

// SameHost reports whether two spellings name the same address or host.
func SameHost(a, b string) bool { return a != "" && hostKey(a) == hostKey(b) }

func hostKey(address string) string {
	if strings.Contains(address, ":") {
		if ip, err := netip.ParseAddr(address); err == nil {
			return ip.Unmap().String()
		}
	}
	return strings.ToLower(strings.TrimSuffix(address, "."))
}
