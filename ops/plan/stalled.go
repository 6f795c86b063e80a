package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A rollout that has stopped at a node must not be taken up by the next run with another canary:
// each run would then break one more node.

// A stall is a node at which the rollout of that pace has stopped.
type stall struct{ node, pace string }

// findStalled notes the nodes at which a rollout has stopped, and which the draft doesn't take further.
// It returns how many are known now. Only a build, and configure with names, go on regardless.
func (b *builder) findStalled() int {
	for _, n := range b.snap.Nodes {
		record, np := recordOf(b.snap, n), b.byName[n.Name]
		if !record.Configure.Unclosed() && !record.BIOS.Unclosed() || putAside(record, np) {
			continue
		}
		var closesConfigure, closesBIOS bool
		if np != nil && len(np.steps) > 0 {
			closesConfigure, closesBIOS = np.closesConfigure || np.goal.builds, np.closesBIOS || np.goal.builds
		}
		if record.Configure.Unclosed() && !closesConfigure {
			b.addStall(stall{n.Name, workflowPace(b.inv.Node(n.Name))})
		}
		if record.BIOS.Unclosed() && !closesBIOS {
			b.addStall(stall{n.Name, biosPace})
		}
	}
	return len(b.stalled)
}

// recordOf is the node's record, which is still under its former name if it has just been renamed.
func recordOf(snap *fleet.Snapshot, n *fleet.Node) fleet.Record {
	if n.RecordedAs != "" {
		if i := slices.IndexFunc(snap.Orphans, func(r fleet.Record) bool { return r.Name == n.RecordedAs }); i >= 0 {
			return snap.Orphans[i]
		}
	}
	return n.Record
}

// putAside reports whether an operator has said to go on without the node. A rescue or a power off is a part of its
// repair, and says no such thing. np may be nil.
func putAside(record fleet.Record, np *nodePlan) bool {
	kinds := []fleet.HoldKind{fleet.HoldDrain, fleet.HoldLeave, fleet.HoldTeardown}
	return record.Phase == fleet.PhaseRetired || slices.ContainsFunc(kinds, func(kind fleet.HoldKind) bool {
		return record.Hold(kind) != nil || np != nil && np.goal.leaves == kind
	})
}

func (b *builder) addStall(s stall) {
	if !slices.Contains(b.stalled, s) && (b.byName[s.node] != nil || b.req.Bulk() || b.req.Verb == Apply) {
		b.stalled = append(b.stalled, s)
	}
	for _, np := range b.nodes {
		takesIt := slices.ContainsFunc(np.steps, func(step *Step) bool {
			return step.Binding.Configure && workflowPace(np.node) == s.pace || step.Action == ActStageBIOS && s.pace == biosPace
		})
		if takesIt && np.name != s.node {
			np.note("this goes on although a rollout has stopped at %s, maybe over the same change", s.node)
		}
	}
}

func workflowPace(n *inventory.Node) string {
	if n.Workflow == nil {
		return ""
	}
	return n.Workflow.Name
}

// mayBeginChange reports whether the plan may begin to roll a change of that pace out to the node.
func mayBeginChange(np *nodePlan, pace string) bool {
	if req := np.b.req; req.Verb != Apply || req.Unattended != nil {
		return false
	}
	// After a power cut, nodes can't wait for a canary: voters need each other, and a pool needs its entries.
	if np.seen.Seen.Power == fleet.PowerOff {
		np.note("it is off, so it is started as it is, and changed by the next apply")
		return false
	}
	return !awaitsStalled(np, pace)
}

// awaitsStalled reports whether the node's changes of that pace must wait, and says so.
// Workflows may share the bad file, so only names take a change to the nodes of another.
func awaitsStalled(np *nodePlan, pace string) bool {
	var nodes []string
	for _, s := range np.b.stalled {
		if s.pace == pace || np.b.req.Bulk() {
			nodes = append(nodes, s.node)
		}
	}
	if len(nodes) == 0 {
		return false
	}
	names := fleet.Fold(nodes)
	np.stalled = true
	np.leaveUndone("not changed, since the rollout has not got past " + names +
		". Fix that or, to go on without it: rackhand drain " + names)
	return true
}
