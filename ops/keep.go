package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

const (
	// approvalLife is how long a disruptive or destructive step stays approved while it is blocked.
	approvalLife = 15 * time.Minute
	// A node that needs more than maxRepairs in repairWindow has a fault that repairs don't mend (R9).
	maxRepairs   = 3
	repairWindow = time.Hour

	keepPeriod = time.Second
	minBackoff = 2 * time.Second
	maxBackoff = 5 * time.Minute
)

// waitingWork is what is left of a confirmed plan, held up by something that may pass.
type waitingWork struct {
	approval plan.Approval
	force    []plan.Guard
	blocked  time.Time
	next     time.Time
	backoff  time.Duration
}

// keepWaiting remembers the unfinished part of a confirmed run. It replaces what was waiting on the same nodes.
func (e *Engine) keepWaiting(p *plan.Plan, done []plan.Step, summary *fleet.Summary) {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := map[string]bool{}
	for _, name := range p.Nodes() {
		taken[name] = true
	}
	for _, w := range e.waiting {
		w.approval = w.approval.Except(taken)
	}
	if left := leftOver(p.Approval(), done, summary); !left.Empty() {
		now := time.Now()
		e.waiting = append(e.waiting, &waitingWork{approval: left, force: p.Request.Force, blocked: now, next: now.Add(minBackoff), backoff: minBackoff})
	}
}

// leftOver drops what is done, what needs a person, and what a person stopped.
func leftOver(a plan.Approval, done []plan.Step, summary *fleet.Summary) plan.Approval {
	over := map[string]bool{}
	for _, name := range summary.Interrupted {
		over[name] = true
	}
	for _, f := range summary.Failed {
		over[f.Node] = f.Lasting
	}
	return a.Without(done).Except(over)
}

// A keeper does a watch's unattended work, one run at a time.
type keeper struct {
	*Engine
	opts    WatchOptions
	repairs map[string][]time.Time
	// next and backoff slow down repairs that are refused or fail.
	next    time.Time
	backoff time.Duration
	said    map[string]bool
	paused  bool
}

func (k *keeper) keep(ctx context.Context, snapshots <-chan *fleet.Snapshot) {
	for {
		select {
		case <-ctx.Done():
			return
		case snap := <-snapshots:
			k.tend(ctx, snap)
		}
		select {
		case <-ctx.Done():
		case <-time.After(keepPeriod):
		}
	}
}

func (k *keeper) notice(node, text string) {
	if k.opts.Event != nil {
		k.opts.Event(fleet.Event{Type: fleet.Notice, Time: time.Now(), Node: node, Text: text})
	}
}

func (k *keeper) tend(ctx context.Context, snap *fleet.Snapshot) {
	waiting := k.stillWaiting(snap)
	if len(waiting) == 0 && !k.opts.Repair || snap.Problem != nil {
		return
	}
	if changed := k.inv.Changed(); changed != k.paused {
		if k.paused = changed; changed {
			k.notice("", "paused: the inventory has changed, and nobody has confirmed that. Start rackhand again, or undo the edit")
		} else {
			k.notice("", "going on: the inventory is as it was")
		}
	}
	if k.paused {
		return
	}
	for _, w := range waiting {
		k.resume(ctx, snap, w)
	}
	if k.opts.Repair && !time.Now().Before(k.next) {
		k.repair(ctx, snap)
	}
}

// stillWaiting drops approvals that have lapsed, or whose nodes have got there some other way.
func (k *keeper) stillWaiting(snap *fleet.Snapshot) []*waitingWork {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.waiting = slices.DeleteFunc(k.waiting, func(w *waitingWork) bool {
		over := map[string]bool{}
		for _, name := range w.approval.Nodes() {
			n, def := snap.Node(name), k.inv.Node(name)
			over[name] = n == nil || snap.At.After(w.blocked.Add(keepPeriod)) && (n.State == fleet.Held || n.State == fleet.Retired ||
				n.State == fleet.Ready && len(n.Pools) >= len(n.Want.Pools) && !def.Bootstrap && !def.Absent)
		}
		if w.approval = w.approval.Except(over); time.Since(w.blocked) > approvalLife {
			w.approval = w.approval.Lapsed()
		}
		return w.approval.Empty()
	})
	return slices.Clone(k.waiting)
}

