package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func provisionerAndWorkers(t *testing.T, extra string) *labSite {
	t.Helper()
	return newLab(t, extra, nodes("workflow: base", "prov"), nodes("workflow: base, needs: [prov]", "w1", "w2"))
}

func TestNothingIsSpentOnARunThatCannotFinish(t *testing.T) {
	t.Parallel()
	l := provisionerAndWorkers(t, counted)
	l.fault("w1", "bmc-dead", true)
	l.fault("w2", "bmc-password", true)
	out := l.run(3, "apply", "--yes")
	assert.Regexp(t, `w1\b.*BMC .*answer`, out)
	assert.Regexp(t, `w2\b.*rejected user "admin"`, out)
	for _, name := range l.Nodes() {
		assert.Zero(t, l.Stats(name).PowerOns, name)
	}
	assert.Equal(t, 1, l.Stats("w2").FailedLogins)
	assert.NoDirExists(t, l.path(".rackhand"))

	l.fault("w2", "bmc-password", false)
	l.run(1, "apply", "--yes", "--skip-failed")
	st := l.status()
	assert.Equal(t, []string{"ready", "new", "ready"}, []string{st.node("prov").State, st.node("w1").State, st.node("w2").State})
}

func TestAFailureStaysWithItsNodeAndRetryRepeatsNothing(t *testing.T) {
	t.Parallel()
	l := provisionerAndWorkers(t, counted)
	write(t, l.Path("w1", "/root/broken"), "")
	summary := l.start("apply", "--yes").exits(1).stdout.String()
	assert.Contains(t, summary, "rackhand retry w1")
	assert.Contains(t, summary, "rackhand teardown 'prov,w[1-2]'")
	st := l.status()
	assert.Equal(t, []string{"ready", "error", "ready"},
		[]string{st.node("prov").State, st.node("w1").State, st.node("w2").State})
	assert.Contains(t, st.node("w1").Reason, "two")

	require.NoError(t, os.Remove(l.Path("w1", "/root/broken")))
	l.run(1, "apply", "--yes")
	assert.Equal(t, "one\n", l.trace("w1"), "an error stays stopped until retry")

	l.edit("echo two", "echo TWO")
	l.run(0, "retry", "w1")
	assert.Equal(t, "one\nTWO\nthree\n", l.trace("w1"), "a fixed step takes effect")
	st = l.status()
	assert.Equal(t, nodeStatus{Name: "w1", State: "ready", Power: "on", Membership: "none", Pools: []string{}}, st.node("w1"))
	assert.True(t, st.node("w2").Outdated)
	l.requireNothingToDo()
	assert.Equal(t, built, l.trace("w2"))
}

