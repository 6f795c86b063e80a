package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Selector picks nodes. A node must be among Names, if there are any, match every term of Labels, and not be in Except.
type Selector struct {
	Names []string // names and ranges, as Expand takes them
	// Labels are terms: KEY=VALUE, KEY=A,B or KEY!=VALUE. KEY is a label, rack, cluster, group or pool, or one of the
	// live keys: state, outdated, power, member, drift and alert.
	Labels []string
	All    bool
	Except []string // names and ranges to leave out
}

// Empty reports whether the selector asks for nothing. It then selects nothing.
func (s Selector) Empty() bool { return !s.All && len(s.Names) == 0 && len(s.Labels) == 0 }

// Live reports whether a term may need more than the inventory. Inventory.LiveKeys knows for sure, since a label can
// have the name of a live key.
func (s Selector) Live() bool { return len(new(Inventory).LiveKeys(s)) > 0 }

// LiveKeys lists the selector's keys whose values have to be observed.
func (inv *Inventory) LiveKeys(sel Selector) (keys []string) {
	for _, text := range sel.Labels {
		if t, _ := cutTerm(text); inv.isLive(t.key) {
			keys = append(keys, t.key)
		}
	}
	return keys
}

// Select returns the selected nodes in the inventory's order. live gives a node's value for a live key, with "true"
// or "false" for outdated, drift and alert. A value that is "" or "unknown" couldn't be found out, and matches
// no != term. If live is nil, terms with such keys match every node.
func (inv *Inventory) Select(sel Selector, live func(n *Node, key string) string) ([]*Node, error) {
	excepted, err := inv.selectExcepted(sel.Except)
	if err != nil || sel.Empty() {
		return nil, err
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
			return nil, termError(text, f)
		}
	}
	var nodes []*Node
	for _, n := range inv.Nodes {
		if excepted[n] || named != nil && !named[n] {
			continue
		}
		if !slices.ContainsFunc(terms, func(t term) bool { return !t.matches(n, live) }) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

// Unmatched says which of the selector's terms are valid, but name a value that the inventory doesn't have.
func (inv *Inventory) Unmatched(sel Selector) (warnings []error) {
	for _, text := range sel.Labels {
		if t, f := inv.parseTerm(text); f == nil && t.unmatched != nil {
			warnings = append(warnings, termError(text, t.unmatched))
		}
	}
	return warnings
}

func termError(text string, f *valueError) error {
	return fmt.Errorf("selector %s %s; %s", quote(text), f.what, f.fix)
}

func (inv *Inventory) selectExcepted(args []string) (map[*Node]bool, error) {
	excepted := map[*Node]bool{}
	for _, arg := range args { // one by one, so that an unset shell variable is noticed beside one that is set
		named, err := inv.selectNames([]string{arg})
		if err != nil {
			return nil, fmt.Errorf("--except: %w", err)
		}
		maps.Copy(excepted, named)
	}
	return excepted, nil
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
