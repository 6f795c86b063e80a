package reconcile

import (
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/plan"
)

// approvalLife is how long a disruptive or destructive step stays approved while it is blocked.
const approvalLife = 15 * time.Minute

// A Backlog is confirmed work that was held up by something transient. The zero value is empty, and ready for use.
type Backlog struct {
	mu      sync.Mutex
	waiting []*waitingWork
}

// waitingWork is what is left of one confirmed plan.
type waitingWork struct {
	approval plan.Approval // guarded by the backlog's mutex
	force    []plan.Guard
	blocked  time.Time
	next     time.Time
	backoff  time.Duration
}

// Add remembers the unfinished part of a confirmed run. It replaces what was waiting on the same nodes.
func (b *Backlog) Add(run loop.Outcome) {
	b.dropNodes(run.Plan.Nodes()...)
	left := leftOver(run.Plan.Approval(), run)
	if left.Empty() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.waiting = append(b.waiting, &waitingWork{
		approval: left, force: run.Plan.Request.Force, blocked: now, next: now.Add(minBackoff), backoff: minBackoff,
	})
}

func (b *Backlog) dropNodes(names ...string) {
	dropped := map[string]bool{}
	for _, name := range names {
		dropped[name] = true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range b.waiting {
		w.approval = w.approval.Except(dropped)
	}
}

func (b *Backlog) approvalOf(w *waitingWork) plan.Approval {
	b.mu.Lock()
	defer b.mu.Unlock()
	return w.approval
}

// noteRun takes off the backlog what a run of that work has settled.
func (b *Backlog) noteRun(w *waitingWork, run loop.Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	w.approval = leftOver(w.approval, run)
}

// leftOver drops what is done, what needs a person, and what a person stopped.
func leftOver(a plan.Approval, run loop.Outcome) plan.Approval {
	over := map[string]bool{}
	for _, name := range run.Summary.Interrupted {
		over[name] = true
	}
	for _, f := range run.Summary.Failed {
		over[f.Node] = f.Lasting
	}
	return a.Without(run.Done).Except(over)
}

// current drops approvals that have expired, or whose nodes have got there some other way, and returns the rest.
func (b *Backlog) current(inv *inventory.Inventory, snap *fleet.Snapshot) []*waitingWork {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(w *waitingWork) bool {
		seenSince := snap.At.After(w.blocked.Add(period))
		over := map[string]bool{}
		for _, name := range w.approval.Nodes() {
			n := snap.Node(name)
			over[name] = n == nil || seenSince && atRest(inv.Node(name), n)
		}
		w.approval = w.approval.Except(over)
		if time.Since(w.blocked) > approvalLife {
			w.approval = w.approval.Lapsed()
		}
		return w.approval.Empty()
	})
	return slices.Clone(b.waiting)
}

// atRest reports whether nothing is left to do for the node.
func atRest(def *inventory.Node, n *fleet.Node) bool {
	inService := n.State == fleet.Ready && len(n.Pools) >= len(n.Want.Pools)
	return n.State == fleet.Held || n.State == fleet.Retired || inService && !def.Bootstrap && !def.Absent
}