func (k *keeper) resume(ctx context.Context, snap *fleet.Snapshot, w *waitingWork) {
	k.mu.Lock()
	approval := w.approval
	k.mu.Unlock()
	if time.Now().Before(w.next) || approval.Empty() {
		return
	}
	req := plan.Request{Verb: plan.Apply, Select: inventory.Selector{Names: approval.Nodes()}, Force: w.force, Unattended: &plan.Unattended{Approved: approval}}
	summary, ran, done, tried := k.try(ctx, snap, req)
	if !tried {
		return
	}
	w.next, w.backoff = time.Now().Add(w.backoff), min(2*w.backoff, maxBackoff)
	if summary == nil {
		return
	}
	k.mu.Lock()
	w.approval = leftOver(w.approval, done, summary)
	k.mu.Unlock()
	for _, failure := range summary.Failed {
		if !onlyWaited(ran, done, failure.Node) {
			k.countRepair(failure.Node)
		}
	}
}

// onlyWaited reports whether the step at which the node stopped changes nothing, and so can be repeated for ever.
func onlyWaited(p *plan.Plan, done []plan.Step, node string) bool {
	for _, s := range p.Steps {
		if s.Node == node && !slices.ContainsFunc(done, func(d plan.Step) bool { return d.ID == s.ID }) {
			return s.Action.Waits()
		}
	}
	return false
}

// countRepair notes unattended work on a node. At the limit it ends all of that, confirmed work that was waiting too.
func (k *keeper) countRepair(name string) {
	recent := slices.DeleteFunc(k.repairs[name], func(t time.Time) bool { return time.Since(t) > repairWindow })
	k.repairs[name] = append(recent, time.Now())
	if len(k.repairs[name]) < maxRepairs {
		return
	}
	k.mu.Lock()
	for _, w := range k.waiting {
		w.approval = w.approval.Except(map[string]bool{name: true})
	}
	k.mu.Unlock()
	text := fmt.Sprintf("repaired %d times within an hour; this watch gives up on it. Find the cause, then: rackhand apply %s", maxRepairs, name)
	k.store.Log(name, text)
	k.notice(name, text)
}

func (k *keeper) repair(ctx context.Context, snap *fleet.Snapshot) {
	unattended := &plan.Unattended{Repairs: true}
	for name, times := range k.repairs {
		if len(times) >= maxRepairs {
			unattended.Except = append(unattended.Except, name)
		}
	}
	req := plan.Request{Verb: plan.Apply, Select: inventory.Selector{Names: k.opts.Nodes}, Unattended: unattended}
	summary, ran, _, tried := k.try(ctx, snap, req)
	if !tried {
		return
	}
	if k.backoff = min(max(2*k.backoff, minBackoff), maxBackoff); summary != nil && len(summary.Failed) == 0 {
		k.backoff = 0
	}
	k.next = time.Now().Add(k.backoff)
	if summary == nil {
		return
	}
	for _, name := range ran.Nodes() {
		k.countRepair(name)
	}
}

// try runs the request if the latest snapshot suggests that it has steps. The summary is nil if nothing ran.
func (k *keeper) try(ctx context.Context, snap *fleet.Snapshot, req plan.Request) (summary *fleet.Summary, ran *plan.Plan, done []plan.Step, tried bool) {
	for _, n := range snap.Nodes {
		if n.Seen.At.IsZero() {
			req.Unattended.Except = append(req.Unattended.Except, n.Name)
		}
	}
	p, err := plan.Make(k.inv, snap, req)
	if err != nil {
		return nil, nil, nil, false
	}
	if req.Unattended.Repairs {
		k.sayOnce(p)
	}
	if len(p.Steps) == 0 {
		return nil, nil, nil, false
	}
	if p, err = k.Plan(ctx, req); err == nil && len(p.Steps) > 0 && ctx.Err() == nil {
		summary, ran, done, err = k.run(cmp.Or(k.opts.Work, ctx), p, k.opts.Event)
	}
	if err != nil && ctx.Err() == nil {
		k.notice("", err.Error())
	}
	return summary, ran, done, true
}

// sayOnce tells what the watch won't do by itself, when that changes.
func (k *keeper) sayOnce(p *plan.Plan) {
	lines := slices.Clone(p.Notes)
	for _, r := range p.Skipped {
		lines = append(lines, r.Node+": "+r.Reason)
	}
	said := make(map[string]bool, len(lines))
	for _, line := range lines {
		if said[line] = true; !k.said[line] {
			k.notice("", line)
		}
	}
	k.said = said
}
