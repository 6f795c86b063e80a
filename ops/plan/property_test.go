package plan_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

func TestMain(m *testing.M) {
	// These are defaults: -rapid.seed=0 -rapid.checks=100000 explores further.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "600", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A story is a random inventory with a random history of requests, crashes, edits and accidents.
type story struct {
	*world
	t     *rapid.T
	nodes [][2]string
}

func newStory(t *rapid.T) *story {
	s := &story{world: newWorld(t), t: t}
	boot := rapid.IntRange(0, 3).Draw(t, "bootstrap") == 0
	for i := range rapid.IntRange(1, 5).Draw(t, "voters") {
		keys := "group: voter"
		if boot && rapid.Bool().Draw(t, "needs boot") {
			keys += ", needs: [boot]"
		}
		s.nodes = append(s.nodes, [2]string{fmt.Sprint("cp", i+1), keys})
	}
	for i := range rapid.IntRange(0, 3).Draw(t, "workers") {
		extra := rapid.SampledFrom([]string{"", ", pools: [api]", ", needs: [cp1]"}).Draw(t, "worker keys")
		s.nodes = append(s.nodes, [2]string{fmt.Sprint("w", i+1), "group: worker" + extra})
	}
	if boot {
		s.nodes = append(s.nodes, [2]string{"boot", "group: voter, bootstrap: true"})
	}
	s.load(s.nodes)
	return s
}

func (s *story) pick() string { return rapid.SampledFrom(s.nodes).Draw(s.t, "node")[0] }

func (s *story) accident() {
	name := s.pick()
	m := s.machines[name]
	what := rapid.SampledFrom([]string{"off", "board", "bmc", "sick", "stop", "remove", "unpool", "reload", "pool down", "absent", "spare", "heal"}).Draw(s.t, "accident")
	i := slices.IndexFunc(s.nodes, func(n [2]string) bool { return n[0] == name })
	switch id := s.memberID(name); what {
	case "off":
		s.powerOff(name)
	case "board":
		s.powerOff(name)
		m.bmcDead = true
	case "bmc":
		m.bmcDead = !m.bmcDead
	case "sick":
		m.sick = !m.sick
	case "stop":
		m.running = false
	case "remove":
		if id != "" && len(s.members) > 1 && s.hasQuorum() && s.cluster != nil && !s.cluster.Ending {
			delete(s.members, id)
			m.running = false
			s.recordMembers()
		}
	case "unpool":
		s.pool[name] = false
	case "reload": // a configuration that lists every server comes back into force
		s.poolDown = false
		for _, n := range s.inv.Nodes {
			s.pool[n.Name] = len(n.Pools) > 0 && s.records[n.Name].Hold(fleet.HoldTeardown) == nil || s.records[n.Name].Phase == fleet.PhaseRetired && len(n.Pools) > 0
		}
	case "pool down":
		s.poolDown = !s.poolDown
	case "absent":
		if name != "cp1" && name != "boot" && !s.inv.Node(name).Absent {
			s.nodes[i][1] += ", absent: true"
		}
	case "spare":
		if s.inv.Node(name).Cluster == nil {
			s.nodes[i][1] += ", cluster: main"
		}
	case "heal":
		m.sick, m.bmcDead, s.poolDown = false, false, false
	}
	s.load(s.nodes)
}

func (s *story) request() plan.Request {
	verbs := []plan.Verb{plan.Apply, plan.Apply, plan.Apply, plan.Apply, plan.Provision, plan.Retry, plan.Drain, plan.Leave,
		plan.Teardown, plan.Join, plan.PowerOn, plan.PowerOff, plan.PowerCycle, plan.Reboot, plan.Reboot}
	req := plan.Request{Verb: rapid.SampledFrom(verbs).Draw(s.t, "verb"), SkipFailed: true}
	for range rapid.IntRange(0, 3).Draw(s.t, "names") {
		req.Select.Names = append(req.Select.Names, s.pick())
	}
	req.Select.All = req.Bulk()
	if req.Verb == plan.Reboot || req.Verb == plan.Provision {
		req.MaxUnavailable, req.MaxFailures = rapid.IntRange(1, 3).Draw(s.t, "unavailable"), rapid.IntRange(0, 1).Draw(s.t, "failures")
		req.Resume = rapid.IntRange(0, 3).Draw(s.t, "resume") == 0
	}
	return req
}

func describe(p *plan.Plan) string {
	var b strings.Builder
	for _, s := range p.Steps {
		fmt.Fprintf(&b, "%s %s %s after %v behind %v\n", s.ID, s.Action, s.Risk, s.After, s.Behind)
	}
	return fmt.Sprintf("%s %v\n%sskipped: %v\nnotes: %q", p.Request.Verb, p.Request.Select.Names, &b, p.Skipped, p.Notes)
}

func (s *story) operate(req plan.Request, mayCrash bool) {
	before := s.observe()
	p := s.plan(req)
	s.t.Log(describe(p))
	s.checkAskedFor(p, before)
	crashAt := -1
	if mayCrash && rapid.IntRange(0, 3).Draw(s.t, "crashes") == 0 {
		crashAt = rapid.IntRange(0, len(p.Steps)).Draw(s.t, "crash at")
	}
	choose := func(n int) int { return rapid.IntRange(0, n-1).Draw(s.t, "next") }
	finished := s.run(p, choose, func(step plan.Step, do func()) bool {
		if crashAt--; crashAt == -1 {
			return false
		}
		s.checkStep(p, step, do)
		return true
	})
	if finished && req.Verb == plan.Apply {
		second := s.plan(req)
		// What was refused may have become possible, and a held node that was a pool's last entry may now go.
		left := slices.DeleteFunc(second.Nodes(), func(name string) bool {
			n := before.Node(name)
			if _, healthy := before.Cluster("main").Voters(); healthy == 0 && n.Record.Seat != nil && (s.inv.Node(name).Bootstrap || s.memberID(name) == "") {
				return true // a cluster without quorum hides who was removed from it, and who is fit to take over
			}
			return !slices.Contains(p.Nodes(), name) && len(p.Skipped) > 0 || len(n.Record.Holds) > 0 && len(n.Pools) > 0 && (n.Seen.Power != fleet.PowerOff || slices.Contains(p.Nodes(), name))
		})
		require.Empty(s.t, left, "left for a second plan:\n%s", describe(second))
	}
}

func (s *story) checkStep(p *plan.Plan, step plan.Step, do func()) {
	direct := strings.HasPrefix(string(p.Request.Verb), "power") || step.Binding.Hold == fleet.HoldOff
	stops := slices.Contains([]plan.Action{plan.ActLeave, plan.ActEnd, plan.ActStop, plan.ActRun, plan.ActPowerSoft, plan.ActPowerOff, plan.ActRestart}, step.Action)
	// A node that never served may be built while it is listed, if the pool would otherwise be empty.
	record := s.records[step.Node]
	preset := step.Binding.Doing == fleet.Provisioning && len(record.Pools) == 0 && !s.machines[step.Node].running
	require.False(s.t, stops && !direct && !preset && s.pool[step.Node], "%s stops a node that is in a pool", step.ID)
	require.False(s.t, step.Action == plan.ActRun && s.memberID(step.Node) != "" && s.machines[step.Node].running, "%s works on a running member", step.ID)
	require.False(s.t, step.Action == plan.ActFound && (s.cluster != nil || len(s.members) > 0 && s.hasQuorum()), "%s founds a second cluster", step.ID)

	s.checkWave(p, step)

	had, pooled := len(s.members) > 0 && s.hasQuorum(), s.poolSize()
	do()
	ending := s.cluster == nil || s.cluster.Ending
	require.False(s.t, had && !ending && !s.hasQuorum(), "%s loses quorum", step.ID)
	require.False(s.t, pooled > 0 && s.poolSize() == 0 && !preset && s.machines[step.Node].on && s.records[step.Node].Hold(fleet.HoldTeardown) == nil, "%s empties the pool", step.ID)
}

func (s *story) poolSize() (size int) {
	for _, in := range s.pool {
		if in {
			size++
		}
	}
	return size
}

// checkAskedFor holds R8 and R9.
func (s *story) checkAskedFor(p *plan.Plan, before *fleet.Snapshot) {
	req := p.Request
	for _, name := range p.Nodes() {
		n, record := s.inv.Node(name), before.Node(name).Record
		inspected := slices.ContainsFunc(p.Steps, func(step plan.Step) bool { return slices.Contains(step.Binding.Inspect, name) })
		require.True(s.t, req.Bulk() || slices.Contains(req.Select.Names, name) || inspected, "%s was not named", name)
		settled := len(record.Holds) > 0 && len(before.Node(name).Pools) == 0 && record.Work == nil && record.Fault == nil &&
			!slices.ContainsFunc(record.Holds, func(h fleet.Hold) bool { return h.Pending })
		require.False(s.t, settled && !n.Absent && (req.Verb == plan.Apply || req.Bulk() && req.Verb != plan.PowerOn), "%s is held", name)
	}
	for _, name := range p.Destroys() {
		n := s.inv.Node(name)
		begun := before.Node(name).Record.Hold(fleet.HoldTeardown) != nil
		converges := req.Verb == plan.Apply || req.Verb == plan.Retry
		require.True(s.t, req.Verb == plan.Teardown || converges && (n.Absent || n.Bootstrap || begun), "%s is destroyed unasked", name)
	}
	for _, step := range p.Steps {
		require.True(s.t, !step.Binding.Teardown && step.Action != plan.ActEnd && step.Binding.Settles != fleet.HoldTeardown ||
			slices.Contains(p.Destroys(), step.Node), "%s is not marked as destructive", step.ID)
	}
}

func TestNoPlanLosesQuorumStopsAPooledNodeDestroysUnaskedOrLeavesWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(t)
		if rapid.IntRange(0, 4).Draw(t, "starts built") > 0 {
			s.operate(plan.Request{Verb: plan.Apply, Select: inventory.Selector{All: true}, SkipFailed: true}, false)
		}
		for range rapid.IntRange(1, 8).Draw(t, "rounds") {
			for range rapid.IntRange(0, 2).Draw(t, "accidents") {
				s.accident()
			}
			s.operate(s.request(), true)
			s.checkUnattended()
		}
	})
}

