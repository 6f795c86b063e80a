package page

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
)

// Drift says how a node at rest differs from the inventory, or is "".
func Drift(snap *fleet.Snapshot, n *fleet.Node) string {
	if n.Holder != nil {
		return ""
	}
	var ways []string
	if text := overview.Misplaced(snap, n); text != "" {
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

// driftFields is Drift for the details, with a field for each way.
func driftFields(p Page, n *fleet.Node) []string {
	if n.Holder != nil {
		return nil
	}
	return slices.Concat(
		p.Field("Drift", overview.Misplaced(p.Snapshot, n)),
		p.Field("Drift", n.DriftText()),
		p.Field("Outdated", n.OutdatedText()))
}
