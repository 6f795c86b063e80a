package tui

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/work"
)

const smallRack = `
name: dc1
defaults: {bmc: {user: admin, password: secret}}
nodes:
  - {name: "cp[1-3]", address: "192.0.2.[1-3]", bmc: "198.51.100.[1-3]", rack: a1}
  - {name: "w[01-04]", address: "192.0.2.[11-14]", bmc: "198.51.100.[11-14]", rack: b2}
`

// fakeEngine shows what a test tells it to, plans one step for each node, and runs until told how it went.
type fakeEngine struct {
	work.Engine // nil: the rest is tested in the lab
	inv         *inventory.Inventory
	readOnly    bool
	// Set these before the console opens.
	planning chan struct{} // if not nil, Plan waits for it
	refuse   map[string]string
	planErr  error
	amend    func(*plan.Plan)

	closed  atomic.Bool
	focus   atomic.Pointer[[]string]
	started chan *fakeRun
	resumed sync.WaitGroup // work that Watch waits for

	mu       sync.Mutex
	nodes    []fleet.Node
	clusters []*fleet.Cluster
	pools    []*fleet.Pool
	history  []fleet.Entry
	facts    map[string]fleet.Facts
	bios     map[string]fleet.BIOS
	link     *fleet.Link
	watch    *ops.WatchOptions
	watching context.Context
	requests []plan.Request
	runs     int
	log      []fleet.LogLine
	logReads int
}

type fakeRun struct {
	plan    *plan.Plan
	consent ops.Consent
	emit    func(fleet.Event)
	end     chan fleet.Summary
	refuse  chan error
}

func newFake(t *testing.T, yaml string) *fakeEngine {
	t.Helper()
	t.Parallel()
	return newLoneFake(t, yaml)
}

// newLoneFake is for a test that others would disturb: a resize signals every console in the process.
func newLoneFake(t testing.TB, yaml string) *fakeEngine {
	t.Helper()
	inv, err := inventory.Parse(filepath.Join(t.TempDir(), "inventory.yaml"), []byte(yaml))
	require.NoError(t, err)
	f := &fakeEngine{inv: inv, started: make(chan *fakeRun, 8)}
	for _, n := range inv.Nodes {
		f.nodes = append(f.nodes, fleet.Node{
			Name: n.Name, Record: fleet.Record{Phase: fleet.PhaseProvisioned},
			Seen: fleet.Seen{At: time.Now(), Power: fleet.PowerOn},
		})
	}
	return f
}

func (f *fakeEngine) Inventory() *inventory.Inventory { return f.inv }

func (f *fakeEngine) ReadOnly() bool { return f.readOnly }

func (f *fakeEngine) Close() error {
	f.closed.Store(true)
	return nil
}

func (f *fakeEngine) Focus(names []string) { f.focus.Store(&names) }

func (f *fakeEngine) Watch(ctx context.Context, opts ops.WatchOptions) {
	f.mu.Lock()
	f.watch, f.watching = &opts, ctx
	f.publish()
	f.mu.Unlock()
	<-ctx.Done()
	f.resumed.Wait()
}

func (f *fakeEngine) publish() {
	if f.watch == nil {
		return
	}
	snap := fleet.Snapshot{Period: time.Hour}
	for _, n := range f.nodes {
		snap.Nodes = append(snap.Nodes, &n)
	}
	for _, c := range f.clusters {
		copied := *c
		copied.Members = slices.Clone(c.Members)
		snap.Clusters = append(snap.Clusters, &copied)
	}
	for _, p := range f.pools {
		copied := *p
		copied.Entries = slices.Clone(p.Entries)
		snap.Pools = append(snap.Pools, &copied)
	}
	snap.Link = f.link
	f.watch.Snapshot(fleet.NewSnapshot(snap))
}

func (f *fakeEngine) set(name string, edit func(*fleet.Node)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(&f.nodes[slices.IndexFunc(f.nodes, func(n fleet.Node) bool { return n.Name == name })])
	f.publish()
}

func (f *fakeEngine) fail(name, reason string) {
	f.set(name, func(n *fleet.Node) {
		n.Record.Fault = &fleet.Fault{Problem: fleet.Problem{Reason: reason, Lasting: true}}
	})
}

