package fleet

import (
	"cmp"
	"net"
	"strings"
)

// maxTwins is how many nodes may share an identity or an address before that is taken for a trait of the site:
// firmware that gives every unit one UUID, or one gateway for many BMCs.
const maxTwins = 4

// bmcIndex finds the nodes whose BMCs may be one under two spellings: a host name and its address, or IPMI and Redfish.
// It lists them by each value of their identity, and by host.
type bmcIndex map[string][]*Node

func newBMCIndex(nodes []*Node) bmcIndex {
	x := make(bmcIndex, 3*len(nodes))
	for _, n := range nodes {
		for _, key := range bmcKeys(n) {
			if len(x[key]) <= maxTwins {
				x[key] = append(x[key], n)
			}
		}
	}
	return x
}

func bmcKeys(n *Node) []string {
	if n.Want.BMC == "" {
		return nil
	}
	return append(bmcIdentity(n).keys(), "host "+bmcEndpoint(n).host)
}

// bmcIdentity is what the node's BMC says or, if it wasn't asked, what it said when it was pinned.
func bmcIdentity(n *Node) Identity {
	if !n.Seen.BMC.OK && n.Record.BMC == n.Want.BMC {
		return n.Record.Identity
	}
	return n.Seen.Identity
}

// endpoint is a BMC's address in parts. Its host is the IP address where that is known.
type endpoint struct {
	redfish            bool
	host, port, system string
}

func bmcEndpoint(n *Node) endpoint {
	scheme, rest, _ := strings.Cut(n.Want.BMC, "://")
	hostPort, system, _ := strings.Cut(rest, "/")
	host, port, _ := net.SplitHostPort(hostPort) // the inventory has checked it
	return endpoint{scheme != "ipmi", hostKey(cmp.Or(n.Seen.BMCAddress, host)), port, system}
}

// twin returns another node that has this one's BMC, and at least as good a claim to it.
func (x bmcIndex) twin(n *Node) *Node {
	for _, key := range bmcKeys(n) {
		if len(x[key]) > maxTwins {
			continue
		}
		for _, other := range x[key] {
			if other.Name != n.Name && bmcClaim(other) >= bmcClaim(n) && sameBMC(n, other) {
				return other
			}
		}
	}
	return nil
}

// bmcClaim ranks nodes that have one BMC, so that a wrong new line in the inventory doesn't block the right old one.
func bmcClaim(n *Node) int {
	switch {
	case n.Record.Phase == PhaseProvisioned && n.Record.BMC == n.Want.BMC:
		return 2
	case n.Record.Phase == PhaseRetired:
		return 0
	}
	return 1
}

func sameBMC(a, b *Node) bool {
	x, y := bmcEndpoint(a), bmcEndpoint(b)
	idA, idB := bmcIdentity(a), bmcIdentity(b)
	agree, differ := idA.Compare(idB)
	if x.redfish != y.redfish {
		// The two protocols may give the chassis's serial and the system's, or two UUIDs, so one match is enough.
		sameUUID, _ := Identity{UUID: idA.UUID}.Compare(Identity{UUID: idB.UUID})
		if x.host == y.host {
			return agree || !differ && x.system == y.system
		}
		return sameUUID || agree && !differ
	}
	if x.system != "" && y.system != "" && x.system != y.system {
		return false
	}
	if x.host == y.host && x.port == y.port {
		return !differ
	}
	comparable := isIP(x.host) && isIP(y.host) && strings.Contains(x.host, ":") == strings.Contains(y.host, ":")
	bothBuilt := bmcClaim(a) == 2 && bmcClaim(b) == 2
	return agree && !differ && !comparable && !bothBuilt
}

// otherSystem reports whether the two nodes are different systems of one Redfish BMC.
func otherSystem(a, b *Node) bool {
	x, y := bmcEndpoint(a), bmcEndpoint(b)
	unmoved := b.Want.BMC == b.Record.BMC
	return unmoved && x.host == y.host && x.port == y.port && x.system != "" && y.system != "" && x.system != y.system
}
