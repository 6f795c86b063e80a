package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// A rollout that has stopped at a node must not be taken up by the next run with another canary:
// each run would then break one more node.

// findStalled notes the nodes at which a rollout has stopped, and which the draft doesn't take further.
// A node that is held has been put aside by an operator. Only configure, with names, goes on regardless.
func (b *builder) findStalled() {
	for _, n := range b.snap.Nodes {
		record, np := n.Record, b.byName[n.Name]
		stopped := record.Configure.Unclosed() && record.Phase == fleet.PhaseProvisioned && len(record.Holds) == 0
		goesOn := np != nil && (np.closesConfigure && len(np.steps) > 0 || np.goal.leaves != "")
		if stopped && !goesOn && (np != nil || b.req.Bulk() || b.req.Verb == Apply) && !slices.Contains(b.stalled, n.Name) {
			b.stalled = append(b.stalled, n.Name)
		}
	}
}

// awaitsStalled reports whether the node's configure steps must wait, and says so.
func awaitsStalled(np *nodePlan) bool {
	np.stalled = len(np.b.stalled) > 0
	if np.stalled {
		np.note("%s", np.b.whyStalled())
	}
	return np.stalled
}

func (b *builder) whyStalled() string {
	names := fleet.Fold(b.stalled)
	return "not configured, since the rollout has not got past " + names + ". Fix that or, to go on without it: " +
		"rackhand drain " + names
}