// checkUnattended holds what R9 says of --watch.
func (s *story) checkUnattended() {
	p := s.plan(plan.Request{Verb: plan.Apply, Unattended: &plan.Unattended{Repairs: true}})
	for _, step := range p.Steps {
		require.Equal(s.t, plan.Safe, step.Risk, describe(p))
		require.NotContains(s.t, []plan.Action{plan.ActPowerOn, plan.ActFound, plan.ActRun, plan.ActPrepare}, step.Action, describe(p))
	}
}

// checkWave holds the limits of a rolling run: a wave's size, and one voter out at a time.
func (s *story) checkWave(p *plan.Plan, step plan.Step) {
	if step.Wave == 0 {
		return
	}
	require.LessOrEqual(s.t, len(p.Waves[step.Wave-1].Nodes), p.Request.MaxUnavailable)
	for _, wave := range p.Waves {
		for _, name := range wave.Nodes {
			r := s.records[name]
			require.False(s.t, wave.Number < step.Wave && r.Work != nil, "%s runs while %s is at work", step.ID, name)
			voters := len(wave.Quorum) > 0 && len(p.Waves[step.Wave-1].Quorum) > 0
			require.False(s.t, wave.Number < step.Wave && r.Fault != nil && (voters || p.Request.MaxFailures == 0), "%s runs though %s has failed", step.ID, name)
		}
	}
}
