// Package compare finds the nodes whose firmware or BIOS settings differ from those of others of their model.
package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A Machine is what was read of one node.
type Machine struct {
	Facts fleet.FactsReading
	BIOS  fleet.BIOSReading
}

// A Model is the nodes of one vendor and model.
type Model struct {
	// Name is empty for the nodes whose model isn't known, which are not compared.
	Name string
	// Nodes has those with the most differences first. Odd counts those that have any, and Read those that told of
	// some firmware or setting.
	Nodes     []Node
	Odd, Read int
}

// A Node is a machine, and how it stands out.
type Node struct {
	Name string
	*Machine
	Differences []Difference
}

// A Difference is a firmware version or a setting that a node doesn't share with most others.
type Difference struct {
	Name, Value string
	// Usual is the commonest other value, and Others how many nodes have it.
	Usual  string
	Others int
}

// Models compares machines, which keep their order where they are alike. Models with odd nodes come first.
func Models(machines []*Machine) []Model {
	byName := map[string][]Node{}
	for _, m := range machines {
		name := cmp.Or(strings.TrimSpace(m.Facts.Vendor+" "+m.Facts.Model),
			strings.TrimSpace(m.BIOS.Product.Vendor+" "+m.BIOS.Product.Model))
		if cmp.Or(m.Facts.Model, m.BIOS.Product.Model) == "" {
			name = ""
		}
		byName[name] = append(byName[name], Node{Name: m.Facts.Node, Machine: m})
	}
	var models []Model
	for name, nodes := range byName {
		if name != "" {
			note(nodes, firmware, func(string, map[string]int) bool { return false })
			note(nodes, settingsOf(nodes), namesTheMachine)
		}
		slices.SortStableFunc(nodes, func(a, b Node) int { return len(b.Differences) - len(a.Differences) })
		model := Model{Name: name, Nodes: nodes}
		for _, n := range nodes {
			model.Read += min(len(n.Facts.Firmware)+len(n.BIOS.Attributes), 1)
			model.Odd += min(len(n.Differences), 1)
		}
		models = append(models, model)
	}
	slices.SortFunc(models, func(a, b Model) int {
		return cmp.Or(min(b.Odd, 1)-min(a.Odd, 1), min(len(b.Name), 1)-min(len(a.Name), 1), cmp.Compare(a.Name, b.Name))
	})
	return models
}

// note adds to each node the values that fewer nodes have than some other value, or no more. So in a tie, all are odd.
func note(nodes []Node, read func(*Machine) map[string]string, ignore func(name string, counts map[string]int) bool) {
	values, counts := make([]map[string]string, len(nodes)), map[string]map[string]int{}
	for i, n := range nodes {
		values[i] = read(n.Machine)
		for name, value := range values[i] {
			if counts[name] == nil {
				counts[name] = map[string]int{}
			}
			counts[name][value]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		count := counts[name]
		if len(count) < 2 || ignore(name, count) {
			continue
		}
		ranked := slices.SortedFunc(maps.Keys(count), func(a, b string) int {
			return cmp.Or(count[b]-count[a], cmp.Compare(a, b))
		})
		for i := range nodes {
			value, has := values[i][name]
			usual := ranked[0]
			if value == usual {
				usual = ranked[1]
			}
			if has && count[usual] >= count[value] {
				nodes[i].Differences = append(nodes[i].Differences, Difference{name, value, usual, count[usual]})
			}
		}
	}
}

// firmware has only what the node lists, since IPMI, or a machine that is off, tells less than Redfish does.
func firmware(m *Machine) map[string]string {
	versions := map[string][]string{}
	for _, f := range m.Facts.Firmware {
		versions[f.Name] = append(versions[f.Name], f.Version)
	}
	values := map[string]string{}
	for name, all := range versions { // several components may share a name
		slices.Sort(all)
		values[name+" firmware"] = strings.Join(slices.Compact(all), ", ")
	}
	return values
}

// settingsOf gives each node whose BIOS was read a value for every attribute that any of them has.
func settingsOf(nodes []Node) func(*Machine) map[string]string {
	names := map[string]string{}
	for _, n := range nodes {
		maps.Copy(names, n.BIOS.Attributes)
		maps.Copy(names, n.BIOS.Pending)
	}
	return func(m *Machine) map[string]string {
		if m.BIOS.Reason != "" || len(m.BIOS.Attributes) == 0 {
			return nil
		}
		values := make(map[string]string, len(names))
		for name := range names {
			values[name] = Setting(m.BIOS.BIOS, name)
		}
		return values
	}
}

// Setting is an attribute's value in words, with the one that the next boot will set.
func Setting(bios fleet.BIOS, name string) string {
	text := "(none)"
	if value, ok := bios.Attributes[name]; ok {
		text = cmp.Or(value, `""`)
	}
	if value, ok := bios.Pending[name]; ok {
		text += " → " + cmp.Or(value, `""`)
	}
	return text
}

var ownName = lazy.Regexp(`(?i)serial_?n|tag|uuid|mac|iqn|name`)

// namesTheMachine spots attributes such as a service tag, by which every node would be odd.
func namesTheMachine(name string, counts map[string]int) bool {
	return ownName().MatchString(name) && slices.Max(slices.Collect(maps.Values(counts))) == 1
}
