package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANodeWithADeadSystemCanBeTornDown(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+"defaults: {timeouts: {ssh: 1s}}\n", nodes("workflow: base", "w1", "w2"))
	l.run(0, "apply", "--yes")
	l.fault("w1", "ssh-dead", true)
	assert.Contains(t, l.run(3, "teardown", "w1", "--confirm", "w1"), "rackhand teardown w1 --skip-steps")
	assert.Contains(t, l.run(0, "teardown", "w[1-2]", "--skip-steps", "--confirm", "w[1-2]"), `w1: --skip-steps leaves out "undo"`)
	l.awaitState("retired", "w1", "w2")
	assert.False(t, l.Powered("w1"))
	assert.Equal(t, built+"undo\n", l.trace("w2"), "a system that answers runs its steps")
}

func TestASecondHoldKeepsItsNewReason(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "w1"))
	l.run(0, "apply", "--yes")
	for _, verb := range [][]string{{"drain"}, {"leave"}, {"power", "off"}, {"teardown"}} {
		for _, reason := range []string{"the fan", "the board"} {
			l.run(0, append(verb, "w1", "--reason", reason, "--confirm", "w1")...)
			node := l.status().node("w1")
			assert.Contains(t, []string{"held", "retired"}, node.State)
			assert.True(t, strings.HasSuffix(node.Reason, reason), "%s: %s", verb, node.Reason)
		}
	}
}

func TestARebootThatFailsShowsItsStateAndItsLastScreen(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+"defaults: {timeouts: {boot: 3s, ssh: 1s}}\n", nodes("workflow: base", "w1"))
	l.run(0, "apply", "--yes")
	l.fault("w1", "ssh-dead", true)
	p := l.start("reboot", "w1", "--yes")
	p.awaitOutput("w1: wait for SSH")
	assert.Equal(t, "rebooting", l.status().node("w1").State)
	assert.Contains(t, p.exits(1).output(), "its console last showed")
	assert.Contains(t, l.run(0, "logs", "w1"), "serial: ")
}

func TestAPlanFoldsNodesThatDifferOnlyInTheirDisks(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"), blank("w3"))
	l.run(0, "apply", "--yes")
	for _, verb := range []string{"provision", "teardown"} {
		plan := l.run(0, verb, "--all", "--plan")
		assert.Contains(t, plan, "w[1-3] (3 nodes)\n")
		assert.Equal(t, 1, strings.Count(plan, "boot installer from the network"), plan)
		assert.Contains(t, plan, "Erases:\n  w1: disk w1-1\n  w2: disk w2-1\n  w3: disk w3-1\n")
		assert.NotRegexp(t, `DESTRUCTIVE +record`, plan)
	}
}

func TestANoteShowsUntilItIsCleared(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "w1", "w2"))
	l.run(0, "note", "w1", "DIMM B2 is on order\x1b[2J")
	assert.Contains(t, l.run(0, "--plan"), "w1: note: DIMM B2 is on order (")
	l.run(0, "apply", "--yes")
	assert.Contains(t, l.run(0, "status"), "Note on w1: DIMM B2 is on order (")
	assert.Contains(t, l.run(0, "status", "--json"), `"note": "DIMM B2 is on order"`)
	l.run(3, "note", "w2", "text", "--read-only")
	l.run(4, "note", "w2")
	l.run(4, "note", "w2", " ")
	l.run(0, "note", "--all", "--clear")
	assert.NotContains(t, l.run(0, "status"), "DIMM")
	l.requireNothingToDo()
}

func TestARescueKeepsEarlierHoldsAndTheRecord(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.run(0, "apply", "--yes")
	write(t, l.Path("w1", "/root/precious"), "kept")
	disk := l.checksum(l.disk("w1", 1))
	l.run(0, "drain", "w1", "--yes")
	l.run(0, "rescue", "w1", "--yes")
	starts := l.starts("w1")
	assert.Contains(t, l.run(0, "rescue", "w1", "--yes"), "in the in-memory system already")
	assert.Contains(t, l.run(3, "reboot", "w1", "--yes"), "rackhand rescue w1 --end")
	l.requireNothingToDo()
	l.run(1, "exec", "w1", "--", "test -e precious")
	require.Equal(t, starts, l.starts("w1"))

	l.run(0, "rescue", "w1", "--end", "--yes")
	assert.Regexp(t, "^drain by", l.status().node("w1").Reason)
	l.run(0, "exec", "w1", "--", "test -e precious")
	l.run(0, "rescue", "w1", "--yes")
	l.run(0, "join", "w1", "--yes")
	l.awaitState("ready", "w1")
	assert.Equal(t, disk, l.checksum(l.disk("w1", 1)))
}
