package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

// These tests are about what the next command does with a rollout or a task that has stopped half-way.

const slowTask = `
tasks:
  slow: {steps: [{name: work, run: "echo working; while test -e hang; do sleep 0.05; done; test ! -e broken"}]}
`

func (l *labSite) killInSlowTask(node string) {
	write(l.t, l.Path(node, "/root/hang"), "")
	p := l.start("run", "slow", node, "--yes")
	p.awaitOutput("| working")
	p.kill()
}

func TestAVoterWhoseStepMayStillRunCountsAsDown(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+slowTask+withCluster, voters("cp1", "cp2", "cp3"))
	l.run(0, "apply", "--yes")
	l.killInSlowTask("cp2")
	for _, args := range [][]string{{"run", "slow", "cp1"}, {"reboot", "cp1"}, {"power", "off", "cp1"}} {
		assert.Contains(t, l.run(3, append(args, "--yes")...), "quorum needs 2")
	}
	assert.Contains(t, l.run(3, "reboot", "cp2", "--yes"), `its step "work" may still be running`)

	require.NoError(t, os.Remove(l.Path("cp2", "/root/hang")))
	assert.Equal(t, "cp2", l.roll(0, "run", "slow", "--all")[0])
}

func TestJoinWaitsForTheStepThatItGivesUp(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+slowTask+withPool, nodes(pooled, "w1", "w2"))
	l.run(0, "apply", "--yes")
	l.killInSlowTask("w1")
	p := l.start("join", "w1")
	p.awaitOutput("waiting for an earlier command")
	assert.False(t, l.inPool("w1"))
	require.NoError(t, os.Remove(l.Path("w1", "/root/hang")))
	p.exits(0)
	assert.True(t, l.inPool("w1"))

	l.edit("work, run:", "work, local:")
	write(t, l.path("hang"), "")
	l.killInSlowTask("w1")
	p = l.start("join", "w1")
	p.awaitOutput("waiting for a command that an earlier run started")
	require.NoError(t, os.Remove(l.path("hang")))
	p.exits(0)
}

func TestAnUnhealthyCanaryStopsEveryLaterRun(t *testing.T) {
	l := newConfigured(t, "w1", "w2", "w3")
	l.setConf("poison")
	for range 2 {
		l.run(1, "apply", "--yes", "--max-failures", "1")
	}
	l.run(0, "power", "off", "w1", "--yes")
	assert.Contains(t, l.run(1, "apply", "--yes"), "the rollout has not got past w1")
	assert.Equal(t, []string{"level 1", "level 1"}, []string{l.conf("w2"), l.conf("w3")})

	l.run(0, "drain", "w1", "--yes")
	assert.Contains(t, l.run(0, "--plan"), "w2, canary")
}

func TestACanaryThatWasStoppedInItsPauseWaitsAgain(t *testing.T) {
	l := newConfigured(t, "w1", "w2")
	l.setConf("level 2")
	for range 2 {
		p := l.start("apply", "--yes", "--pause", "1h")
		p.awaitOutput("w1: wait 1h")
		p.kill()
	}
	assert.Equal(t, "level 1", l.conf("w2"))
}

func TestAStoppedRolloutSparesAnotherWorkflowsNodesIfTheyAreNamed(t *testing.T) {
	t.Parallel()
	l := newLab(t, configured+"  db: {configure: [{run: echo one >>trace}]}\n", nodes(pooled, "w1", "w2"), nodes("workflow: db", "d1"))
	write(t, l.path("once.txt"), "once\n")
	l.setConf("level 1")
	l.run(0, "apply", "--yes")
	l.setConf("typo")
	l.run(1, "apply", "--yes")
	l.edit("echo one", "echo two")
	assert.Contains(t, l.run(1, "apply", "--yes"), "the rollout has not got past w1")
	l.run(0, "apply", "d1", "--yes")
	assert.Equal(t, "one\ntwo\n", l.trace("d1"))
}

func TestVotersComeBackFromAPowerCutBeforeTheyAreChanged(t *testing.T) {
	t.Parallel()
	l := newLab(t, "workflows: {base: {configure: [{run: echo one >>trace}]}}\n"+withCluster, voters("cp1", "cp2", "cp3"))
	l.run(0, "apply", "--yes")
	l.edit("echo one", "echo two")
	for _, name := range l.Nodes() {
		l.SetPower(name, false)
	}
	assert.Contains(t, l.run(0, "apply", "--yes"), "changed by the next apply")
	assert.Equal(t, "one\n", l.trace("cp1"))
	assert.Len(t, l.roll(0, "apply"), 3)
	assert.Equal(t, "one\ntwo\n", l.trace("cp1"))
}

