package page

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Drift says how a node at rest differs from the inventory, or is "".
func Drift(snap *fleet.Snapshot, n *fleet.Node) string {
	if n.Holder != nil {
		return ""
	}
	var ways []string
	if text := misplaced(snap, n); text != "" {
		ways = append(ways, text)
	}
	if len(n.Drift) > 0 {
		ways = append(ways, "drift: "+n.DriftText())
	}
	if n.Outdated {
		ways = append(ways, "outdated: "+n.OutdatedText())
	}
	return strings.Join(ways, " · ")
}

// misplaced says how a node's cluster or pools differ from the inventory, or is "".
func misplaced(snap *fleet.Snapshot, n *fleet.Node) string {
	if n.Membership == fleet.MemberMissing {
		return "missing from cluster " + n.Want.Cluster
	}
	for _, pool := range n.Pools {
		if !slices.Contains(n.Want.Pools, pool) {
			return "in pool " + pool + ", where it is not wanted"
		}
	}
	for _, name := range n.Want.Pools {
		if pool := snap.Pool(name); Shown(n) == fleet.Ready && pool != nil && pool.Answered &&
			!slices.Contains(n.Pools, name) {
			return "not in pool " + name
		}
	}
	return ""
}

// driftFields is Drift for the details, with a field for each way.
func (p Page) driftFields(n *fleet.Node) []string {
	if n.Holder != nil {
		return nil
	}
	return slices.Concat(
		p.Field("Drift", misplaced(p.Snapshot, n)),
		p.Field("Drift", n.DriftText()),
		p.Field("Outdated", n.OutdatedText()))
}

// driftAdvice is for a node that is ready.
func driftAdvice(snap *fleet.Snapshot, n *fleet.Node) string {
	var advice []string
	switch {
	case n.Drifts(fleet.DriftConfigure):
		advice = append(advice, "Apply (a) shows what will change, and runs the configure steps.")
	case misplaced(snap, n) != "":
		advice = append(advice, "Apply (a) fixes that.")
	}
	if n.Outdated {
		advice = append(advice, "Its workflow has changed since it was built. :provision builds it again.")
	}
	return strings.Join(advice, " ")
}
