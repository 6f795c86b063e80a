package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// machines finds records by what identifies a machine. Its identify is the one rule for which machine a node leads to.
type machines struct {
	storeID string
	nodes   map[string]*Node
	byName  map[string]*Record
	// These leave out a node of the inventory that is new or retired, since nothing runs there that needs guarding.
	byBMC, byAddress map[string]*Record
	byIdentity       map[string][]*Record
	// bmcs is for telling whether two nodes of the inventory have one BMC.
	bmcs bmcIndex
}

func newMachines(s *Snapshot) *machines {
	size := len(s.Nodes)
	m := &machines{
		storeID: s.StoreID, nodes: s.byName, byName: make(map[string]*Record, size),
		byBMC:     make(map[string]*Record, size),
		byAddress: make(map[string]*Record, size), byIdentity: make(map[string][]*Record, 2*size),
		bmcs: newBMCIndex(s.Nodes),
	}
	// A later record replaces an earlier one, so those of the inventory come last, and retired ones first.
	for _, retired := range []bool{true, false} {
		for i := range s.Orphans {
			if r := &s.Orphans[i]; (r.Phase == PhaseRetired) == retired {
				m.add(r)
			}
		}
	}
	for _, n := range s.Nodes {
		if n.Record.Phase == PhaseProvisioning || n.Record.Phase == PhaseProvisioned {
			m.add(&n.Record)
		}
	}
	delete(m.byBMC, "")
	delete(m.byAddress, "")
	return m
}

func (m *machines) add(r *Record) {
	m.byName[r.Name], m.byBMC[r.BMC], m.byAddress[hostKey(r.Address)] = r, r, r
	for _, key := range r.Identity.keys() {
		m.byIdentity[key] = append(m.byIdentity[key], r)
	}
}

// identify fills in whether the node leads to its own machine, and whose that is if not.
func (m *machines) identify(n *Node) {
	n.WrongMachine, n.WrongHost, n.RecordedAs = "", false, ""
	if former := m.renamedFrom(n); former != nil {
		n.RecordedAs = former.Name
		return
	}
	bmcReason, bmcOwner := m.wrongBMC(n)
	hostReason, hostOwner := m.wrongHost(n)
	n.WrongMachine, n.WrongHost = cmp.Or(hostReason, bmcReason, n.WrongSerial()), hostReason != ""
	n.RecordedAs = cmp.Or(hostOwner, bmcOwner)
}

// WrongSerial says why the machine is not the one that the inventory's serial names, or returns "".
// A machine that was asked, and gives none, can't be shown to be that one.
func (n *Node) WrongSerial() string {
	want, seen := n.Want.Serial, n.Seen
	asked := seen.BMC.OK || n.Want.BMC == "" && seen.SSH.OK
	found := cmp.Or(seen.Identity.Serial, seen.Host.Identity.Serial)
	switch {
	case want == "" || !asked:
	case strings.EqualFold(want, seen.Identity.Serial), strings.EqualFold(want, seen.Host.Identity.Serial):
	case found == "":
		return "its hardware.serial is " + want + ", but the machine gives no serial"
	default:
		return "its hardware.serial is " + want + ", but the machine has the serial " + found
	}
	return ""
}

// markedAs is the node that the host's mark names, if the mark is this store's. Marks of the first release name none.
func (m *machines) markedAs(n *Node) string {
	if n.Seen.Host.Mark != m.storeID {
		return ""
	}
	return n.Seen.Host.MarkedAs
}

// markIsOwn reports whether the host's mark names the node, as it is called now or was before.
func (m *machines) markIsOwn(n *Node) bool {
	name := m.markedAs(n)
	return name == n.Name || slices.Contains(n.Record.FormerNames, name) && m.markOwner(name, &n.Record)
}

// markOwner reports whether a mark with a former name of r's is r's, and not that of the node that has the name now.
func (m *machines) markOwner(name string, r *Record) bool {
	bearer := m.byName[name]
	return bearer == nil || m.nodes[r.Name] != nil && SameHost(r.Address, m.nodes[r.Name].Want.Address)
}

// renamedFrom is the record that a node with none of its own had under another name.
func (m *machines) renamedFrom(n *Node) *Record {
	if n.Record.Phase != PhaseNew {
		return nil
	}
	candidates := []*Record{m.byName[m.markedAs(n)]}
	for _, key := range n.Seen.Identity.keys() {
		if records := m.byIdentity[key]; len(records) == 1 && m.identitiesAreUnique() {
			candidates = append(candidates, records[0])
		}
	}
	for _, r := range append(candidates, m.byBMC[n.Want.BMC]) {
		if r == nil || !m.abandoned(r) {
			continue
		}
		if _, differ := n.Seen.Identity.Compare(r.Identity); !differ || r.Name == m.markedAs(n) {
			return r
		}
	}
	// A retired machine's address may have gone to another. One that was in service may still be there.
	r := m.byAddress[hostKey(n.Want.Address)]
	if r == nil || !m.abandoned(r) {
		return nil
	}
	if _, differ := n.Seen.Identity.Compare(r.Identity); differ && r.Phase == PhaseRetired {
		return nil
	}
	return r
}

