package inventory

import (
	"maps"
	"slices"
)

// Terms lists, in order, every KEY=VALUE that could select a node.
func (inv *Inventory) Terms() []string {
	found := map[term]bool{{"outdated", "true"}: true, {"outdated", "false"}: true}
	for _, state := range states {
		found[term{"state", state}] = true
	}
	for _, n := range inv.Nodes {
		for _, key := range slices.AppendSeq([]string{"rack", "cluster", "group"}, maps.Keys(n.Labels)) {
			if value := n.label(key); value != "" {
				found[term{key, value}] = true
			}
		}
	}
	terms := make([]string, 0, len(found))
	for t := range found {
		terms = append(terms, t.key+"="+t.value)
	}
	slices.Sort(terms)
	return terms
}
