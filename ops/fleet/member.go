package fleet

import (
	"net/netip"
	"slices"
)

// MemberKey is what is known of a node that may be a member of a cluster. Any part may be empty.
// Its Find is the one rule for which member a node is.
type MemberKey struct {
	// ID is the member ID on the node's record, for this cluster.
	ID string
	// Name and Address are those that the inventory gives the member. Host is the node's own address.
	Name, Address, Host string
}

// evidence is how surely a peer is a node's member.
type evidence int

const (
	noEvidence evidence = iota
	sameName
	sameAddress
	sameID
)

func (k MemberKey) evidence(p Peer) evidence {
	switch {
	case k.ID != "" && k.ID == p.ID:
		return sameID
	case SameHost(k.Address, p.Address), SameHost(k.Host, p.Address):
		return sameAddress
	case k.Name != "" && p.GoesBy(k.Name, k.Address):
		return sameName // the file may give a host name where the cluster has an IP address, or the reverse
	}
	return noEvidence
}

// Find returns the node's member, or nil. The ID counts for more than an address,
// and an address for more than the name.
func (k MemberKey) Find(members []Member) *Member {
	var found *Member
	best := noEvidence
	for i := range members {
		if e := k.evidence(members[i].Peer); e > best {
			found, best = &members[i], e
		}
	}
	return found
}

// GoesBy reports whether the peer has that name, where its address and the one given can't be compared.
func (p Peer) GoesBy(name, address string) bool {
	return p.Name == name && isIP(p.Address) != isIP(address)
}

func isIP(address string) bool {
	_, err := netip.ParseAddr(address)
	return err == nil
}

func (n *Node) memberKey(cluster string) MemberKey {
	key := MemberKey{Name: n.Want.MemberName, Address: n.Want.MemberAddress, Host: n.Want.Address}
	if seat := n.Record.Seat; seat != nil && seat.Cluster == cluster {
		key.ID = seat.MemberID
	}
	return key
}

// placeMembers gives each node its members, the surest first. The index only narrows the search.
func (x *index) placeMembers(c *Cluster) {
	for i := range c.Members {
		c.Members[i].Node = ""
	}
	for _, level := range []evidence{sameID, sameAddress, sameName} {
		for i := range c.Members {
			m := &c.Members[i]
			candidates := []*Node{x.bySeat[Seat{Cluster: c.Name, MemberID: m.ID}], x.byMember[m.Name]}
			for _, n := range slices.Concat(x.byAddress[hostKey(m.Address)], candidates) {
				if n == nil || n.memberKey(c.Name).evidence(m.Peer) != level {
					continue
				}
				if level > sameName || m.Node == "" && n.Place(c.Name) == nil {
					n.place(c, m)
				}
			}
		}
	}
}

func (n *Node) place(c *Cluster, m *Member) {
	if slices.ContainsFunc(n.Places, func(p Place) bool { return p.Member == m }) {
		return
	}
	n.Places = append(n.Places, Place{c, m})
	if m.Node == "" {
		m.Node = n.Name
		m.Stopped = m.Stopped || !m.Healthy && n.Seen.Power == PowerOff
	}
}
