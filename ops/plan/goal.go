package plan

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// A goal adds a lane's steps. All goals are chosen before any is pursued, because founding and ending
// a cluster depend on what the other nodes are about to do.
type goal func()

// theseNodes stands in a note for the nodes that it is about, so that equal notes can be folded.
const theseNodes = "\x00"

func fillNames(note, names string) string { return strings.ReplaceAll(note, theseNodes, names) }

func (l *lane) chooseGoal() goal {
	req, record := l.b.req, l.seen.Record
	if u := req.Unattended; u != nil && (slices.Contains(u.Except, l.name) || l.seen.Holder != nil) {
		return nil
	}
	if turn := record.Turn; req.Resume && (turn == nil || turn.Verb != string(req.Verb)) {
		return nil
	} else if turn != nil && !l.seen.HadTurn() && req.Verb == Apply && req.Unattended == nil && l.seen.Holder == nil {
		l.note("not reached by a rolling %[1]s that stopped. To go on: rackhand %[1]s --resume", turn.Verb)
	}
	switch req.Verb {
	case Trust:
		return l.trust
	case Identify:
		return l.identify
	case Adopt:
		return l.adopt
	}
	if req.Bulk() && l.heldFromBulk() {
		l.noteHold()
		return nil
	}
	if req.Verb == Forget {
		return l.forget
	}
	if l.renamed() {
		l.refuse("unmanaged: it is on record as %[1]s. If it was renamed: rackhand adopt %[2]s. If it is another machine: rackhand forget %[1]s",
			l.seen.RecordedAs, l.name)
		return nil
	}
	if l.seen.State == fleet.Unmanaged {
		l.refuse("unmanaged: it %s. To take it over as it is: rackhand adopt %s", l.seen.Reason, l.name)
		return nil
	}
	if req.Resume && l.seen.HadTurn() {
		if l.resumes = true; req.Verb == Reboot && len(record.Holds) > 0 {
			return l.resumeHeld
		}
		return l.comeIn(false)
	}
	switch req.Verb {
	case Reboot:
		return l.reboot
	case Apply:
		return l.converge()
	case Retry:
		// Unlike apply, retry doesn't ask, so a selector doesn't make it begin anything.
		if req.Bulk() && record.Fault == nil && record.Work == nil && l.seen.State != fleet.Provisioning && l.seen.State != fleet.Joining {
			l.note("nothing to retry")
			return nil
		}
		return l.converge()
	case Provision, Join:
		if l.node.Absent {
			return l.absent()
		}
		return l.comeIn(req.Verb == Provision || record.Phase == fleet.PhaseRetired || len(record.Teardown.Steps) > 0)
	case Drain:
		return l.goOut(fleet.HoldDrain)
	case Leave:
		return l.goOut(fleet.HoldLeave)
	case Teardown:
		return l.goOut(fleet.HoldTeardown)
	case Boot:
		return l.boot
	case Discover:
		return l.discover
	}
	return l.power
}

// heldFromBulk reports whether a hold keeps selectors off the node (R9).
func (l *lane) heldFromBulk() bool {
	verb := l.b.req.Verb
	if verb == Apply || verb == Retry {
		return false // converge tells a finished hold from one that is still to be carried out
	}
	return slices.ContainsFunc(l.seen.Record.Holds, func(h fleet.Hold) bool {
		if verb == PowerOn {
			return h.Kind != fleet.HoldOff || !h.Bulk
		}
		return !h.Pending || string(h.Kind) != string(verb)
	})
}

func (l *lane) noteHold() {
	holds := l.seen.Record.Holds
	switch {
	case l.seen.Record.Phase == fleet.PhaseRetired && (l.node.Absent || l.node.Bootstrap):
	case l.seen.Record.Phase == fleet.PhaseRetired:
		l.note("retired (%s); left alone. To build again: rackhand provision %s", l.seen.Reason, theseNodes)
	case len(holds) == 1 && holds[0].Kind == fleet.HoldOff:
		l.note("held (%s); left alone. To bring back: rackhand power on %s", l.seen.Reason, theseNodes)
	default:
		l.note("held (%s); left alone. To bring back: rackhand join %s", l.seen.Reason, theseNodes)
	}
}

// keepOut leaves a held node alone, except that a pool which took it back, as on a reload, loses it again (R9).
func (l *lane) keepOut() {
	l.noteHold()
	if holds := l.seen.Record.Holds; len(holds) > 1 || holds[0].Kind != fleet.HoldOff {
		l.mends = true
		for _, name := range l.seen.Pools {
			off := l.seen.Seen.Power == fleet.PowerOff
			if slices.Contains(l.seen.Want.Pools, name) && (off || l.othersIn(name, func(*fleet.Node) bool { return true })) {
				l.withdraw(name, Safe).Binding.MayEmpty = off
			}
		}
	}
}

func (l *lane) absent() goal {
	if l.b.req.Bulk() {
		l.note("absent in the inventory; left alone")
	} else {
		l.refuse("the inventory says it is absent; take that key out first")
	}
	return nil
}

// converge is the goal of apply and retry: whatever the inventory and the record say is still to do.
func (l *lane) converge() goal {
	record := l.seen.Record
	if record.Phase == fleet.PhaseRetired {
		return l.keepOut
	}
	if l.node.Absent && record.Hold(fleet.HoldTeardown) == nil {
		if record.Phase == fleet.PhaseNew {
			return nil // R8: what was never built is not torn down
		}
		return l.goOut(fleet.HoldTeardown)
	}
	if f := record.Fault; f != nil && f.Lasting && (l.b.req.Verb == Apply || l.b.req.Unattended != nil) {
		l.note("in error (%s). Fix that, then: rackhand retry %s", f.Reason, theseNodes)
		return nil
	}
	if finish := l.finishHolds(); finish != nil {
		return finish
	}
	switch {
	case len(record.Holds) > 0 && (record.Work != nil && l.seen.Holder == nil || record.Fault != nil && record.Fault.Lasting):
		return func() {
			l.add(ActSettle, Safe, "close the record of its unfinished run", Binding{})
			l.keepOut()
		}
	case len(record.Holds) > 0:
		return l.keepOut
	case l.b.bootstrapNeedless(l.node):
		l.note("a bootstrap node, and no longer needed; left alone")
		return nil
	}
	return l.comeIn(false)
}

// finishHolds carries out what an earlier command left pending, if anything.
func (l *lane) finishHolds() goal {
	pending := func(kind fleet.HoldKind) bool {
		h := l.seen.Record.Hold(kind)
		return h != nil && h.Pending
	}
	// Each of these includes the ones after it.
	kinds := []fleet.HoldKind{fleet.HoldTeardown, fleet.HoldLeave, fleet.HoldDrain}
	var out goal
	if i := slices.IndexFunc(kinds, pending); i >= 0 {
		out = l.goOut(kinds[i])
	}
	if !pending(fleet.HoldOff) || pending(fleet.HoldTeardown) {
		return out
	}
	return func() {
		if out != nil {
			out()
		}
		l.finishPowerOff()
	}
}