func TestRetryFinishesTheTaskOfAHeldNode(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+patchTask+withPool, nodes(pooled, "w1", "w2"))
	l.run(0, "apply", "--yes")
	l.run(0, "drain", "w1", "--yes")
	write(t, l.Path("w1", "/root/broken"), "")
	l.run(1, "run", "patch", "w1", "--yes")
	require.NoError(t, os.Remove(l.Path("w1", "/root/broken")))
	l.run(0, "retry", "w1", "--yes")
	assert.Equal(t, patched, l.trace("w1"))
	assert.False(t, l.inPool("w1"))
}

func TestAFinishedTaskDoesNotBringAHalfConfiguredNodeBack(t *testing.T) {
	l := newConfigured(t, "w1", "w2")
	write(t, l.inventory, read(t, l.inventory)+slowTask)
	l.setConf("typo")
	l.run(1, "apply", "--yes")
	write(t, l.Path("w1", "/root/broken"), "")
	l.run(1, "run", "slow", "w1", "--yes")
	require.NoError(t, os.Remove(l.Path("w1", "/root/broken")))
	assert.Contains(t, l.run(0, "retry", "w1", "--yes"), "configure is unfinished")
	assert.False(t, l.inPool("w1"))
}

func TestAnEditToAStoppedTaskIsNoticed(t *testing.T) {
	l := newInstall(t, blank("w1"))
	write(t, l.path("file"), "one\n")
	write(t, l.inventory, read(t, l.inventory)+"tasks: {fix: {steps: [{upload: {from: file, to: file}}, {run: exit 1}]}}\n")
	l.run(0, "apply", "--yes")
	l.run(1, "run", "fix", "w1", "--yes")
	write(t, l.path("file"), "two\n")
	assert.Contains(t, l.run(0, "retry", "w1", "--plan"), `its finished step "upload file" has changed`)

	l.edit("{run: exit 1}", "{netboot: installer}, {wipe: all}")
	output := l.run(1, "retry", "w1", "--confirm", "w1")
	assert.Contains(t, output, "now erases a disk")
	assert.NotContains(t, output, "wipe")
}

func TestASelectorErasesOnlyWhatRackhandInstalled(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("other"))
	write(t, l.inventory, read(t, l.inventory)+"tasks: {scrub: {steps: [{netboot: installer}, {wipe: os}]}}\n")
	l.run(0, "apply", "w1", "--yes")
	l.SetPower("other", true)
	inventory := read(t, l.inventory)
	at := strings.LastIndex(inventory, "workflow: ")
	write(t, l.inventory, inventory[:at]+"rack: "+inventory[at+len("workflow: "):])
	assert.Contains(t, l.run(0, "run", "scrub", "--all", "--confirm", "w1"), "other: rackhand installed nothing on it")
	assert.Contains(t, l.run(3, "join", "w1"), "must be built again")
}

func TestAStepThatMovesToConfigureLeavesNothingOutdated(t *testing.T) {
	l := newConfigured(t, "w1")
	const step = "      - upload: {from: once.txt, to: once.txt}\n"
	write(t, l.path("once.txt"), "twice\n")
	l.edit(step+"    configure:\n", "    configure:\n"+step)
	assert.NotContains(t, l.run(0, "apply", "--yes"), "move the step")
	l.run(0, "status", "--check")
}

func TestAMistypedSelectorInATemplateIsNotAnEmptyList(t *testing.T) {
	t.Parallel()
	l := newLab(t, configured, []lab.Node{{Name: "w1", Keys: "workflow: base, rack: a1"}})
	write(t, l.path("once.txt"), "once\n")
	l.setConf(`{{range nodes "rack=1a"}}{{.Address}}{{end}}`)
	assert.Contains(t, l.run(3, "apply", "--yes"), `selector "rack=1a"`)
}

func TestARescueKeepsANodeThatWasPoweredOffOutOfService(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.run(0, "apply", "--yes")
	l.run(0, "power", "off", "w1", "--reason", "smoking", "--yes")
	l.run(0, "rescue", "w1", "--yes")
	assert.Contains(t, l.run(3, "trust", "w1", "--yes"), "it is being rescued")
	l.run(0, "rescue", "w1", "--end", "--yes")
	assert.Equal(t, "held", l.status().node("w1").State)
	assert.Contains(t, l.run(0, "status"), "smoking")
}
