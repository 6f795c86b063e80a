package inventory

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"
)

// A varRange is a variable that has a value for each node of a range.
type varRange struct {
	name   string
	values pattern
}

var varRangeKeys = table[pattern]{what: "a var", keys: []key[pattern]{
	field("range", ranged, func(p *pattern) *pattern { return p }).required(),
}}

var varsKey = key[draft]{
	name:  "vars",
	read:  readVarsAndRanges,
	clear: func(into, _ *draft) { into.Vars, into.varRanges = nil, nil },
}

// readVarsAndRanges takes the ranges out. Their text stays in their place, to be checked and merged like any other.
func readVarsAndRanges(d *decoder, n *yaml.Node, into *draft) {
	if d.asking {
		d.answer = mapSchema(varRangeKeys.schema().allow(textSchema().Types...))
		return
	}
	plain, given := *n, map[string]bool{}
	var ranges []varRange
	if n.Kind == yaml.MappingNode {
		plain.Content = make([]*yaml.Node, 0, len(n.Content))
	}
	for k, v := range pairs(n) {
		if lookup(v, "range") != nil {
			r := varRange{name: k.Value}
			varRangeKeys.read(d, v, &r.values)
			ranges, v = append(ranges, r), &yaml.Node{Kind: yaml.ScalarNode, Line: v.Line, Value: r.values.text}
		}
		plain.Content, given[k.Value] = append(plain.Content, k, v), true
	}
	kept := slices.DeleteFunc(slices.Clone(into.varRanges), func(r varRange) bool { return given[r.name] })
	into.varRanges = append(kept, ranges...)
	d.key = "vars"
	readVars(d, &plain, &into.Vars)
}

// varsOf returns the variables of the entry's i'th node. Nodes share one map unless a variable is a range.
func (d *decoder) varsOf(e *entry, i int) map[string]string {
	if len(e.varRanges) == 0 || e.Vars == nil || !d.countValues(e.line, len(e.Vars)+4*len(e.varRanges)) {
		return e.Vars
	}
	asWritten := func(text string) (string, *valueError) { return text, nil }
	vars := maps.Clone(e.Vars)
	for _, r := range e.varRanges {
		vars[r.name] = d.nth(e, i, "var "+r.name, &r.values, asWritten)
	}
	return vars
}
