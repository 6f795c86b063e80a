package fleet

import (
	"fmt"
	"net/netip"
	"strings"
)

// index finds nodes by what is live, so that a rename or a dropped key doesn't hide one (R7, R10).
type index struct {
	byName    map[string]*Node
	byAddress map[string][]*Node
	byMember  map[string]*Node
	bySeat    map[Seat]*Node

	recordByBMC     map[string]*Record
	recordByUUID    map[string]*Record
	recordBySerial  map[string]*Record
	orphanByAddress map[string]*Record
}

func newIndex(s *Snapshot) *index {
	x := &index{
		byName: s.byName, byAddress: make(map[string][]*Node, len(s.Nodes)), byMember: make(map[string]*Node, len(s.Nodes)),
		bySeat: map[Seat]*Node{}, recordByBMC: make(map[string]*Record, len(s.Nodes)), recordByUUID: make(map[string]*Record, len(s.Nodes)),
		recordBySerial: make(map[string]*Record, len(s.Nodes)), orphanByAddress: map[string]*Record{},
	}
	for i := range s.Orphans {
		if r := &s.Orphans[i]; r.Phase != PhaseRetired {
			x.addRecord(r)
			x.orphanByAddress[hostKey(r.Address)] = r
		}
	}
	delete(x.orphanByAddress, "")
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
		if n.Record.Phase != PhaseRetired {
			x.addRecord(&n.Record)
		}
	}
	delete(x.byAddress, "")
	delete(x.byMember, "")
	return x
}

func (x *index) addRecord(r *Record) {
	if r.BMC != "" {
		x.recordByBMC[r.BMC] = r
	}
	if r.Identity.UUID != "" {
		x.recordByUUID[uuidKey(r.Identity.UUID)] = r
	}
	if r.Identity.Serial != "" {
		x.recordBySerial[r.Identity.Serial] = r
	}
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

// formerName is the name on the record of this machine, if that is no longer in the inventory.
func (x *index) formerName(n *Node) string {
	if n.Record.Phase != PhaseNew {
		return ""
	}
	if r := x.orphanByAddress[hostKey(n.Want.Address)]; r != nil {
		return r.Name
	}
	if r := x.recordByBMC[n.Want.BMC]; r != nil && x.byName[r.Name] == nil {
		return r.Name
	}
	return ""
}

func (x *index) wrongMachine(n *Node) string {
	seen, pin := n.Seen.Identity, n.Record.Identity
	if n.Record.Phase == PhaseRetired {
		pin = Identity{} // its board may since have been replaced
	}
	agree, differ := seen.Compare(pin)
	if owner := x.owner(n); owner != "" && (differ || !agree) {
		return fmt.Sprintf("BMC %s belongs to %s", n.Want.BMC, owner)
	}
	if differ {
		return fmt.Sprintf("BMC %s is %s, but the node was pinned as %s", n.Want.BMC, seen, pin)
	}
	if agree, differ := seen.Compare(n.Seen.Host.Identity); differ && !agree {
		return fmt.Sprintf("BMC %s is %s, but the host at %s is %s", n.Want.BMC, seen, n.Want.Address, n.Seen.Host.Identity)
	}
	// Some BMCs give every unit one identity. A swap then shows only in the addresses.
	if r := x.recordByBMC[n.Want.BMC]; r != nil && r.Name != n.Name && x.byName[r.Name] != nil && x.sharesIdentity(n, r) {
		return fmt.Sprintf("BMC %s belongs to %s", n.Want.BMC, r.Name)
	}
	return ""
}

// owner names the other node that n's BMC is on record for.
func (x *index) owner(n *Node) string {
	seen := n.Seen.Identity
	other := func(r *Record) bool { return r != nil && r.Name != n.Name && x.byName[r.Name] != nil }
	if r := x.recordByBMC[n.Want.BMC]; other(r) {
		if _, differ := seen.Compare(r.Identity); !differ {
			return r.Name
		}
	}
	for _, r := range []*Record{x.recordByUUID[uuidKey(seen.UUID)], x.recordBySerial[seen.Serial]} {
		// If the other node is still at its own BMC, two BMCs share a value, and it proves nothing.
		if other(r) && x.byName[r.Name].Want.BMC != r.BMC {
			return r.Name
		}
	}
	return ""
}

func (x *index) sharesIdentity(n *Node, r *Record) bool {
	agree, differ := n.Record.Identity.Compare(r.Identity)
	return agree && !differ
}
