package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patchTask = `
tasks:
  patch:
    steps:
      - {name: upgrade, run: "test ! -e broken && echo upgraded $RACKHAND_NODE && echo upgrade >>trace"}
      - {reboot: true, when: test -e needs-reboot}
      - name: report
        local: echo $RACKHAND_NODE >>reported; while test -e hang-$RACKHAND_NODE; do sleep 0.05; done
      - {name: finish, run: echo finish >>trace}
`

const patched = built + "upgrade\nfinish\n"

func TestATaskRollsThroughWorkersAndThenVoters(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+patchTask+withPool+withCluster, voters("cp1", "cp2", "cp3"), nodes(pooled, "w1", "w2"))
	l.run(0, "apply", "--yes")
	l.put("cp1", "kept")
	write(t, l.Path("cp2", "/root/needs-reboot"), "")
	rebooted, left := l.bootID("cp2"), l.bootID("w1")
	order := append([]string{"w1", "w2"}, l.leaderLast("cp1", "cp2", "cp3")...)

	assert.Equal(t, order, l.roll(0, "run", "patch", "--all", "--max-unavailable", "5"))
	assert.NotEqual(t, rebooted, l.bootID("cp2"))
	assert.Equal(t, left, l.bootID("w1"))
	assert.Equal(t, strings.Join(order, "\n")+"\n", read(t, l.path("reported")))
	assert.Equal(t, patched, l.trace("cp2"))
	assert.Equal(t, "kept", l.get("cp2"))
	assert.Contains(t, l.run(0, "logs", "w1"), "upgraded w1")
	assert.Regexp(t, `run patch --all +w1 +skipped +reboot`, l.run(0, "history", "w1"))
	l.requireNothingToDo()

	l.edit("  patch:\n", "  patch:\n    order: voters-first\n")
	assert.Regexp(t, `(?s)1  cp.*3  cp.*4  w1`, l.run(0, "run", "patch", "--all", "--plan"))
	l.SetPower("cp3", false)
	l.awaitVoters(3, 2)
	assert.Contains(t, l.run(3, "run", "patch", "cp1", "--yes"), "quorum needs 2")
	assert.Contains(t, l.run(4, "run", "pacth", "--all"), `unknown task "pacth"; the inventory has patch`)
}

func TestAKilledTaskResumesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+patchTask+withPool, nodes(pooled, "w1", "w2", "w3"))
	l.run(0, "apply", "--yes")
	write(t, l.path("hang-w2"), "")
	write(t, l.Path("w2", "/root/needs-reboot"), "")
	p := l.start("run", "patch", "--all", "--yes")
	require.Eventually(t, func() bool { return strings.Contains(read(t, l.path("reported")), "w2") }, patience, patience/1000)
	assert.Equal(t, "updating", l.status().node("w2").State)
	assert.False(t, l.inPool("w2"))
	p.kill()
	boot := l.bootID("w2")

	p = l.start("run", "patch", "--resume", "--yes")
	p.awaitOutput("waiting for a command that an earlier run started")
	require.NoError(t, os.Remove(l.path("hang-w2")))
	p.exits(0)
	assert.Equal(t, "w1\nw2\nw3\n", read(t, l.path("reported")))
	assert.Equal(t, boot, l.bootID("w2"))
	for _, name := range l.Nodes() {
		assert.Equal(t, patched, l.trace(name))
		assert.True(t, l.inPool(name))
	}
	assert.Contains(t, l.run(0, "run", "patch", "--resume"), "no rolling run patch has left")
}

