package ansible

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
)

// A set is the nodes that share something: a group, a rack, a cluster, a pool, a workflow or a label's value.
type set struct{ kind, key, value string }

func (s set) String() string {
	if s.key != "" {
		return fmt.Sprintf("the label %s=%s", s.key, s.value)
	}
	return "the " + s.kind + " " + s.value
}

// wanted is the name that its group would have, if Ansible took any.
func (s set) wanted() string {
	switch s.kind {
	case "group":
		return s.value
	case "label":
		return "label_" + s.key + "_" + s.value
	}
	return s.kind + "_" + s.value
}

func setsOf(n *inventory.Node) []set {
	sets := []set{{kind: "group", value: n.Group}, {kind: "rack", value: n.Rack}}
	if n.Cluster != nil {
		sets = append(sets, set{kind: "cluster", value: n.Cluster.Name})
	}
	if n.Workflow != nil {
		sets = append(sets, set{kind: "workflow", value: n.Workflow.Name})
	}
	for _, pool := range n.Pools {
		sets = append(sets, set{kind: "pool", value: pool.Name})
	}
	for key, value := range n.Labels {
		sets = append(sets, set{"label", key, value})
	}
	return slices.DeleteFunc(sets, func(s set) bool { return s.value == "" })
}

// identifier makes a name that Ansible takes for a group's: that of a Python variable.
func identifier(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
	if '0' <= name[0] && name[0] <= '9' {
		return "_" + name
	}
	return name
}

// groupNames goes by all nodes, so that a group is called the same whichever are chosen. Sets whose names would be the
// same must not become one group, or a play would run on the wrong hosts. So all but one that needs no change get a
// suffix, which depends on nothing else.
func groupNames(inv *inventory.Inventory) map[set]string {
	rivals := map[string][]set{}
	names := map[set]string{}
	for _, n := range inv.Nodes {
		for _, s := range setsOf(n) {
			if names[s] == "" {
				names[s] = identifier(s.wanted())
				rivals[names[s]] = append(rivals[names[s]], s)
			}
		}
	}
	for name, sets := range rivals {
		reserved := name == "all" || name == "ungrouped" || inv.Node(name) != nil
		exact := slices.DeleteFunc(slices.Clone(sets), func(s set) bool { return s.wanted() != name })
		for _, s := range sets {
			if reserved || len(sets) > 1 && !slices.Equal(exact, []set{s}) {
				names[s] = fmt.Sprintf("%s_%.4x", name, sha256.Sum256([]byte(s.String())))
			}
		}
	}
	return names
}

func (e *export) groups(nodes []*inventory.Node) *yaml.Node {
	names := groupNames(e.inv)
	hosts, sets := map[string]*yaml.Node{}, map[string]set{}
	for _, n := range nodes {
		for _, s := range setsOf(n) {
			if e.isSecret(s.value) && (s.kind == "label" || s.kind == "rack") {
				continue
			}
			name := names[s]
			if hosts[name] == nil {
				hosts[name], sets[name] = mapping(), s
			}
			put(hosts[name], n.Name, mapping())
		}
	}
	children := mapping()
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if s := sets[name]; name != identifier(s.wanted()) {
			e.note("", fmt.Sprintf("%s is the group %s, since %s is taken", s, name, identifier(s.wanted())))
		}
		group := mapping()
		put(group, "hosts", hosts[name])
		put(children, name, group)
	}
	return children
}
