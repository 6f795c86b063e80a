package execute

import (
	"cmp"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// A nodeRecord is a node's record while a run holds the node's lock. The node's worker changes it,
// and drivers report progress into it from goroutines of their own, so it has a mutex.
type nodeRecord struct {
	commit func(store.Change) error
	// An unknown member has no record, and a name that has left the inventory can only lose its record.
	inInventory, unknownMember bool
	// begun says that this run has saved an intent, so that Work is its own and not an earlier run's.
	begun bool

	mu      sync.Mutex
	current fleet.Record
	// dropped makes the next save delete the record.
	dropped bool
	// formerName is the one from which the record has just moved. The next save deletes it there.
	formerName string
}

// get returns the record for reading.
func (n *nodeRecord) get() fleet.Record {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current
}

// update changes the record in memory. The next save commits that, at the latest with the step's outcome.
func (n *nodeRecord) update(change func(*fleet.Record)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.current)
}

func (n *nodeRecord) drop() { n.update(func(*fleet.Record) { n.dropped = true }) }

// moveFrom takes over the record that the machine had under another name.
func (n *nodeRecord) moveFrom(former fleet.Record) {
	n.update(func(r *fleet.Record) {
		name := r.Name
		*r = former.Clone()
		r.Name, r.FormerNames, n.formerName = name, append(r.FormerNames, former.Name), former.Name
		if r.Fault != nil {
			// Its advice must not name whichever machine gets the former name next.
			advice := regexp.MustCompile(`(rackhand [a-z]+(?: on)? )` + regexp.QuoteMeta(former.Name) + `($|[ ,;]|\.(?: |$))`)
			fault := *r.Fault
			fault.Reason = advice.ReplaceAllString(fault.Reason, "${1}"+name+"${2}")
			r.Fault = &fault
		}
	})
}

func (n *nodeRecord) save(history ...fleet.Entry) error {
	return n.saveWith(store.Change{History: history})
}

// saveWith commits the record and the rest of the change as one.
func (n *nodeRecord) saveWith(change store.Change) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.unknownMember:
	case n.dropped || !n.current.Exists():
		change.DropNodes = []string{n.current.Name}
	case n.inInventory:
		change.Nodes = []fleet.Record{n.current.Clone()}
		if n.formerName != "" {
			change.DropNodes = []string{n.formerName}
		}
	}
	return n.commit(change)
}

// setDetail notes what the step is waiting for, and reports whether that is news.
func (n *nodeRecord) setDetail(text string) (changed bool) {
	n.update(func(r *fleet.Record) {
		changed = n.begun && r.Work != nil && r.Work.Detail != text
		if changed {
			r.Work.Detail = text
		}
	})
	return changed
}

// noteIntent is what every step puts on the record before it acts.
func noteIntent(s *step, r *fleet.Record) {
	bind := s.Binding
	if !bind.Untracked {
		index := len(s.earlier) + 1
		r.Work = &fleet.Work{
			Doing: bind.Doing, Step: s.text.Sanitize(s.Summary), Index: index,
			Total: index + len(s.later), Since: time.Now(), Down: bind.Stops,
		}
	}
	if bind.Doing != "" {
		r.Fault = nil
	}
	if bind.Hold != "" {
		takeHold(s, r)
	}
}

// noteSuccess is what every step puts on the record once it has succeeded.
func noteSuccess(s *step, r *fleet.Record) {
	bind, last := s.Binding, len(s.later) == 0
	if bind.Completes {
		r.Phase = fleet.PhaseProvisioned
	}
	if bind.ClosesConfigure && r.Configure.ID != "" {
		r.Configure.Closed = true
	}
	if bind.ClosesBIOS && r.BIOS.ID != "" {
		r.BIOS.Closed = true
	}
	if bind.ClosesThen {
		r.Then.Closed = true
	}
	if bind.ClosesTask {
		r.Task.Closed = true
	}
	if bind.Settles != "" {
		fulfilHold(r, bind.Settles)
	}
	if last && bind.Doing != "" && r.Turn != nil && r.Turn.Had {
		r.Turn = nil
	}
	if r.Work == nil || bind.Untracked {
		return
	}
	r.Work.Detail, r.Work.Down = "", false
	if last {
		endWork(s, r)
	} else if next := s.later[0]; !next.Binding.Untracked {
		// It may wait long for its turn, and must not show a finished step meanwhile.
		r.Work.Step, r.Work.Index, r.Work.Since = s.text.Sanitize(next.Summary), len(s.earlier)+2, time.Now()
	}
}

// endWork closes the node's part in the run. A direct BMC command leaves an earlier interruption on show.
func endWork(s *step, r *fleet.Record) {
	r.Work = nil
	if s.seen == nil || s.Binding.Doing != "" || len(r.Holds) > 0 {
		return
	}
	if earlier := s.seen.Record.Work; earlier != nil && earlier.Doing != "" {
		r.Work = new(*earlier)
	}
}

// takeHold records who takes the node out, when and why. Going on with a hold keeps the first of those.
func takeHold(s *step, r *fleet.Record) {
	req, kind := s.plan.Request, s.Binding.Hold
	if r.Phase == fleet.PhaseNew {
		// The hold must follow a machine that is renamed before it is ever built.
		r.Address, r.BMC = s.seen.Want.Address, s.seen.Want.BMC
	}
	if h := r.Hold(kind); h != nil && req.Reason == "" {
		h.Pending, h.ShutDown = true, false
		return
	}
	liftHolds(r, kind)
	r.Turn = nil
	why := cmp.Or(s.Binding.Cause, s.text.Sanitize(req.Reason))
	r.Holds = append(r.Holds, fleet.Hold{
		Kind: kind, Who: s.stamp.Who, When: time.Now(), Why: why, Bulk: req.Bulk(), Pending: true,
	})
}

func liftHolds(r *fleet.Record, kinds ...fleet.HoldKind) {
	r.Holds = slices.DeleteFunc(r.Holds, func(h fleet.Hold) bool { return slices.Contains(kinds, h.Kind) })
}

// fulfilHold records that all that the hold asks for has been done. It takes the place of the lesser holds.
func fulfilHold(r *fleet.Record, kind fleet.HoldKind) {
	if kind == fleet.HoldLeave || kind == fleet.HoldTeardown {
		liftHolds(r, fleet.HoldDrain)
		if r.Seat != nil {
			r.Seat.Left = true
		}
	}
	if kind == fleet.HoldTeardown {
		liftHolds(r, fleet.HoldLeave, fleet.HoldOff, fleet.HoldRescue)
		r.Phase = fleet.PhaseRetired
	}
	if h := r.Hold(kind); h != nil {
		h.Pending = false
	}
}
