package inventory

import (
	"cmp"
	"strings"
)

// A claim is something that only one node may have.
type claim struct {
	kind    string
	value   string
	port    int
	cluster *Cluster
}

type claimant struct {
	node *Node
	line int
}

// A claimBook finds the nodes that have what only one may have.
type claimBook struct {
	*problemLog
	taken map[claim]claimant
}

// claimUnique gives c to n, or reports who has it. shown is c's value as the user knows it.
func (b *claimBook) claimUnique(e *entry, n *Node, c claim, line int, shown, fix string) bool {
	line = e.near(line)
	first, taken := b.taken[c]
	if !taken {
		b.taken[c] = claimant{n, line}
	} else if e.firstFailure("duplicate "+c.kind) || e.name.count == 1 {
		switch c.kind {
		case "name":
			b.report(line, fix, "duplicate name %s, also %s", quote(shown), b.where(first.line, line))
		case "bootstrap":
			b.report(line, fix, "cluster %s has two bootstrap nodes: %s and %s %s",
				quote(shown), n.Name, first.node.Name, b.where(first.line, line))
		default:
			b.report(line, fix, "duplicate %s %s: %s has it, and so has %s %s",
				c.kind, quote(shown), n.Name, first.node.Name, b.where(first.line, line))
		}
	}
	return !taken
}

func (b *claimBook) claimMAC(e *entry, n *Node, mac string, line int) {
	if n.Name != "" {
		b.claimUnique(e, n, claim{kind: "MAC", value: mac}, line, mac, "list each MAC once")
	}
}

// claimBMC takes a node's system. An address with no path takes its whole BMC, which then may have no other node.
func (b *claimBook) claimBMC(e *entry, n *Node) {
	service, system, _ := strings.Cut(bmcKey(n.BMC.Address), systemsPath)
	whole, part := claim{kind: "BMC", value: service}, claim{kind: "part of a BMC", value: service}
	take := func(c claim, fix string) bool { return b.claimUnique(e, n, c, e.bmc.address.line, n.BMC.Address, fix) }
	rival, mine := whole, part
	if system == "" {
		rival, mine = part, whole
	}
	if first, taken := b.taken[rival]; taken {
		if e.firstFailure("duplicate BMC") || e.name.count == 1 {
			b.report(e.near(e.bmc.address.line),
				"list the machine once or, if the BMC has several systems, give each node its path",
				"duplicate BMC %s: %s has it, and so has %s %s, but only one names a system",
				quote(service), n.Name, first.node.Name, b.where(first.line, e.line))
		}
	} else if take(claim{kind: "BMC", value: bmcKey(n.BMC.Address)},
		"give each node its own BMC address, port or system path") && b.taken[mine].node == nil {
		b.taken[mine] = claimant{n, e.near(e.bmc.address.line)}
	}
}

func (b *claimBook) claimAll(e *entry, n *Node) {
	// Names that differ only in case would be one host in DNS, and one file on macOS.
	ownName := b.claimUnique(e, n, claim{kind: "name", value: strings.ToLower(n.Name)},
		e.name.line, n.Name, "give each node its own name")
	ownAddress := n.Address == "" ||
		b.claimUnique(e, n, claim{kind: "address", value: hostKey(n.Address), port: cmp.Or(n.SSH.Port, 22)},
			e.address.line, n.Address, "give each node its own address, or its own ssh port")
	b.claimSerial(e, n)
	if n.BMC != nil {
		b.claimBMC(e, n)
	}
	if n.Cluster == nil {
		return
	}
	if n.Bootstrap {
		b.claimUnique(e, n, claim{kind: "bootstrap", cluster: n.Cluster}, e.line, n.Cluster.Name,
			"keep bootstrap: true on one")
	}
	if ownName {
		b.claimUnique(e, n, claim{kind: "member name", value: n.Member.Name, cluster: n.Cluster},
			cmp.Or(e.memberName.line, e.name.line), n.Member.Name, "give each member of a cluster its own member.name")
	}
	if ownAddress && n.Member.Address != "" {
		b.claimUnique(e, n, claim{kind: "member address", value: hostKey(n.Member.Address), cluster: n.Cluster},
			cmp.Or(e.memberAddress.line, e.address.line), n.Member.Address,
			"give each member of a cluster its own member.address")
	}
}
