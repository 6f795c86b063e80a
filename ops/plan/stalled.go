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
		unclosed := record.Configure.Unclosed() || record.BIOS.Unclosed()
		stopped := unclosed && record.Phase == fleet.PhaseProvisioned && len(record.Holds) == 0
		goesOn := np != nil && (closesAll(np) && len(np.steps) > 0 || np.goal.leaves != "")
		switch {
		case !stopped || goesOn || slices.Contains(b.stalled, n.Name):
		case np != nil || b.req.Bulk() || b.req.Verb == Apply:
			b.stalled = append(b.stalled, n.Name)
		case b.req.Verb == Configure:
			for _, other := range b.byName {
				other.note("this goes on although a rollout has stopped at %s, maybe over the same change", n.Name)
			}
		}
	}
}

func closesAll(np *nodePlan) bool {
	record := np.seen.Record
	return (np.closesConfigure || !record.Configure.Unclosed()) && (np.closesBIOS || !record.BIOS.Unclosed())
}

// awaitsStalled reports whether the node's changes must wait, and says so.
func awaitsStalled(np *nodePlan) bool {
	np.stalled = len(np.b.stalled) > 0
	if np.stalled {
		np.leaveUndone(np.b.whyStalled())
	}
	return np.stalled
}

func (b *builder) whyStalled() string {
	names := fleet.Fold(b.stalled)
	return "not changed, since the rollout has not got past " + names + ". Fix that or, to go on without it: " +
		"rackhand drain " + names
}