// abandoned reports whether the record's name is gone from the inventory, or now stands for another machine there.
func (m *machines) abandoned(r *Record) bool {
	n := m.nodes[r.Name]
	if n == nil {
		return true
	}
	atAddress, atBMC := SameHost(n.Want.Address, r.Address), r.BMC != "" && n.Want.BMC == r.BMC
	unaddressed := r.Address == "" && r.BMC == ""
	return !atAddress && !atBMC && !unaddressed && m.markedAs(n) != r.Name
}

// identitiesAreUnique is false where the records suggest firmware that gives every unit the same values.
func (m *machines) identitiesAreUnique() bool {
	var first *Record
	for _, records := range m.byIdentity {
		if first != nil && first != records[0] {
			return true
		}
		first = records[0]
	}
	return false
}

// wrongBMC says why the node's BMC is not its machine's, and names the node whose it is, if that is known.
func (m *machines) wrongBMC(n *Node) (reason, owner string) {
	seen, pin := n.Seen.Identity, n.Record.Identity
	if n.Record.Phase == PhaseRetired {
		pin = Identity{} // its board may since have been replaced
	}
	agree, differ := seen.Compare(pin)
	owner = m.bmcOwner(n, agree && !differ)
	switch {
	case owner != "":
		return fmt.Sprintf("BMC %s belongs to %s", n.Want.BMC, owner), owner
	case differ:
		return fmt.Sprintf("BMC %s is %s, but the node was pinned as %s", n.Want.BMC, seen, pin), ""
	}
	if agree, differ := seen.Compare(n.Seen.Host.Identity); differ && !agree {
		return fmt.Sprintf("BMC %s is %s, but the host at %s is %s", n.Want.BMC, seen,
			n.Want.Address, n.Seen.Host.Identity), ""
	}
	return "", ""
}

// bmcOwner names the other node of the inventory whose BMC this node's address leads to.
func (m *machines) bmcOwner(n *Node, matchesPin bool) string {
	seen := n.Seen.Identity
	other := func(r *Record) bool { return r != nil && r.Name != n.Name && m.nodes[r.Name] != nil }
	// Where BMCs give no identity, or all the same one, a swap shows only in the addresses.
	if r := m.byBMC[n.Want.BMC]; other(r) {
		if _, differ := seen.Compare(r.Identity); !differ {
			return r.Name
		}
	}
	if twin := m.bmcs.twin(n); twin != nil {
		return twin.Name
	}
	if matchesPin {
		return ""
	}
	for _, key := range seen.keys() {
		records := m.byIdentity[key]
		if len(records) != 1 || !other(records[0]) {
			continue // a value that several machines have proves nothing
		}
		r := records[0]
		if otherSystem(n, m.nodes[r.Name]) {
			continue // the machines of one blade may share its serial
		}
		_, differ := seen.Compare(r.Identity)
		if moved := m.nodes[r.Name].Want.BMC != r.BMC; moved || !differ && m.identitiesAreUnique() {
			return r.Name
		}
	}
	return ""
}

// wrongHost says why the node's address doesn't lead to its machine, and names the node that is there,
// if that is known.
func (m *machines) wrongHost(n *Node) (reason, owner string) {
	r, host, address := &n.Record, n.Seen.Host, n.Want.Address
	if n.Seen.InInstaller || m.markIsOwn(n) {
		return "", ""
	}
	if other := m.byName[m.markedAs(n)]; other != nil && other.Phase != PhaseRetired {
		return fmt.Sprintf("the host at %s is marked as %s", address, other.Name), other.Name
	}
	agree, differ := r.Identity.Compare(host.Identity)
	if differ && !agree && r.Phase != PhaseRetired && n.Seen.Identity == (Identity{}) {
		return fmt.Sprintf("the host at %s is %s, but the node was pinned as %s", address,
			host.Identity, r.Identity), ""
	}
	if agree && m.identitiesAreUnique() || address == "" || SameHost(r.Address, address) {
		return "", ""
	}
	other := m.byAddress[hostKey(address)]
	if other != nil && other.Name != n.Name && other.Phase != PhaseRetired && !m.movedAway(other) {
		return fmt.Sprintf("address %s is on record for %s", address, other.Name), other.Name
	}
	moved := r.Address != "" && r.Phase != PhaseRetired
	if moved && n.Seen.SSH.OK && !agree && !host.SameKey {
		return fmt.Sprintf("its address was %s, and nothing shows that the host at %s is the same machine",
			r.Address, address), ""
	}
	return "", ""
}

// movedAway reports whether the record's machine has just been seen at another address.
func (m *machines) movedAway(r *Record) bool {
	n := m.nodes[r.Name]
	return n != nil && !SameHost(n.Want.Address, r.Address) && m.markIsOwn(n)
}

// Recheck returns a copy of one of the snapshot's nodes as it stands with a newer record or reading,
// for a step that must be sure of its machine before it acts.
func (s *Snapshot) Recheck(record Record, seen Seen) *Node {
	n := *s.Node(record.Name)
	n.Record, n.Seen = record, seen
	s.machines.identify(&n)
	return &n
}
