package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

func TestSwappedBMCsAreRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "w1", "w2"), []lab.Node{
		{Name: "w3", Keys: "workflow: base", On: true}, {Name: "w4", Keys: "workflow: base", On: true},
	})
	l.run(0, "apply", "w1", "w2", "--yes")
	l.edit(l.Address("w1")+":", l.Address("w2")+":", l.Address("w2")+":", l.Address("w1")+":",
		l.Address("w3")+":", l.Address("w4")+":", l.Address("w4")+":", l.Address("w3")+":")
	assert.Contains(t, l.run(3, "power", "off", "w1", "--yes"), "belongs to w2")
	assert.Contains(t, l.run(3, "teardown", "w2", "--confirm", "w2"), "belongs to w1")
	assert.Contains(t, l.run(3, "power", "off", "w3", "--yes"), "but the host at", "with no pin, the host gives it away")
	for _, name := range l.Nodes() {
		assert.True(t, l.Powered(name), name)
	}
}

// addNode appends a line to the inventory's nodes.
func (s *site) addNode(keys string) {
	s.t.Helper()
	write(s.t, s.inventory, read(s.t, s.inventory)+"  - {"+keys+"}\n")
}

// rename changes nodes' names in the inventory, and nothing else.
func (s *site) rename(pairs ...string) {
	s.t.Helper()
	for i, name := range pairs {
		pairs[i] = "{name: " + name + ","
	}
	s.edit(pairs...)
}

func TestABMCUnderASecondProtocolIsStillItsNodes(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, []lab.Node{{Name: "w1", Keys: "workflow: base", Redfish: true}}, nodes("workflow: base", "w2"))
	l.run(0, "apply", "--yes")
	overIPMI := regexp.MustCompile(regexp.QuoteMeta(l.Address("w2")) + `(:\d+)`).FindStringSubmatch(read(t, l.inventory))
	l.addNode(`name: twin, bmc: {address: "` + l.Address("w1") + overIPMI[1] + `"}`)
	for _, args := range [][]string{{"power", "off"}, {"power", "cycle"}, {"reboot"}, {"boot", "pxe"}, {"adopt"}} {
		assert.Contains(t, l.run(3, append(args, "twin", "--yes")...), "belongs to w1", args)
	}
	assert.True(t, l.Powered("w1"))
	l.run(0, "power", "off", "w1", "--yes")
}

func TestTheRecordFollowsARenamedMachine(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes("workflow: base, pools: [api]", "kept", "drained", "failed", "retired"),
		nodes("workflow: base", "off"))
	write(t, l.Path("failed", "/root/broken"), "")
	l.run(0, "power", "off", "off", "--yes")
	l.run(1, "apply", "--yes")
	l.run(0, "drain", "drained", "--yes", "--reason", "bad fan")
	l.run(0, "teardown", "retired", "--confirm", "retired")

	l.rename("kept", "a", "drained", "b", "failed", "c", "retired", "d", "off", "e")
	out := l.run(3, "apply", "--yes")
	for _, former := range []string{"kept", "drained", "failed", "retired", "off"} {
		assert.Contains(t, out, "is on record as "+former)
	}
	l.run(0, "adopt", "--all", "--yes")
	assert.NotContains(t, l.run(1, "apply", "--yes"), "rackhand forget", "no record is left behind")
	var states []string
	for _, n := range l.status().Nodes {
		states = append(states, n.State)
	}
	assert.Equal(t, []string{"ready", "held", "error", "retired", "held"}, states)
	assert.Contains(t, l.status().node("b").Reason, "bad fan")
	assert.False(t, l.inPool("drained"))
	assert.False(t, l.Powered("retired"))
	assert.False(t, l.Powered("off"))

	require.NoError(t, os.Remove(l.Path("failed", "/root/broken")))
	l.run(0, "retry", "c")
	assert.Equal(t, built, l.trace("failed"))
	assert.Equal(t, built, l.trace("kept"))
	l.run(0, "forget", "kept", "--yes")
	assert.Equal(t, "ready", l.status().node("a").State)
}

