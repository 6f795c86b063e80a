package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops/fleet"
)

// BIOSRows is a table of every attribute of every node.
func BIOSRows(readings []fleet.BIOSReading) [][]output.Cell {
	rows := [][]output.Cell{output.Heading("NODE", "ATTRIBUTE", "VALUE", "PENDING")}
	for _, r := range readings {
		for _, name := range attributeNames(r) {
			now, next := biosValues(r, name)
			rows = append(rows,
				[]output.Cell{{Text: r.Node}, {Text: name}, {Text: now}, {Text: next, Color: output.Yellow}})
		}
	}
	return rows
}

func attributeNames(readings ...fleet.BIOSReading) []string {
	all := map[string]string{}
	for _, r := range readings {
		maps.Copy(all, r.Attributes)
		maps.Copy(all, r.Pending)
	}
	return slices.Sorted(maps.Keys(all))
}

// biosValues are as a table shows them, in which an empty text must not look like none.
func biosValues(r fleet.BIOSReading, name string) (now, next string) {
	now = "-"
	if value, ok := r.Attributes[name]; ok {
		now = cmp.Or(value, `""`)
	}
	if value, ok := r.Pending[name]; ok {
		next = cmp.Or(value, `""`)
	}
	return now, next
}

func modelOf(r fleet.BIOSReading) string {
	return cmp.Or(strings.TrimSpace(r.Product.Vendor+" "+r.Product.Model), "unknown")
}

// byModel leaves out the nodes that weren't read.
func byModel(readings []fleet.BIOSReading) map[string][]fleet.BIOSReading {
	models := map[string][]fleet.BIOSReading{}
	for _, r := range readings {
		if r.Reason == "" {
			models[modelOf(r)] = append(models[modelOf(r)], r)
		}
	}
	return models
}

// BIOSDifferences keeps the attributes whose present or pending value isn't the same on all nodes of a model.
func BIOSDifferences(readings []fleet.BIOSReading) []fleet.BIOSReading {
	differing := map[string][]string{}
	for model, alike := range byModel(readings) {
		for _, name := range attributeNames(alike...) {
			differs := func(r fleet.BIOSReading) bool {
				return !sameEntry(r.Attributes, alike[0].Attributes, name) ||
					!sameEntry(r.Pending, alike[0].Pending, name)
			}
			if slices.ContainsFunc(alike, differs) {
				differing[model] = append(differing[model], name)
			}
		}
	}
	readings = slices.Clone(readings)
	for i, r := range readings {
		names := differing[modelOf(r)]
		readings[i].Attributes, readings[i].Pending = only(r.Attributes, names), only(r.Pending, names)
	}
	return readings
}

func sameEntry(a, b map[string]string, name string) bool {
	x, inA := a[name]
	y, inB := b[name]
	return x == y && inA == inB
}

func only(values map[string]string, names []string) map[string]string {
	kept := map[string]string{}
	for _, name := range names {
		if value, ok := values[name]; ok {
			kept[name] = value
		}
	}
	return kept
}

// BIOSDifferenceRows is a table with a row for each value, and the nodes that have it.
func BIOSDifferenceRows(readings []fleet.BIOSReading) [][]output.Cell {
	rows := [][]output.Cell{output.Heading("MODEL", "ATTRIBUTE", "VALUE", "PENDING", "NODES")}
	models := byModel(readings)
	for _, model := range slices.Sorted(maps.Keys(models)) {
		for _, name := range attributeNames(models[model]...) {
			type values struct{ now, next string }
			var order []values
			nodes := map[values][]string{}
			for _, r := range models[model] {
				now, next := biosValues(r, name)
				v := values{now, next}
				if nodes[v] == nil {
					order = append(order, v)
				}
				nodes[v] = append(nodes[v], r.Node)
			}
			for _, v := range order {
				rows = append(rows, []output.Cell{
					{Text: model}, {Text: name}, {Text: v.now}, {Text: v.next, Color: output.Yellow},
					{Text: fleet.Fold(nodes[v])},
				})
			}
		}
	}
	return rows
}