func TestANodeWhoseTaskFailedStaysOutUntilItIsFinishedOrGivenUp(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+patchTask+withPool, nodes(pooled, "w1", "w2", "w3"))
	l.run(0, "apply", "--yes")
	write(t, l.Path("w1", "/root/broken"), "")
	write(t, l.Path("w2", "/root/broken"), "")
	assert.Contains(t, l.run(1, "run", "patch", "--all", "--yes"), "rackhand run patch --resume")
	l.run(1, "apply", "--yes")
	assert.Contains(t, l.run(0, "reboot", "w1", "--yes"), "task patch is unfinished")
	assert.False(t, l.inPool("w1"))
	assert.Equal(t, "unhealthy", l.status().node("w1").State)

	require.NoError(t, os.Remove(l.Path("w1", "/root/broken")))
	l.run(0, "retry", "w1", "--yes")
	assert.Equal(t, patched, l.trace("w1"))
	assert.True(t, l.inPool("w1"))

	l.run(1, "run", "patch", "--resume", "--yes")
	assert.Contains(t, l.run(0, "join", "w2"), "the rest of task patch is given up")
	assert.Equal(t, []string{"w3"}, l.roll(0, "run", "patch", "--resume"))
	assert.Equal(t, built, l.trace("w2"))
	assert.True(t, l.inPool("w2"))
}

func TestATaskThatErasesIsDestructiveAndLeavesTheNodeOut(t *testing.T) {
	l := newInstall(t, blank("w1"))
	write(t, l.inventory, read(t, l.inventory)+"tasks: {scrub: {steps: [{netboot: installer}, {wipe: os}]}}\n")
	l.run(0, "apply", "--yes")
	installed := l.checksum(l.disk("w1", 1))
	assert.Contains(t, l.run(3, "run", "scrub", "w1", "--yes"), "wipe disk w1-1")
	assert.Equal(t, installed, l.checksum(l.disk("w1", 1)))
	l.run(0, "run", "scrub", "w1", "--confirm", "w1")
	assert.NotEqual(t, installed, l.checksum(l.disk("w1", 1)))
	assert.Equal(t, "held", l.status().node("w1").State)
	l.requireNothingToDo()
	l.run(0, "provision", "w1", "--confirm", "w1")
	l.awaitState("ready", "w1")
}

func TestATokenFromAnotherNodeStaysTextAndSecret(t *testing.T) {
	t.Parallel()
	const token = secretMark + shellText
	l := newLab(t, `
workflows:
  server: {provision: [{run: sleep 0.5}, {upload: {from: token, to: token}}]}
  agent:
    provision:
      - {script: join.sh, env: {TOKEN: {node: server, command: cat token}}}
      - {local: 'printf %s "$TOKEN" >got; echo "$TOKEN"', env: {TOKEN: {node: server, command: cat token}}}
      - {run: echo again >>trace, when: echo "$TOKEN"; false, env: {TOKEN: {node: server, command: cat token}}}
`, nodes("workflow: agent", "agent"), nodes("workflow: server", "server"))
	write(t, l.path("token"), token+"\n")
	write(t, l.path("join.sh"), "\ufeff#!/bin/sh\r\ncat >stdin\r\nprintf %s \"$TOKEN\" >got\r\necho \"$TOKEN\"\r\n")
	assert.Contains(t, l.run(3, "apply", "agent", "--yes"), "it takes a secret from server, which is new")

	output := l.run(0, "apply", "--yes") + l.run(0, "logs") + l.run(0, "history")
	assert.Equal(t, token, read(t, l.Path("agent", "/root/got")))
	assert.Equal(t, token, read(t, l.path("got")))
	assert.Empty(t, read(t, l.Path("agent", "/root/stdin"))+l.trace("agent"))
	assert.Contains(t, output, "[secret]")
	assertHarmless(t, "the run", output)
	assert.NoFileExists(t, l.path("ran"))
	assert.NoFileExists(t, l.Path("agent", "/root/ran"))
}

func TestAWhenThatHasSucceededIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
workflows:
  base: {provision: [{run: touch begun; test -e fixed && echo done >>trace, when: test ! -e begun}]}
`, nodes("workflow: base", "w1"))
	l.run(1, "apply", "--yes")
	write(t, l.Path("w1", "/root/fixed"), "")
	l.run(0, "retry", "w1")
	assert.Equal(t, "done\n", l.trace("w1"))
}
