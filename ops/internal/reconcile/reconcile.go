// Package reconcile does a watch's unattended work, one run at a time: it resumes confirmed work that was held up,
// and may repair drift. The planner limits what such a run may do.
package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/plan"
)

const (
	// A node that needs more than maxRepairs in repairWindow has a fault that repairs don't fix.
	maxRepairs   = 3
	repairWindow = time.Hour

	period     = time.Second
	minBackoff = 2 * time.Second
	maxBackoff = 5 * time.Minute
)

// Options say what a reconciler does. ops.WatchOptions describes them.
type Options struct {
	Repair bool
	Nodes  []string
	Event  func(fleet.Event)
	Work   context.Context
}

type reconciler struct {
	loop    *loop.Loop
	backlog *Backlog
	opts    Options
	repairs map[string][]time.Time
	// next and backoff slow down repairs that are refused or fail.
	next     time.Time
	backoff  time.Duration
	reported map[string]bool
	stopped  map[string]string // the reason that was last given for a node's confirmed work
	paused   bool
}

// Watch polls the fleet until ctx ends, passes each snapshot to publish, and acts on the latest.
// It returns once the work that it started has ended too.
func Watch(ctx context.Context, l *loop.Loop, backlog *Backlog, opts Options, publish func(*fleet.Snapshot)) {
	latest := make(chan *fleet.Snapshot, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { run(ctx, l, backlog, opts, latest) })
	l.Observer.Poll(ctx, func(snap *fleet.Snapshot) {
		select {
		case <-latest:
		default:
		}
		latest <- snap
		publish(snap)
	})
}

func run(ctx context.Context, l *loop.Loop, backlog *Backlog, opts Options, snapshots <-chan *fleet.Snapshot) {
	r := &reconciler{
		loop: l, backlog: backlog, opts: opts, repairs: map[string][]time.Time{}, stopped: map[string]string{},
	}
	for {
		select {
		case <-ctx.Done():
			return
		case snap := <-snapshots:
			r.reconcile(ctx, snap)
		}
		select {
		case <-ctx.Done():
		case <-time.After(period):
		}
	}
}

func (r *reconciler) notice(node, text string) {
	if r.opts.Event != nil {
		r.opts.Event(fleet.Event{Type: fleet.Notice, Time: time.Now(), Node: node, Text: text})
	}
}

func (r *reconciler) reconcile(ctx context.Context, snap *fleet.Snapshot) {
	waiting := r.backlog.current(r.loop.Inventory, snap)
	if len(waiting) == 0 && !r.opts.Repair || snap.Problem != nil || r.pausedByEdit() {
		return
	}
	for _, w := range waiting {
		r.resume(ctx, snap, w)
	}
	if r.opts.Repair && !time.Now().Before(r.next) {
		r.repair(ctx, snap)
	}
}

func (r *reconciler) pausedByEdit() bool {
	changed := r.loop.Inventory.Changed()
	switch {
	case changed && !r.paused:
		r.notice("",
			"paused: the inventory has changed, and nobody has confirmed that. Start rackhand again, or undo the edit")
	case !changed && r.paused:
		r.notice("", "going on: the inventory is as it was")
	}
	r.paused = changed
	return changed
}

func (r *reconciler) resume(ctx context.Context, snap *fleet.Snapshot, w *waitingWork) {
	approval := r.backlog.approvalOf(w)
	if time.Now().Before(w.next) || approval.Empty() {
		return
	}
	run, tried := r.try(ctx, snap, plan.Request{
		Verb: plan.Apply, Select: inventory.Selector{Names: approval.Nodes()}, Force: w.force,
		Unattended: &plan.Unattended{Approved: approval},
	})
	if !tried {
		return
	}
	w.next, w.backoff = time.Now().Add(w.backoff), min(2*w.backoff, maxBackoff)
	if run.Summary == nil {
		return
	}
	r.backlog.noteRun(w, run)
	for _, failure := range run.Summary.Failed {
		if !onlyWaited(run, failure.Node) {
			r.countRepair(failure.Node)
		}
	}
}