func (f *fakeEngine) Plan(ctx context.Context, req plan.Request) (*plan.Plan, error) {
	f.mu.Lock()
	f.requests = append(f.requests, req)
	f.mu.Unlock()
	if f.planning != nil {
		select {
		case <-f.planning:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if f.planErr != nil {
		return nil, f.planErr
	}
	risk := plan.Safe
	switch req.Verb {
	case plan.Teardown:
		risk = plan.Destructive
	case plan.PowerOff, plan.Drain:
		risk = plan.Disruptive
	}
	p := &plan.Plan{Inventory: f.inv.Name, Request: req, Notes: []string{"a note from the planner"}}
	for _, n := range f.inv.Nodes {
		switch why := f.refuse[n.Name]; {
		case !req.Bulk() && !slices.Contains(req.Select.Names, n.Name):
		case why != "" && req.SkipFailed:
			p.Skipped = append(p.Skipped, plan.Refusal{Node: n.Name, Reason: why})
		case why != "":
			p.Refusals = append(p.Refusals, plan.Refusal{Node: n.Name, Reason: why})
		default:
			p.Steps = append(p.Steps, plan.Step{
				ID: n.Name, Node: n.Name, Risk: risk, Summary: fmt.Sprintf("do the %s", req.Verb),
			})
		}
	}
	if f.amend != nil {
		f.amend(p)
	}
	return p, nil
}

func (f *fakeEngine) Apply(
	ctx context.Context, p *plan.Plan, consent ops.Consent, emit func(fleet.Event),
) (*fleet.Summary, error) {
	run := &fakeRun{p, consent, emit, make(chan fleet.Summary, 1), make(chan error, 1)}
	f.mu.Lock()
	f.runs++
	f.mu.Unlock()
	if err := consent.Covers(p); err != nil {
		return nil, err
	}
	f.started <- run
	select {
	case summary := <-run.end:
		return &summary, nil
	case err := <-run.refuse:
		return nil, err
	case <-ctx.Done():
		return &fleet.Summary{
			Interrupted: p.Nodes(), Next: []fleet.Advice{{To: "finish the job", Command: "rackhand apply"}},
		}, nil
	}
}

func (f *fakeEngine) Cancel(_ context.Context, run string) (found bool, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, n := range f.nodes {
		if n.Holder != nil && n.Holder.Run == run {
			holder := *n.Holder
			holder.CancelledBy = "me@here"
			f.nodes[i].Holder, found = &holder, true
		}
	}
	f.publish()
	return found, nil
}

func (f *fakeEngine) nextRun(t *testing.T) *fakeRun {
	t.Helper()
	select {
	case run := <-f.started:
		return run
	case <-time.After(patience):
		require.FailNow(t, "no run was started")
		return nil
	}
}

func (r *fakeRun) succeed() { r.end <- fleet.Summary{Done: r.plan.Nodes()} }

// calls returns what has been planned so far, and how often Apply and Logs were called.
func (f *fakeEngine) calls() (requests []plan.Request, runs, logReads int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests), f.runs, f.logReads
}

func (f *fakeEngine) say(node, format string, first, last int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := first; i <= last; i++ {
		f.log = append(f.log, fleet.LogLine{
			ID: int64(len(f.log) + 1), Time: time.Now(), Node: node, Text: fmt.Sprintf(format, i),
		})
	}
}

func (f *fakeEngine) Logs(_ context.Context, names []string, after int64, limit int) ([]fleet.LogLine, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.logReads++
	lines := slices.DeleteFunc(slices.Clone(f.log[after:]), func(l fleet.LogLine) bool {
		return names != nil && !slices.Contains(names, l.Node)
	})
	return lines[max(0, len(lines)-limit):], nil
}

func (f *fakeEngine) History(_ context.Context, names []string, _ int) ([]fleet.Entry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.history), func(e fleet.Entry) bool { return !slices.Contains(names, e.Node) }), nil
}

func (f *fakeEngine) Erasures(ctx context.Context, names []string) (erasures []fleet.Erasure, _ error) {
	entries, err := f.History(ctx, names, 0)
	for _, e := range entries {
		if e.Erasure != nil {
			erasures = append(erasures, *e.Erasure)
		}
	}
	return erasures, err
}

func (f *fakeEngine) Shell(context.Context, string, string, int, int) (ops.Line, error) {
	return nil, errors.New("the server said: \x1b]0;title\ago away")
}

func (f *fakeEngine) Exec(context.Context, []string, string, func(ops.ExecEvent)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.runs++
	return nil
}

func (f *fakeEngine) Copy(ctx context.Context, names []string, _ ops.Transfer, _ func(ops.Copied)) error {
	return f.Exec(ctx, names, "", nil)
}

func (f *fakeEngine) Console(context.Context, string, ops.ConsoleOptions) (ops.Line, error) {
	return nil, errors.New("the BMC is silent")
}

func (f *fakeEngine) Sensors(context.Context, []string, func(ops.SensorReading)) error { return nil }

func (f *fakeEngine) Events(context.Context, []string, int, func(ops.EventReading)) error { return nil }

func (f *fakeEngine) Facts(_ context.Context, names []string, each func(fleet.FactsReading)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		facts, known := f.facts[name]
		each(fleet.FactsReading{Node: name, Facts: facts, Reason: textIf(!known, "its BMC is silent")})
	}
	return nil
}

func (f *fakeEngine) BIOS(_ context.Context, names []string, each func(fleet.BIOSReading)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		bios, known := f.bios[name]
		each(fleet.BIOSReading{Node: name, BIOS: bios, Reason: textIf(!known, "it has no Redfish BMC")})
	}
	return nil
}
