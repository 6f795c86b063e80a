package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

func TestAShutdownOverSSHCountsOnlyIfItStarted(t *testing.T) {
	for _, args := range [][]string{{"power", "off"}, {"power", "cycle"}} {
		t.Run(args[1], func(t *testing.T) {
			t.Parallel()
			l := newLab(t, counted+withPool, withoutBMC("w1", "w2"))
			l.run(0, "apply", "--yes")
			run := l.start(append(args, "--all", "--yes", "--stagger", "6s")...)
			var waiting string
			require.Eventually(t, func() bool {
				for done, other := range map[string]string{"w1": "w2", "w2": "w1"} {
					entries := l.exportedHistory(done)
					if last := entries[len(entries)-1]; strings.HasPrefix(last.Action, "power") && last.Outcome == "done" {
						waiting = other
					}
				}
				return waiting != ""
			}, patience, 10*time.Millisecond)
			l.fault(waiting, "ssh-dead", true)
			assert.Contains(t, run.exits(1).output(), "was not seen to start")
			assert.True(t, l.Powered(waiting))
			assert.NotEqual(t, "held", l.status().node(waiting).State)
		})
	}
}

func TestATeardownWithNoBMCIsNotDoneWhileTheMachineMayBeOn(t *testing.T) {
	t.Parallel()
	l := newLab(t, "workflows:\n  base:\n    provision: [{run: echo one >>trace}]\n",
		[]lab.Node{{Name: "w1", Keys: "workflow: base, bmc: null", On: true}})
	l.run(0, "apply", "--yes")
	l.fault("w1", "ssh-dead", true)
	assert.Contains(t, l.run(3, "teardown", "w1", "--confirm", "w1"), "rackhand forget w1")
	l.fault("w1", "ssh-dead", false)
	l.awaitState("ready", "w1")
	l.run(0, "teardown", "w1", "--confirm", "w1")
	require.Eventually(t, func() bool { return !l.Powered("w1") }, patience, 10*time.Millisecond)
}

func TestBootingFromDiskShutsARunningSystemDownCleanly(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
workflows:
  base:
    provision: [{run: echo one >>trace}, {boot: disk}, {run: echo two >>trace}]
defaults: {timeouts: {power: 2s}}
`, nodes("workflow: base", "w1"))
	assert.Regexp(t, `disruptive +shut down cleanly, and boot`, l.run(0, "--plan"))
	l.fault("w1", "ignore-soft-off", true) // so that the request to shut down shows
	assert.Contains(t, l.run(0, "apply", "--yes"), "it ignored the shutdown")
	assert.Equal(t, "one\ntwo\n", l.trace("w1"))
}

func TestAWatchGivesUpOnAStepThatKeepsRebootingItsNode(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
workflows:
  base:
    provision: [{run: "echo try >>trace; reboot; sleep 1000"}]
  mirrored:
    provision: [{run: "echo try >>trace; false", on_failure: unhealthy}]
`, nodes("workflow: base", "w1"), nodes("workflow: mirrored", "w2"))
	watch := l.start("apply", "--yes", "--watch")
	for _, name := range l.Nodes() {
		watch.awaitOutput("gives up on it. Find the cause, then: rackhand apply " + name)
		assert.Equal(t, strings.Repeat("try\n", 4), l.trace(name), "the confirmed attempt, and three more:\n%s", watch.output())
	}
}

func TestARetryRunsAFixedStepWhereverItNowStands(t *testing.T) {
	t.Parallel()
	const before = `      - run: echo debug >>trace
      - run: ech firewall >>trace
      - run: echo service >>trace
`
	l := newLab(t, "workflows:\n  base:\n    provision:\n"+before, nodes("workflow: base", "w1"))
	l.run(1, "apply", "--yes")
	l.edit("echo debug", "echo firewall", "ech firewall", "echo service", "echo service", "echo motd")
	l.run(0, "retry", "w1")
	assert.Equal(t, "debug\nfirewall\nservice\nmotd\n", l.trace("w1"))
}
