package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

const pooled = "workflow: base, pools: [api]"

// outTogether reads a run's events, and lists the nodes that were at work together, in order.
func outTogether(t *testing.T, p *process) (waves []string) {
	t.Helper()
	type span struct {
		node        string
		first, last int
	}
	var spans []span
	for i, line := range slices.Collect(strings.Lines(p.stdout.String())) {
		var e struct{ Type, Node string }
		require.NoError(t, json.Unmarshal([]byte(line), &e), line)
		if e.Type != "step_started" && e.Type != "step_done" && e.Type != "step_failed" {
			continue
		}
		if at := slices.IndexFunc(spans, func(s span) bool { return s.node == e.Node }); at >= 0 {
			spans[at].last = i
		} else {
			spans = append(spans, span{e.Node, i, i})
		}
	}
	var wave []string
	end := -1
	for i, s := range spans {
		wave, end = append(wave, s.node), max(end, s.last)
		if i == len(spans)-1 || spans[i+1].first > end {
			slices.Sort(wave)
			waves, wave = append(waves, strings.Join(wave, " ")), nil
		}
	}
	return waves
}

// roll runs a command, and returns its waves as they happened.
func (s *site) roll(code int, args ...string) []string {
	s.t.Helper()
	return outTogether(s.t, s.start(append(args, "--json", "--yes")...).exits(code))
}

func (s *site) leaderName() string {
	s.t.Helper()
	var st struct{ Clusters []struct{ Leader string } }
	require.NoError(s.t, json.Unmarshal([]byte(s.start("status", "--json").exits(0).stdout.String()), &st))
	return st.Clusters[0].Leader
}

func (s *site) leaderLast(voters ...string) []string {
	s.t.Helper()
	leader := s.leaderName()
	return append(slices.DeleteFunc(voters, func(name string) bool { return name == leader }), leader)
}

// requireServing requires that all nodes are ready and in the pool, and have been restarted so many times each.
func (l *labSite) requireServing(restarts int) {
	l.t.Helper()
	l.awaitState("ready", l.Nodes()...)
	for _, name := range l.Nodes() {
		require.True(l.t, l.inPool(name), name)
		require.Equal(l.t, 1+restarts, l.Stats(name).PowerOns, name)
	}
	l.requireNothingToDo()
}

func TestRebootGoesInWaves(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster+withPool,
		nodes(pooled+", cluster: main, rack: b", "cp1", "cp2"), nodes(pooled+", cluster: main, rack: a", "cp3"),
		nodes(pooled+", rack: b", "w1", "w2"), nodes(pooled+", rack: a", "w3", "w4", "w5"))
	l.run(0, "apply", "--yes")
	l.put("cp2", "kept")
	order := l.leaderLast("cp3", "cp1", "cp2")

	out := l.run(0, "reboot", "--all", "--max-unavailable", "2", "--plan")
	assert.Contains(t, out, "1  w[3-4] (rack a)")
	assert.Regexp(t, "6  "+order[2]+" .rack [ab].: main keeps 2 of 3 voters, and needs 2", out)
	l.run(3, "reboot", "--all")
	l.requireServing(0)

	assert.Equal(t, append([]string{"w3 w4", "w5", "w1 w2"}, order...), l.roll(0, "reboot", "--all", "--max-unavailable", "2"))
	l.requireServing(1)
	assert.Equal(t, "kept", l.get("cp1"))
	assert.Equal(t, built, l.trace("w1"))
	assert.Empty(t, l.roll(0, "reboot", "--resume"))
}

func TestProvisionGoesInWavesAndResumes(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster+withPool, nodes(pooled+", cluster: main", "cp1", "cp2", "cp3"),
		nodes(pooled, "w1", "w2", "w3"))
	l.run(0, "apply", "--yes")
	l.put("cp1", "kept")
	order := l.leaderLast("cp1", "cp2", "cp3")
	spared, follower, leader := order[0], order[1], order[2]

	l.plant("w2", "broken", "")
	assert.Equal(t, []string{"w1", "w2"}, l.roll(1, "provision", leader, follower, "w[1-3]"))
	assert.Equal(t, []string{"w2"}, l.roll(1, "provision", "--resume"), "the failure stands in the way until it is fixed")
	assert.False(t, l.inPool("w2"))
	l.unplant("w2", "broken")
	assert.Equal(t, []string{"w2", "w3", follower, leader}, l.roll(0, "provision", "--resume"))
	for _, name := range []string{"w1", "w2", "w3", follower, leader} {
		assert.Equal(t, built+built, l.trace(name), name)
	}
	assert.Equal(t, built, l.trace(spared))
	l.requireVoters(spared, "cp1", "cp2", "cp3")
	assert.Equal(t, "kept", l.get("cp1"))
	l.requireServing(0)
}

func TestAResumedReinstallIsConfirmedAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t, strings.Replace(installing, "run: echo one",
		"run: test $RACKHAND_NODE != w1 -o $RACKHAND_VAR_W1 = well && echo one", 1),
		[]lab.Node{blank("w1", "vars: {w1: well}"), blank("w2", "vars: {w1: well}")})
	l.run(0, "apply", "--yes")
	l.plant("w2", "old", "kept")
	l.edit("w1: well", "w1: ill")
	l.run(1, "provision", "--all", "--confirm", "w[1-2]")
	l.edit("w1: ill", "w1: well")
	l.run(3, "provision", "--resume", "--yes")
	assert.Equal(t, "kept", read(t, l.Path("w2", "/root/old")))
	l.run(0, "provision", "--resume", "--confirm", "w2")
	assert.NoFileExists(t, l.Path("w2", "/root/old"))
	l.awaitState("ready", "w1", "w2")
}

func TestFailuresStopTheWaves(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes(pooled, "w1", "w2", "w3", "w4", "w5"))
	l.run(0, "apply", "--yes")
	for _, name := range []string{"w2", "w3"} {
		l.addKeys(name, "timeouts: {health: 500ms}")
		l.plant(name, "sick", "")
	}
	out := l.run(1, "reboot", "--all", "--max-failures", "1", "--yes")
	assert.Contains(t, out, "rackhand reboot --resume --max-failures 1")
	assert.Equal(t, 1, l.Stats("w4").PowerOns)
	assert.False(t, l.inPool("w2") || l.inPool("w3"))
	assert.Contains(t, l.run(0, "--plan"), "w[4-5]: not reached by a rolling reboot that stopped")

	assert.Equal(t, []string{"w2 w3"}, l.roll(1, "reboot", "--resume", "--max-failures", "1"), "two are still out")
	l.unplant("w2", "sick")
	assert.Equal(t, []string{"w2 w3"}, l.roll(1, "reboot", "--resume"))
	assert.Equal(t, []string{"w3", "w4", "w5"}, l.roll(1, "reboot", "--resume", "--max-failures", "1"))
	l.unplant("w3", "sick")
	l.edit("timeouts: {health: 500ms}, ", "")
	assert.Equal(t, []string{"w3"}, l.roll(0, "reboot", "--resume"))
	l.requireServing(1)
}

func TestAVoterThatFailsKeepsTheOthersIn(t *testing.T) {
	t.Parallel()
	l := newRing(t, "", []string{"db1", "db2", "db3"})
	l.run(0, "apply", "--yes")
	l.addKeys("db1", "timeouts: {health: 500ms}")
	l.plant("db1", "sick", "")
	assert.Equal(t, []string{"db1"}, l.roll(1, "reboot", "--all", "--max-failures", "5", "--max-unavailable", "5"))
	assert.Equal(t, []string{"db1"}, l.roll(1, "reboot", "--resume", "--max-failures", "5"))
	l.run(0, "drain", "db1", "--yes")
	assert.Equal(t, []string{"db2", "db3"}, l.roll(0, "reboot", "--resume"), "an operator may set it aside")
}

func TestARebootThatIsKilledIsResumed(t *testing.T) {
	t.Parallel()
	type entry struct{ Command, Node, Action string }
	for _, c := range []struct {
		name, nodes, fault, at string
		off                    bool
		left                   []string
	}{
		{"before it is down", "--all", "ignore-soft-off", "restart", false, []string{"w2", "w3"}},
		{"while it is off", "--all", "ignore-soft-off", "restart", true, []string{"w2", "w3"}},
		{"while it boots", "--all", "ssh-dead", "connect", false, []string{"w2", "w3"}},
		{"of one node", "w2", "ignore-soft-off", "restart", false, []string{"w2"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, counted+withPool, nodes(pooled, "w1", "w2", "w3"))
			l.run(0, "apply", "--yes")
			l.fault("w2", c.fault, true)
			reboot := l.start("reboot", c.nodes, "--yes")
			require.Eventually(t, func() bool {
				var entries []entry
				return json.Unmarshal(historyOf(l), &entries) == nil &&
					slices.Contains(entries, entry{"reboot " + c.nodes, "w2", c.at})
			}, patience, 50*time.Millisecond)
			reboot.kill()
			if c.off {
				l.SetPower("w2", false)
			}
			l.fault("w2", c.fault, false)
			assert.Equal(t, "interrupted", l.status().node("w2").State)
			assert.False(t, l.inPool("w2"))
			assert.Equal(t, c.left, l.roll(0, "reboot", "--resume"))
			if c.nodes == "w2" {
				l.run(0, "reboot", "w1", "w3", "--yes")
			}
			l.requireServing(1)
		})
	}
}

func TestAPoolThatIsGoneFromTheInventoryCanBeDroppedFromTheRecord(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes("workflow: base, pools: [api]", "a", "b"))
	l.run(0, "apply", "--yes")
	l.edit(", pools: [api]", "", withPool, "")
	assert.Contains(t, l.run(3, "reboot", "a", "--yes"), "--force pools")
	l.run(0, "reboot", "a", "--force", "pools", "--confirm", "a")
	l.run(0, "drain", "a", "--yes")
}
