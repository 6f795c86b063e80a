package plan

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// A goal is what a request means for one node. All goals are chosen before any step is planned, because
// creating and ending a cluster depend on what the other nodes are about to do. The zero value leaves the node alone.
type goal struct {
	// plan adds the node's steps.
	plan func(*nodePlan)

	enters  bool           // it is on its way into service
	builds  bool           // by way of its workflow
	repairs bool           // its safe steps only undo drift, so a watch may take them
	rolls   bool           // it leaves service only for a while, in a wave
	resumes bool           // a rolling run stopped after taking it out
	leaves  fleet.HoldKind // it is on its way out until an operator brings it back
	retires bool           // as a bootstrap node whose work is done
	pass    *pass          // it goes through configure or a task
}

// only is the goal of a verb that needs to know nothing of other nodes' goals.
func only(plan func(*nodePlan)) func(*nodePlan) goal {
	return func(*nodePlan) goal { return goal{plan: plan} }
}

// theseNodes stands in a note for the nodes that it is about, so that equal notes can be folded.
const theseNodes = "\x00"

func fillNames(note, names string) string { return strings.ReplaceAll(note, theseNodes, names) }

// chooseGoal applies the rules that all verbs share, and then asks the verb.
func chooseGoal(np *nodePlan) goal {
	req, verb, turn := np.b.req, np.b.verb, np.seen.Record.Turn
	if u := req.Unattended; u != nil && (slices.Contains(u.Except, np.name) || np.seen.Holder != nil) {
		return goal{}
	}
	if req.Resume && !resumable(np) {
		return goal{}
	}
	awaitsWave := turn != nil && !np.seen.HadTurn() && np.seen.Holder == nil
	if awaitsWave && req.Verb == Apply && req.Unattended == nil {
		np.note("not reached by a rolling %[1]s that stopped. To go on: rackhand %[1]s --resume", turn.Verb)
	}
	switch {
	case verb.accepts&heldNodes == 0 && req.Bulk() && heldFromSelectors(np):
		noteHold(np)
	case verb.accepts&unmanagedNodes != 0:
		return verb.goal(np)
	case np.renamed():
		np.refuse("unmanaged: it is on record as %[1]s. If it was renamed: rackhand adopt %[2]s. If it is another machine: rackhand forget %[1]s",
			np.seen.RecordedAs, np.name)
	case np.seen.State == fleet.Unmanaged:
		np.refuse("unmanaged: it %s. To take it over as it is: rackhand adopt %s", np.seen.Reason, np.name)
	case req.Resume && (req.Verb == Reboot || req.Verb == Provision) && np.seen.HadTurn():
		return resumeGoal(np)
	default:
		return verb.goal(np)
	}
	return goal{}
}

// resumable reports whether a rolling run of the request's kind has left the node unfinished.
func resumable(np *nodePlan) bool {
	req, record := np.b.req, np.seen.Record
	awaited := record.Turn != nil && record.Turn.Verb == np.b.rollingName
	switch req.Verb {
	case Apply, Configure:
		forBIOS := req.Verb == Apply && (record.BIOS.Unclosed() || np.seen.Drifts(fleet.DriftBIOS))
		return awaited || forBIOS || record.Configure.Unclosed() || np.seen.Drifts(fleet.DriftConfigure)
	case Run:
		return awaited || record.Task.Unclosed() && record.Task.Name == req.Operand
	}
	return awaited
}

// resumeGoal brings back a node that a rolling run took out before it stopped.
func resumeGoal(np *nodePlan) goal {
	if np.b.req.Verb == Reboot && len(np.seen.Record.Holds) > 0 {
		return goal{plan: planResumeHeld, resumes: true}
	}
	g := bringUpGoal(np, false)
	g.resumes = true
	return g
}

// heldFromSelectors reports whether a hold keeps selectors off the node.
func heldFromSelectors(np *nodePlan) bool {
	verb := np.b.req.Verb
	return slices.ContainsFunc(np.seen.Record.Holds, func(h fleet.Hold) bool {
		if verb == PowerOn {
			return h.Kind != fleet.HoldOff || !h.Bulk
		}
		return !h.Pending || string(h.Kind) != string(verb)
	})
}

func noteHold(np *nodePlan) {
	holds := np.seen.Record.Holds
	switch {
	case np.seen.Record.Phase == fleet.PhaseRetired && (np.node.Absent || np.node.Bootstrap):
	case np.seen.Record.Phase == fleet.PhaseRetired:
		np.note("retired (%s); left alone. To build again: rackhand provision %s", np.seen.Reason, theseNodes)
		noteNotErased(np)
	case np.seen.Record.Hold(fleet.HoldRescue) != nil:
		np.note("held (%s); left alone. To bring back: rackhand rescue %s --end", np.seen.Reason, theseNodes)
	case erasedByTask(np):
		np.note("held (%s); left alone. To build again: rackhand provision %s", np.seen.Reason, theseNodes)
	case len(holds) == 1 && holds[0].Kind == fleet.HoldOff:
		np.note("held (%s); left alone. To bring back: rackhand power on %s", np.seen.Reason, theseNodes)
	default:
		np.note("held (%s); left alone. To bring back: rackhand join %s", np.seen.Reason, theseNodes)
	}
}

// planKeepOut leaves a held node alone, except that a pool which took it back, as on a reload, loses it again.
func planKeepOut(np *nodePlan) {
	noteHold(np)
	if holds := np.seen.Record.Holds; len(holds) > 1 || holds[0].Kind != fleet.HoldOff {
		for _, name := range np.seen.Pools {
			off := np.seen.Seen.Power == fleet.PowerOff
			anyNode := func(*fleet.Node) bool { return true }
			if slices.Contains(np.seen.Want.Pools, name) && (off || othersIn(np, name, anyNode)) {
				planWithdrawal(np, name, Safe).Binding.MayEmpty = off
			}
		}
	}
}
