package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"
)

// An entry is one item of nodes, with the defaults and its group merged in. It stands for one node or a range.
type entry struct {
	draft
	line    int
	fileEnd int // the last line number of its file
	// failed holds the keys that were reported, so that a range has one problem and not one per node.
	failed []string
}

func (d *decoder) readNodes(n *yaml.Node) {
	if d.asking {
		d.answer = listSchema(nodeKeys.schema())
		return
	}
	if !d.expect(n, yaml.SequenceNode, `start each node with "- name: NAME"`) {
		return
	}
	if len(n.Content) > maxNodes {
		d.tooManyNodes(n.Content[maxNodes].Line)
		return
	}
	d.inv.byName = make(map[string]*Node, len(n.Content))
	d.claims = claimBook{&d.problemLog, make(map[claim]claimant, 4*len(n.Content))}
	d.needs = make(map[*Node]*needList, len(n.Content))
	d.inv.Nodes = slices.Grow(d.inv.Nodes, len(n.Content))
	knownHosts, noHome := d.absolute(usualKnownHosts)
	e, total := new(entry), 0
	for _, item := range n.Content {
		*e = entry{draft: d.defaults, line: item.Line, fileEnd: d.fileOf(item.Line).end}
		nodeKeys.read(d, item, &e.draft)
		total += e.name.count
		if total > maxNodes {
			d.tooManyNodes(e.line)
		}
		if !d.countValues(e.line, e.name.count*len(e.macs)) {
			return
		}
		if !e.SSH.Config {
			e.SSH.User, e.SSH.Port = cmp.Or(e.SSH.User, "root"), cmp.Or(e.SSH.Port, 22)
		}
		if e.SSH.KnownHosts == usualKnownHosts {
			e.SSH.KnownHosts = knownHosts
			if noHome != nil && e.address.line > 0 {
				d.report(n.Line, "set HOME, or ssh.known_hosts", "%s %s", usualKnownHosts, noHome.what)
			}
		}
		if e.name.count > 0 {
			d.checkEntry(e)
		}
		// An entry without a name makes no node, but its other values are still checked.
		first := len(d.inv.Nodes)
		for i := range max(e.name.count, 1) {
			d.addNode(e, i)
		}
		if d.eachEntry != nil {
			d.eachEntry(e, d.inv.Nodes[first:])
		}
	}
}

func (l *problemLog) tooManyNodes(line int) {
	l.stop(line, "make several inventories of it", "there are more than %d nodes", maxNodes)
}

func (d *decoder) checkEntry(e *entry) {
	if e.Bootstrap && e.Absent {
		d.report(e.line, "remove one; a bootstrap node is torn down by itself",
			"node %s is both bootstrap and absent", quote(e.name.text))
	}
	checkBoot(d, e)
	d.defaultRole(e)
	var uses string
	switch {
	case e.address.line > 0:
		return
	case e.Workflow != nil:
		uses = "a workflow"
	case e.Cluster != nil:
		uses = "a cluster"
	case len(e.Pools) > 0:
		uses = "a pool"
	default:
		return
	}
	d.report(e.line, "add address: with its host name or IP address", "node %s has %s but no address",
		quote(e.name.text), uses)
}

var (
	parseNodeAddress   = hostWithoutPort("move the port to ssh: {port: PORT}")
	parseMemberAddress = hostWithoutPort("set client_port and peer_port on the cluster")
)

func parseName(text string) (string, *valueError) { return text, checkName(text) }

// addNode makes the entry's i'th node.
func (d *decoder) addNode(e *entry, i int) {
	n := new(e.Node)
	n.Name = d.nth(e, i, "name", &e.name, parseName)
	n.Address = d.nth(e, i, "address", &e.address, parseNodeAddress)
	n.Member.Name = cmp.Or(d.nth(e, i, "member name", &e.memberName, parseName), n.Name)
	n.Member.Address = cmp.Or(d.nth(e, i, "member address", &e.memberAddress, parseMemberAddress), n.Address)
	n.Slot, _ = strconv.Atoi(d.nth(e, i, "slot", &e.slot, parseSlot))
	if address := d.nth(e, i, "bmc address", &e.bmc.address, parseBMC); address != "" {
		own := e.bmc
		chooseRows(bmcKeys.keys, &own, n)
		n.BMC = new(own.BMC)
		n.BMC.Address = address
		d.checkIPMIUser(e, n.BMC)
	}
	chooseRows(sshKeys.keys, &n.SSH, n)
	for j := range e.macs {
		if mac := d.nth(e, i, "mac", &e.macs[j], parseMAC); mac != "" {
			n.MAC = append(n.MAC, mac)
			d.claims.claimMAC(e, n, mac, e.macs[j].line)
		}
	}
	n.Vars = d.varsOf(e, i)
	if e.needs != nil {
		n.Needs = e.needs.names
		d.needs[n] = e.needs
	}
	if n.Name == "" {
		return
	}
	d.claims.claimAll(e, n)
	if d.inv.byName[n.Name] == nil {
		d.inv.byName[n.Name] = n
	}
	d.inv.Nodes = append(d.inv.Nodes, n)
}

// nth returns the value that p gives the entry's i'th node, or "" if it has none or a bad one.
func (d *decoder) nth(e *entry, i int, key string, p *pattern, parse func(string) (string, *valueError)) string {
	if p.count == 0 {
		return ""
	}
	if len(p.ranges) > 0 && e.name.count > 0 && p.count != e.name.count {
		if i == 0 {
			d.report(e.near(p.line), "make the ranges equally long", "%s %s gives %s, but name %s gives %s",
				key, quote(p.text), plural(p.count, "value"), quote(e.name.text), plural(e.name.count, "node"))
		}
		return ""
	}
	text := p.at(i)
	value, f := parse(text)
	if f == nil {
		return value
	}
	if e.firstFailure(key) || i == 0 { // each item of a list is reported
		d.key = key
		d.reject(p.line, text, f)
	}
	return ""
}

func (e *entry) firstFailure(key string) bool {
	if slices.Contains(e.failed, key) {
		return false
	}
	e.failed = append(e.failed, key)
	return true
}

// near returns the line to report for a value: its own if it comes from the entry, or else the entry's.
func (e *entry) near(line int) int {
	if line > e.fileEnd {
		return e.line
	}
	return max(line, e.line)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
