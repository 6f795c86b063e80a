package execute

import (
	"context"
	"slices"
	"sync"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// recordWaves saves which nodes a rolling run is for, so that --resume finds those that it didn't finish.
func (r *run) recordWaves(workers []*worker) {
	var change store.Change
	for _, w := range workers {
		seen := r.Snapshot.Node(w.result.Name)
		w.record.update(func(record *fleet.Record) {
			switch {
			case r.needsTurn(w.steps):
				record.Turn = &fleet.Turn{Verb: r.RollingName}
				change.Nodes = append(change.Nodes, record.Clone())
			case record.Turn != nil && seen != nil && seen.HadTurn():
				record.Turn.Had = true // saved with its first step, which may end what showed it
			}
		})
	}
	if len(change.Nodes) > 0 {
		_ = r.save(change) // a failure halts the run
	}
}

// needsTurn reports whether a node's place in the waves must be recorded.
// A lone rebuild needs none, since its workflow's progress says how far it came.
func (r *run) needsTurn(steps []plan.Step) bool {
	if r.RollingName == "" {
		return false
	}
	if slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Binding.InService }) {
		return true
	}
	if steps[0].Wave == 0 {
		return false
	}
	alone := len(r.Plan.Waves) == 1 && len(r.Plan.Waves[0].Nodes) == 1
	return !alone || hasAction(steps, plan.ActRestart)
}

func hasAction(steps []plan.Step, action plan.Action) bool {
	return slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Action == action })
}

// ownTurn is the node's place in this rolling run, or nil.
func ownTurn(s *step, r *fleet.Record) *fleet.Turn {
	if r.Turn != nil && r.Turn.Verb == s.rollingName {
		return r.Turn
	}
	return nil
}

// noteTakenOut records that the node's restart or rebuild has begun, so that --resume only brings it back.
func noteTakenOut(s *step, r *fleet.Record) {
	if turn := ownTurn(s, r); turn != nil {
		turn.Had = true
	}
}

// pause lets a canary show that a change does no harm over time.
type pause struct {
	*step
	noCheck
	noIntent
}

func (a pause) run(ctx context.Context) error {
	if err := sleep(ctx, a.Binding.Pause); err != nil || !a.seen.Want.SSH {
		return err
	}
	a.failureVisible = true
	worst, err := awaitHealth{step: a.step}.worstCheck(ctx)
	if err == nil && !worst.OK {
		return transientf("after the pause: %s", worst.Reason)
	}
	return err
}

// A failureList is the nodes that have failed, in order.
type failureList struct {
	mu    sync.Mutex
	nodes []string
	// canary is the first canary that has failed.
	canary string
}

func (f *failureList) add(node string, canary bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = append(f.nodes, node)
	if canary && f.canary == "" {
		f.canary = node
	}
}

// beyond names the first failure past the limit or else a canary's, if there is one.
func (f *failureList) beyond(limit int) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.nodes) > limit {
		return f.nodes[limit]
	}
	return f.canary
}

// waveStoppedBy names the failure that keeps a wave from starting, if there is one.
func (r *run) waveStoppedBy(wave int) string {
	req := r.Plan.Request
	// In a resumed run, the nodes that were left out of service come before the first wave.
	if wave > 1 || wave == 1 && req.Resume {
		return r.failures.beyond(req.MaxFailures)
	}
	return ""
}
