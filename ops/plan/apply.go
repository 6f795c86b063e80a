package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// applyGoal is whatever the inventory and the record say is still to do.
func applyGoal(np *nodePlan) goal {
	record, req := np.seen.Record, np.b.req
	keepOut := goal{plan: planKeepOut, repairs: true}
	if record.Phase == fleet.PhaseRetired {
		if g := heldPassGoal(np); g.plan != nil {
			return g
		}
		return keepOut
	}
	if np.node.Absent && record.Hold(fleet.HoldTeardown) == nil {
		if record.Phase == fleet.PhaseNew {
			return goal{} // what was never built is not torn down
		}
		return removalGoal(np, fleet.HoldTeardown)
	}
	// An edit of the configure steps or the BIOS settings at which a node failed is the fix that the error asks for.
	edited := record.Configure.Unclosed() && configureChanged(np) || record.BIOS.Unclosed() && biosEdited(np)
	fixed := edited && req.Unattended == nil
	if f := record.Fault; f != nil && f.Lasting && !fixed && (req.Verb == Apply || req.Unattended != nil) {
		np.note("in error (%s). Fix that, then: rackhand retry %s", f.Reason, theseNodes)
		return goal{}
	}
	if pending := pendingHoldGoal(np); pending.plan != nil {
		return pending
	}
	if len(record.Holds) > 0 && record.Phase != fleet.PhaseProvisioning && owesSteps(np) != "" {
		if g := heldPassGoal(np); g.plan != nil {
			return g
		}
		if why := whyNotInService(np, "", true); why != "" && record.Phase == fleet.PhaseProvisioned {
			np.note("%s is unfinished, and can't go on while %s", owesSteps(np), why)
		} else {
			np.note("%s is unfinished. To finish that: rackhand retry %s", owesSteps(np), theseNodes)
		}
		return keepOut
	}
	switch {
	case len(record.Holds) > 0 && hasUnfinishedRun(np):
		return goal{plan: func(np *nodePlan) {
			np.add(ActSettle, Safe, "close the record of its unfinished run", Binding{})
			planKeepOut(np)
		}}
	case len(record.Holds) > 0:
		return keepOut
	case np.b.bootstrapUnneeded(np.node):
		np.note("a bootstrap node, and no longer needed; left alone")
		return goal{}
	}
	return bringUpGoal(np, false)
}

// retryGoal is applyGoal, errors included. Retry doesn't ask, so a selector doesn't make it begin anything.
func retryGoal(np *nodePlan) goal {
	record, state := np.seen.Record, np.seen.State
	begun := record.Fault != nil || record.Work != nil || state == fleet.Provisioning || state == fleet.Joining ||
		len(unclosedPasses(np)) > 0
	if np.b.req.Bulk() && !begun {
		np.note("nothing to retry")
		return goal{}
	}
	return applyGoal(np)
}

// pendingHoldGoal finishes what an earlier command that took the node out left undone, if anything.
func pendingHoldGoal(np *nodePlan) goal {
	pending := func(kind fleet.HoldKind) bool {
		h := np.seen.Record.Hold(kind)
		return h != nil && h.Pending
	}
	// Each of these includes the ones after it.
	kinds := []fleet.HoldKind{fleet.HoldTeardown, fleet.HoldLeave, fleet.HoldDrain}
	var removal goal
	if i := slices.IndexFunc(kinds, pending); i >= 0 {
		removal = removalGoal(np, kinds[i])
	}
	if removal.plan == nil && pending(fleet.HoldRescue) && !pending(fleet.HoldOff) {
		return goal{plan: planRescue, leaves: fleet.HoldRescue}
	}
	if !pending(fleet.HoldOff) || pending(fleet.HoldTeardown) {
		return removal
	}
	return goal{leaves: removal.leaves, plan: func(np *nodePlan) {
		if removal.plan != nil {
			removal.plan(np)
		}
		finishPowerOff(np)
	}}
}
