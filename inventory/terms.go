package inventory

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

var states = []string{
	"new", "provisioning", "joining", "ready", "unhealthy", "error", "interrupted", "leaving",
	"held", "retired", "unmanaged", "rebooting", "updating",
}

var trueOrFalse = []string{"true", "false"}

// liveKeys are the keys whose values are observed, with the values that each can have.
var liveKeys = map[string][]string{
	"state":    states,
	"power":    {"on", "off", "unknown"},
	"member":   {"member", "learner", "missing", "none", "unknown"},
	"outdated": trueOrFalse,
	"drift":    trueOrFalse,
	"alert":    trueOrFalse,
}

// fieldKeys are the keys that stand for a node's own field.
var fieldKeys = []string{"rack", "cluster", "group", "pool"}

// isReservedKey reports whether no label may have that name.
func isReservedKey(key string) bool { return key == "state" || key == "outdated" }

func (inv *Inventory) hasLabel(key string) bool {
	return slices.ContainsFunc(inv.Nodes, func(n *Node) bool {
		_, has := n.Labels[key]
		return has
	})
}

// isLive reports whether the key's value is observed. A label of that name on any node takes the key over for all
// nodes, so that a selector which was written for the label never reaches a node that lacks it.
func (inv *Inventory) isLive(key string) bool { return liveKeys[key] != nil && !inv.hasLabel(key) }

// A term is one -l of a selector.
type term struct {
	key     string
	values  []string
	negated bool
	live    bool
	byPool  bool // the key is pool, and no label has taken it over
	// unmatched is set if the inventory doesn't have the value, and that is no error.
	unmatched *valueError
}

func cutTerm(text string) (t term, value string) {
	t.key, value, _ = strings.Cut(text, "=")
	t.key, t.negated = strings.CutSuffix(t.key, "!")
	return t, value
}

func (t term) matches(n *Node, live func(*Node, string) string) bool {
	switch {
	case t.byPool:
		return t.negated != slices.ContainsFunc(n.Pools, func(p *Pool) bool { return slices.Contains(t.values, p.Name) })
	case !t.live:
		return t.negated != slices.Contains(t.values, n.label(t.key))
	case live == nil:
		return true
	}
	value := live(n, t.key)
	if t.negated && (value == "" || value == "unknown") {
		return false
	}
	return t.negated != slices.Contains(t.values, value)
}

// label is what a selector's key means for the node: its own field of that name, or else its label.
func (n *Node) label(key string) string {
	switch {
	case key == "rack" && n.Rack != "":
		return n.Rack
	case key == "group" && n.Group != "":
		return n.Group
	case key == "cluster" && n.Cluster != nil:
		return n.Cluster.Name
	}
	return n.Labels[key]
}

func (inv *Inventory) parseTerm(text string) (term, *valueError) {
	t, value := cutTerm(text)
	if t.key == "" || value == "" { // an unset shell variable must not select the nodes that lack the key
		return t, &valueError{"is not KEY=VALUE", "write it as in rack=a1, rack=a1,a2 or rack!=a1"}
	}
	isLabel := inv.hasLabel(t.key)
	t.live, t.byPool = inv.isLive(t.key), t.key == "pool" && !isLabel
	if !isLabel && !t.live && !slices.Contains(fieldKeys, t.key) {
		return t, &valueError{
			"names a label that no node has",
			new(suggester).fix(t.key, maps.Keys(inv.keys()),
				"use a label, rack, cluster, group, pool, state, outdated, power, member, drift or alert"),
		}
	}
	known := inv.valuesOf(t.key)
	t.values = strings.Split(value, ",")
	if known[value] { // a label's value may itself hold a comma
		t.values = []string{value}
	}
	for i, value := range t.values {
		switch {
		case value == "":
			return t, &valueError{"has an empty value", "remove the spare comma"}
		case t.live && slices.Equal(liveKeys[t.key], trueOrFalse):
			is, f := parseBool(value)
			if f != nil {
				return t, f
			}
			t.values[i] = strconv.FormatBool(is)
		case known[value]:
		case t.live:
			values := liveKeys[t.key]
			return t, valueErrorf(new(suggester).fix(value, slices.Values(values), "use "+oneOf(values)),
				"names no %s", stateWord(t.key))
		default:
			t.unmatched = valueErrorf(
				new(suggester).fix(value, maps.Keys(known), "rackhand validate --json shows what each node has"),
				"names %s %s, which no node has", t.key, quote(value))
			// A plain KEY=VALUE then selects nothing, which scripts may rely on. The other forms would go on with
			// too many nodes, or too few.
			if t.negated || len(t.values) > 1 || t.byPool {
				return t, t.unmatched
			}
		}
	}
	return t, nil
}

func stateWord(key string) string {
	if key == "state" {
		return key
	}
	return key + " state"
}

// keys returns all the keys that a term may have.
func (inv *Inventory) keys() map[string]bool {
	keys := map[string]bool{}
	for _, key := range slices.AppendSeq(slices.Clone(fieldKeys), maps.Keys(liveKeys)) {
		keys[key] = true
	}
	for _, n := range inv.Nodes {
		for key := range n.Labels {
			keys[key] = true
		}
	}
	return keys
}

// valuesOf returns the values that the key can have. Among them is a group, cluster or pool that has no nodes yet.
func (inv *Inventory) valuesOf(key string) map[string]bool {
	var values []string
	switch {
	case inv.isLive(key):
		values = slices.Clone(liveKeys[key])
	case key == "group":
		values = slices.Clone(inv.groups)
	case key == "cluster":
		values = slices.Collect(maps.Keys(inv.Clusters))
	case key == "pool" && !inv.hasLabel(key):
		values = slices.Collect(maps.Keys(inv.Pools))
		for _, n := range inv.Nodes { // what templates select from has only its nodes
			for _, p := range n.Pools {
				values = append(values, p.Name)
			}
		}
	}
	known := map[string]bool{}
	for _, value := range values {
		known[value] = true
	}
	for _, n := range inv.Nodes {
		known[n.label(key)] = true
	}
	delete(known, "")
	return known
}

// Terms lists, in order, every KEY=VALUE that could select a node.
func (inv *Inventory) Terms() []string {
	found, poolIsLabel := map[string]bool{}, inv.hasLabel("pool")
	for key, values := range liveKeys {
		if inv.isLive(key) {
			for _, value := range values {
				found[key+"="+value] = true
			}
		}
	}
	for _, n := range inv.Nodes {
		for _, key := range slices.AppendSeq(slices.Clone(fieldKeys), maps.Keys(n.Labels)) {
			if value := n.label(key); value != "" {
				found[key+"="+value] = true
			}
		}
		for _, p := range n.Pools {
			if !poolIsLabel {
				found["pool="+p.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