func TestNamesThatShiftAreAdoptedInOrderAndASwapIsRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes("workflow: base, pools: [api]", "w1", "w2"))
	l.run(0, "apply", "--yes")
	l.run(0, "drain", "w2", "--yes")

	l.rename("w1", "w2", "w2", "w1")
	l.run(3, "apply", "--yes")
	assert.Contains(t, l.run(3, "adopt", "w1", "--yes"), "by way of an unused name")

	l.rename("w1", "w3")
	assert.Contains(t, l.run(3, "adopt", "w2", "--yes"), "first: rackhand adopt w3")
	l.run(0, "adopt", "w3", "--yes")
	l.run(0, "adopt", "w2", "--yes")
	st := l.status()
	assert.Equal(t, []string{"ready", "held"}, []string{st.node("w2").State, st.node("w3").State})
	assert.False(t, l.inPool("w2"), "the machine that was drained stays out")
}

func TestOfTwoStoresThatBuildANodeAtOnceOneIsRefused(t *testing.T) {
	t.Parallel()
	names := []string{"w1", "w2", "w3", "w4", "w5", "w6"}
	l := newLab(t, counted, nodes("workflow: base", names...))
	other := &site{t: t, inventory: l.path("other.yaml")}
	write(t, other.inventory, strings.Replace(read(t, l.inventory), "name: lab\n", "name: lab\nstore: other.db\n", 1))
	// Both wait for the hosts, so that both look for a mark before either has made one.
	for _, name := range names {
		l.fault(name, "ssh-dead", true)
	}
	runs := []*process{l.start("apply", "--yes"), other.start("apply", "--yes")}
	for _, run := range runs {
		run.awaitOutput("w6: wait for SSH")
	}
	for _, name := range names {
		l.fault(name, "ssh-dead", false)
	}
	for _, run := range runs {
		<-run.ended
	}
	ours, theirs := l.status(), other.status()
	for _, name := range names {
		assert.Equal(t, built, l.trace(name), name)
		assert.ElementsMatch(t, []string{"ready", "unmanaged"}, []string{ours.node(name).State, theirs.node(name).State}, name)
	}
}

func TestAStepThatEndedUnseenIsNotRepeatedAfterARename(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
workflows:
  base:
    provision: [{run: "echo waiting; while test -e shut; do sleep 0.05; done; echo once >>trace"}]
`, nodes("workflow: base", "w1"))
	write(t, l.Path("w1", "shut"), "")
	apply := l.start("apply", "--yes")
	apply.awaitOutput("w1:   | waiting")
	apply.kill()
	l.edit("{name: w1,", "{name: web1,")
	l.run(0, "adopt", "web1", "--yes")
	resumed := l.start("apply", "--yes")
	resumed.awaitOutput("web1:   | waiting")
	require.NoError(t, os.Remove(l.Path("w1", "shut")))
	resumed.exits(0)
	assert.Equal(t, "once\n", l.trace("w1"))
	assert.Contains(t, l.run(0, "history", "web1"), "power on", "its history from before the rename")
}

func TestNothingReachesTheMachineAtASwappedAddress(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes("workflow: base, pools: [api]", "w1", "w2"))
	l.run(0, "apply", "--yes")
	l.run(0, "drain", "w2", "--yes")
	l.run(0, "power", "off", "w2", "--yes")
	one, two := "w1, address: "+l.Address("w1"), "w2, address: "+l.Address("w2")
	l.edit(one, "w1, address: "+l.Address("w2"), two, "w2, address: "+l.Address("w1"))

	assert.Contains(t, l.run(3, "apply", "w2", "--yes"), "is marked as w1")
	assert.True(t, l.inPool("w1"))
	assert.Contains(t, l.run(1, "exec", "w2", "--", "echo wrong >>trace"), "is marked as w1")
	assert.Contains(t, l.run(1, "copy", l.inventory, "w2:trace"), "is marked as w1")
	assert.Equal(t, built, l.trace("w1"))
	assert.Contains(t, l.status().node("w2").Reason, "is marked as w1")
}
