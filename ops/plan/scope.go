package plan

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Select returns the nodes that a selector chooses, going by the snapshot for its live keys.
func Select(inv *inventory.Inventory, snap *fleet.Snapshot, sel inventory.Selector) ([]*inventory.Node, error) {
	return inv.Select(sel, func(n *inventory.Node, key string) string { return snap.Value(snap.Node(n.Name), key) })
}

// selector returns the request's choice of nodes and, for the verbs that take them, the names that
// are not the inventory's: unknown members to leave and old records to forget.
func selector(inv *inventory.Inventory, req Request) (sel inventory.Selector, others []string, err error) {
	rule, err := req.Verb.rule()
	if err != nil {
		return sel, nil, err
	}
	if req.Verb.TakesCluster() {
		sel.Names, err = clusterNodes(inv, req)
		return sel, nil, err
	}
	sel = req.Select
	if sel.Empty() {
		if !rule.allByDefault && !req.Resume {
			return sel, nil, fmt.Errorf("%s needs node names, -l KEY=VALUE or --all", req.Verb)
		}
		sel.All = true
	}
	if req.Bulk() || rule.accepts&otherNames == 0 {
		return sel, nil, nil
	}
	names, err := inventory.Expand(sel.Names...)
	if err != nil {
		return sel, nil, err
	}
	sel.Names = nil
	for _, name := range names {
		if inv.Node(name) == nil {
			others = append(others, name)
		} else {
			sel.Names = append(sel.Names, name)
		}
	}
	if len(sel.Names) == 0 {
		sel = inventory.Selector{Except: sel.Except} // it selects nothing, and its names are still checked
	}
	return sel, others, nil
}

// Scope lists the nodes that must be observed to plan the request: those that it may choose, and
// those that their steps may depend on.
func Scope(inv *inventory.Inventory, req Request) ([]*inventory.Node, error) {
	if err := checkOperand(inv, req); err != nil {
		return nil, err
	}
	sel, _, err := selector(inv, req)
	if err != nil {
		return nil, err
	}
	chosen, err := inv.Select(sel, nil)
	scope := verbRules[req.Verb].scope
	if err != nil || scope == chosenOnly {
		return chosen, err
	}
	in := map[string]bool{}
	clusters := map[*inventory.Cluster]bool{}
	pools := map[*inventory.Pool]bool{}
	workflows := map[*inventory.Workflow]bool{}
	var sources []string
	for _, n := range chosen {
		in[n.Name] = true
		for _, pool := range n.Pools {
			pools[pool] = true
		}
		if w := n.Workflow; w != nil && !workflows[w] {
			workflows[w] = true
			sources = append(sources, secretSources(w.Provision, w.Configure, w.Teardown)...)
		}
		if scope == withPoolPeers {
			continue
		}
		if c := n.Cluster; c != nil && c.Create != nil && !clusters[c] {
			sources = append(sources, secretSources(c.Create.Then)...)
		}
		clusters[n.Cluster] = true
		for _, name := range n.Needs {
			in[name] = true
		}
		for _, pool := range n.Pools {
			in[pool.On] = true
		}
		if n.Bootstrap {
			for _, successor := range successors(inv, n) {
				in[successor.Name] = true
			}
		}
	}
	for _, task := range inv.Tasks { // apply may have one to finish
		sources = append(sources, secretSources(task.Steps)...)
	}
	for _, name := range sources {
		in[name] = true
	}
	return slices.DeleteFunc(slices.Clone(inv.Nodes), func(n *inventory.Node) bool {
		votes := n.Cluster != nil && clusters[n.Cluster] && n.Member.Role != inventory.Worker
		sharesPool := slices.ContainsFunc(n.Pools, func(p *inventory.Pool) bool { return pools[p] })
		return !in[n.Name] && !votes && !sharesPool
	}), nil
}
