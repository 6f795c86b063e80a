package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Selector picks nodes. A node must be among Names, if there are any, and match every term of Labels.
type Selector struct {
	Names  []string // names and ranges, as Expand takes them
	Labels []string // KEY=VALUE, where KEY is a label, rack, cluster, group, state or outdated
	All    bool
	Except []string // names and ranges to leave out
}

// Empty reports whether the selector asks for nothing. It then selects nothing.
func (s Selector) Empty() bool { return !s.All && len(s.Names) == 0 && len(s.Labels) == 0 }

// Live reports whether a term needs more than the inventory: state or outdated.
func (s Selector) Live() bool {
	return slices.ContainsFunc(s.Labels, func(term string) bool {
		key, _, _ := strings.Cut(term, "=")
		return isLiveKey(key)
	})
}

func isLiveKey(key string) bool { return key == "state" || key == "outdated" }

var states = []string{
	"new", "provisioning", "joining", "ready", "unhealthy", "error", "interrupted", "leaving",
	"held", "retired", "unmanaged",
}

// Select returns the selected nodes in the inventory's order. live gives a node's "state", or its
// "outdated" as "true" or "false"; if live is nil, such terms match every node.
func (inv *Inventory) Select(sel Selector, live func(n *Node, key string) string) ([]*Node, error) {
	if sel.Empty() {
		return nil, nil
	}
	named, err := inv.selectNames(sel.Names)
	if err != nil {
		return nil, err
	}
	terms := make([]term, len(sel.Labels))
	for i, text := range sel.Labels {
		var f *valueError
		terms[i], f = inv.parseTerm(text)
		if f != nil {
			return nil, fmt.Errorf("selector %s %s; %s", quote(text), f.what, f.fix)
		}
	}
	var nodes []*Node
	for _, n := range inv.Nodes {
		if (named == nil || named[n]) && !slices.ContainsFunc(terms, func(t term) bool { return !t.matches(n, live) }) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

// selectNames returns nil only if there are no arguments.
func (inv *Inventory) selectNames(args []string) (map[*Node]bool, error) {
	if len(args) == 0 {
		return nil, nil
	}
	names, err := Expand(args...)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("the node name is empty; name a node, such as cp1")
	}
	named := make(map[*Node]bool, len(names))
	var unknown []string
	for _, name := range names {
		if n := inv.Node(name); n != nil {
			named[n] = true
		} else {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 {
		return named, nil
	}
	others := ""
	if len(unknown) > 1 {
		others = fmt.Sprintf(" (and %d more)", len(unknown)-1)
	}
	fix := new(suggester).fix(unknown[0], maps.Keys(inv.byName), "the inventory doesn't have it, and rackhand status lists the nodes")
	return nil, fmt.Errorf("unknown node %s%s; %s", quote(unknown[0]), others, fix)
}

type term struct{ key, value string }

func (t term) matches(n *Node, live func(*Node, string) string) bool {
	if isLiveKey(t.key) {
		return live == nil || live(n, t.key) == t.value
	}
	return n.label(t.key) == t.value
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
	key, value, _ := strings.Cut(text, "=")
	t := term{key, value}
	switch {
	case key == "" || value == "": // an unset shell variable must not select the nodes that lack the key
		return t, &valueError{"is not KEY=VALUE", "write it as in rack=a1"}
	case key == "outdated":
		outdated, f := parseBool(value)
		return term{key, strconv.FormatBool(outdated)}, f
	case key == "state":
		if !slices.Contains(states, value) {
			return t, &valueError{
				"names no state", new(suggester).fix(value, slices.Values(states), "use "+oneOf(states)),
			}
		}
		return t, nil
	case key == "rack" || key == "cluster" || key == "group":
		return t, nil
	}
	keys := map[string]bool{"rack": true, "cluster": true, "group": true, "state": true, "outdated": true}
	for _, n := range inv.Nodes {
		if _, has := n.Labels[key]; has {
			return t, nil
		}
	}
	for _, n := range inv.Nodes {
		for known := range n.Labels {
			keys[known] = true
		}
	}
	return t, &valueError{
		"names a label that no node has",
		new(suggester).fix(key, maps.Keys(keys), "use a label, rack, cluster, group, state or outdated"),
	}
}