func TestStepsTimeOutAndAreRetried(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
workflows:
  flaky:
    provision:
      - {run: "echo try >>trace; test $(wc -l <trace) -ge 3", retries: 2}
  stuck:
    provision:
      - {name: hang, run: sleep 1000, timeout: 1s}
  patient:
    provision:
      - {run: test -e mirror, on_failure: unhealthy}
`, nodes("workflow: flaky", "w1"), nodes("workflow: stuck", "w2"), nodes("workflow: patient", "w3"))
	l.run(1, "apply", "--yes")
	st := l.status()
	assert.Equal(t, "ready", st.node("w1").State)
	assert.Equal(t, "try\ntry\ntry\n", l.trace("w1"))
	assert.Equal(t, "hang: timed out after 1s, and was stopped (the step's timeout)", st.node("w2").Reason)
	assert.Equal(t, "unhealthy", st.node("w3").State)
	write(t, l.Path("w3", "/root/mirror"), "")
	l.run(0, "apply", "w3", "--yes")
}

const withUnit = `
workflows:
  base:
    requires: {memory: 1GiB}
    provision:
      - run: echo one >>trace
    health:
      - unit: etcd
  plain:
    requires: {memory: 1GiB}
    provision:
      - run: echo one >>trace
defaults: {timeouts: {health: 10m}}
` + withCluster

func TestWhatMayPassIsUnhealthyAndWaitingWorkGoesOn(t *testing.T) {
	t.Parallel()
	l := newLab(t, withUnit, voters("cp1"), nodes("workflow: plain, needs: [cp1]", "w1"), nodes("workflow: plain", "w2"))
	l.run(0, "apply", "cp1", "--yes")
	l.fault("cp1", "crash-loop", true)
	l.fault("w2", "low-memory", true)
	l.await("the crash loop", func(st status) bool { return strings.Contains(st.node("cp1").Reason, "crash loop") })

	// The health time-out is far beyond the test's patience, so only an early end gets here.
	watch := l.start("apply", "--yes", "--watch")
	watch.awaitOutput("rackhand retry")
	st := l.awaitState("unhealthy", "cp1", "w2")
	assert.Contains(t, st.node("w2").Reason, "short of memory")
	assert.False(t, l.Powered("w1"))
	l.await("the watch's note", func(status) bool { return strings.Contains(l.run(0, "history", "cp1"), "crash loop") })

	l.fault("cp1", "crash-loop", false)
	l.fault("w2", "low-memory", false)
	for _, n := range l.awaitState("ready", "cp1", "w1", "w2").Nodes {
		assert.Empty(t, n.Reason)
		assert.Equal(t, "one\n", l.trace(n.Name))
	}
	assert.Contains(t, l.run(0, "history", "cp1"), "crash loop")
	require.NoError(t, watch.cmd.Process.Signal(syscall.SIGINT))
	watch.exits(130)
}

func TestAWatchRepairsButKnowsItsLimits(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes("workflow: base, pools: [api]", "w1", "w2", "w3"))
	watch := l.start("apply", "--yes", "--watch")
	l.awaitState("ready", "w1", "w2", "w3")
	drop := func(node string) {
		var kept strings.Builder
		for line := range strings.Lines(read(t, l.path("api.hosts"))) {
			if !strings.HasPrefix(strings.ReplaceAll(line, "\t", " "), l.Address(node)+" ") {
				kept.WriteString(line)
			}
		}
		write(t, l.path("api.hosts"), kept.String())
	}

	l.SetPower("w3", false)
	watch.awaitOutput("w3: needs an operator to power on")
	l.await("w3 out of the pool", func(st status) bool {
		return len(st.node("w3").Pools) == 0 && st.node("w3").State == "unhealthy"
	})
	assert.False(t, l.Powered("w3"))

	for range 3 {
		drop("w1")
		l.awaitState("ready", "w1")
	}
	watch.awaitOutput("gives up")
	drop("w1")
	drop("w2")
	l.awaitState("ready", "w2")
	assert.False(t, l.inPool("w1"), "it was repaired three times already")

	l.addKeys("w2", "rack: b")
	watch.awaitOutput("paused")
}

func TestAPoolThatCannotBeUpdatedStopsATeardown(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+strings.Replace(withPool, "}", ", reload: test ! -e stuck}", 1),
		nodes("workflow: base, pools: [api]", "w1", "w2"))
	l.run(0, "apply", "--yes")
	write(t, l.path("stuck"), "")
	l.run(1, "teardown", "w1", "--confirm", "w1")
	assert.True(t, l.Powered("w1"))
	assert.Equal(t, built, l.trace("w1"))

	require.NoError(t, os.Remove(l.path("stuck")))
	l.run(3, "retry", "w1", "--yes")
	l.run(0, "retry", "w1", "--confirm", "w1")
	assert.False(t, l.Powered("w1"))
	assert.Contains(t, l.run(3, "drain", "w2", "--yes"), "pool api would be left empty")
	l.run(0, "drain", "w2", "--force", "pools", "--confirm", "w2")
	assert.False(t, l.inPool("w2"))
}

func TestANodeWithNoBMCGoesOverSSHAndAsksForAHand(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base, bmc: null", "w1"))
	apply := l.start("apply", "--yes")
	apply.awaitOutput("please power it on")
	l.SetPower("w1", true)
	apply.exits(0)
	bootID := l.run(0, "exec", "w1", "--", "cat /proc/sys/kernel/random/boot_id")
	l.run(0, "power", "cycle", "w1", "--yes")
	assert.NotEqual(t, bootID, l.run(0, "exec", "w1", "--", "cat /proc/sys/kernel/random/boot_id"))
	l.run(0, "teardown", "w1", "--confirm", "w1")
	assert.Equal(t, "retired", l.status().node("w1").State)
}
