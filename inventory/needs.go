package inventory

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// A needList is one needs key, expanded. All nodes that inherit it share it, and it is checked once.
type needList struct {
	names []string
	line  int

	checked     bool
	checkedLive bool // for a node that isn't absent

	// The search for cycles keeps its place here.
	entered bool
	next    int
	depth   int // on the path being searched; zero when off it
	cyclic  bool
}

func readNeeds(d *decoder, n *yaml.Node, into **needList) {
	var patterns []pattern
	list(ranged)(d, n, &patterns)
	needs, seen := &needList{line: n.Line}, map[string]bool{}
	for _, p := range patterns {
		// A name costs far more time and memory than a plain value.
		if !d.countValues(p.line, p.count*(4+len(p.at(0))/16)) {
			return
		}
		for i := range p.count {
			if name := p.at(i); !seen[name] {
				seen[name] = true
				needs.names = append(needs.names, name)
			}
		}
	}
	needs.names = slices.Clip(needs.names)
	*into = needs
}

func (d *decoder) checkNeeds() {
	for _, n := range d.inv.Nodes {
		if needs := d.needs[n]; needs != nil {
			d.checkNeeded(n, needs)
			d.findCycles(n)
		}
	}
}

func (d *decoder) checkNeeded(n *Node, needs *needList) {
	const shown = 5 // of a range that runs past the last node
	if needs.checked && (n.Absent || needs.checkedLive) {
		return
	}
	needs.checked, needs.checkedLive = true, !n.Absent
	reported := 0
	for _, name := range needs.names {
		switch needed := d.inv.byName[name]; {
		case reported == shown:
			return
		case needed == nil:
			d.unknownNode(reference{name, needs.line}, "needs")
			reported++
		case needed.Absent && !n.Absent: // a whole rack may go at once
			d.report(needs.line, "remove it from needs, or drop its absent: true",
				"%s needs %s, which is absent", n.Name, name)
			reported++
		}
	}
}

func (d *decoder) unknownNode(r reference, key string) {
	fix := d.speller.fix(r.name, maps.Keys(d.inv.byName), "name a node of this inventory")
	d.report(r.line, fix, "unknown node %s in %s", quote(r.name), key)
}

// findCycles searches depth first. It marks lists and not nodes, so that a list shared by many is walked once.
func (d *decoder) findCycles(start *Node) {
	var path []*Node
	enter := func(n *Node) {
		switch needs := d.needs[n]; {
		case needs == nil:
		case !needs.entered:
			needs.entered = true
			path = append(path, n)
			needs.depth = len(path)
		case needs.depth > 0 && !needs.cyclic:
			needs.cyclic = true
			d.reportCycle(n, path[needs.depth:], needs.line)
		}
	}
	for enter(start); len(path) > 0; {
		needs := d.needs[path[len(path)-1]]
		if needs.next == len(needs.names) {
			needs.depth, path = 0, path[:len(path)-1]
			continue
		}
		needs.next++
		enter(d.inv.byName[needs.names[needs.next-1]])
	}
}

func (d *decoder) reportCycle(n *Node, through []*Node, line int) {
	const shown = 8
	names := []string{n.Name}
	for _, other := range through[:min(len(through), shown)] {
		names = append(names, other.Name)
	}
	if len(through) > shown {
		names = append(names, "…")
	}
	d.report(line, "remove one of these needs; needs: [] on a node drops those that it inherits",
		"needs form a cycle: %s", strings.Join(append(names, n.Name), " -> "))
}