// onlyWaited reports whether the step at which the node stopped changes nothing, and so can be repeated for ever.
func onlyWaited(run loop.Outcome, node string) bool {
	for _, s := range run.Plan.Steps {
		if s.Node == node && !slices.ContainsFunc(run.Done, func(d plan.Step) bool { return d.ID == s.ID }) {
			return s.Action.Waits()
		}
	}
	return false
}

// countRepair notes unattended work on a node. At the limit it ends all of that, confirmed work that was waiting too.
func (r *reconciler) countRepair(name string) {
	recent := slices.DeleteFunc(r.repairs[name], func(t time.Time) bool { return time.Since(t) > repairWindow })
	r.repairs[name] = append(recent, time.Now())
	if len(r.repairs[name]) < maxRepairs {
		return
	}
	r.backlog.dropNodes(name)
	text := fmt.Sprintf(
		"repaired %d times within an hour; this watch gives up on it. Find the cause, then: rackhand apply %s",
		maxRepairs, name)
	r.loop.Store.Log(name, text)
	r.notice(name, text)
}

func (r *reconciler) repair(ctx context.Context, snap *fleet.Snapshot) {
	unattended := &plan.Unattended{Repairs: true}
	for name, times := range r.repairs {
		if len(times) >= maxRepairs {
			unattended.Except = append(unattended.Except, name)
		}
	}
	run, tried := r.try(ctx, snap, plan.Request{
		Verb: plan.Apply, Select: inventory.Selector{Names: r.opts.Nodes}, Unattended: unattended,
	})
	if !tried {
		return
	}
	r.backoff = min(max(2*r.backoff, minBackoff), maxBackoff)
	if run.Summary != nil && len(run.Summary.Failed) == 0 {
		r.backoff = 0
	}
	r.next = time.Now().Add(r.backoff)
	if run.Summary == nil {
		return
	}
	for _, name := range run.Plan.Nodes() {
		r.countRepair(name)
	}
}

// try runs the request if the latest snapshot suggests that it has steps. The outcome has no summary if nothing ran.
func (r *reconciler) try(ctx context.Context, snap *fleet.Snapshot, req plan.Request) (run loop.Outcome, tried bool) {
	for _, n := range snap.Nodes {
		if n.Seen.At.IsZero() {
			req.Unattended.Except = append(req.Unattended.Except, n.Name)
		}
	}
	p, err := plan.Make(r.loop.Inventory, snap, req)
	if err != nil {
		return run, false
	}
	if req.Unattended.Repairs {
		r.reportOnce(p)
	}
	if r.hasNoSteps(p) {
		return run, false
	}
	p, err = r.loop.Plan(ctx, req)
	if err == nil && !r.hasNoSteps(p) && ctx.Err() == nil {
		run, err = r.loop.Run(cmp.Or(r.opts.Work, ctx), p, r.opts.Event)
	}
	if err != nil && ctx.Err() == nil {
		r.notice("", err.Error())
	}
	return run, true
}

// hasNoSteps also says, once, why confirmed work can't go on: with no run, there is no summary to say it.
func (r *reconciler) hasNoSteps(p *plan.Plan) bool {
	if len(p.Steps) > 0 {
		return false
	}
	for _, stopped := range p.Stopped {
		if !p.Request.Unattended.Repairs && r.stopped[stopped.Node] != stopped.Reason {
			r.stopped[stopped.Node] = stopped.Reason
			r.notice("", stopped.Node+": "+stopped.Reason)
		}
	}
	return true
}

// reportOnce says what the watch won't do by itself, when that changes.
func (r *reconciler) reportOnce(p *plan.Plan) {
	lines := slices.Clone(p.Notes)
	for _, skipped := range p.Skipped {
		lines = append(lines, skipped.Node+": "+skipped.Reason)
	}
	reported := make(map[string]bool, len(lines))
	for _, line := range lines {
		reported[line] = true
		if !r.reported[line] {
			r.notice("", line)
		}
	}
	r.reported = reported
}
