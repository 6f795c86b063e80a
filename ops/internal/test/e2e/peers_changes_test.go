//go:build peers

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// changeSections restart etcd as systemctl would: the step succeeds even if etcd then dies of its settings.
const changeSections = `
workflows:
  base:
    provision:
      - run: echo built >>builds
    configure:
      - upload: {from: tuning.tmpl, to: tuning, template: true}
      - name: restart etcd
        when: test -e member
        run: |
          set -e
          flock -n lock true || { kill "$(cat etcd.pid)"; flock -w 30 lock true; }
          . ./member
          . ./tuning
          nohup flock -F lock etcd >>etcd.log 2>&1 &
          echo $! >etcd.pid
    rollout: {drain: true, max_unavailable: 3}
tasks:
  patch:
    steps:
      - {name: before, run: echo before >>trace}
      - {reboot: true}
      - {name: after, run: "echo after >>trace; while test -e gate; do sleep 0.05; done"}
clusters:
  main:
    driver: etcd
    data_dir: etcd-data
    start: |
      export -p | grep '^export ETCD_' >member
      flock -n lock true || exit 0
      . ./tuning
      nohup flock -F lock etcd >>etcd.log 2>&1 &
      echo $! >etcd.pid
    stop: kill $(cat etcd.pid)
`

var voterNames = []string{"cp1", "cp2", "cp3"}

func TestPeerChangesToAClusterInService(t *testing.T) {
	t.Parallel()
	r := newServingRack(t, changeSections)
	reboots := map[string]string{}
	for name, host := range r.hosts {
		reboots[name] = host.AllowReboot()
	}
	setHeartbeat(r, 100)
	r.run(0, "apply", "--yes")
	r.requireNothingToDo()
	members := r.members("cp1")
	for name, path := range reboots {
		require.Contains(t, r.run(0, "exec", name, "--", "command -v reboot"), path)
	}

	for _, part := range []struct {
		name string
		run  func(servingRack)
	}{
		{"a changed template reaches all", aChangedTemplateReachesAll},
		{"a task reboots all", aTaskRebootsAll},
		{"a bad change stops at the canary", aBadChangeStopsAtTheCanary},
		{"a killed run resumes", aKilledTaskResumes},
	} {
		passed := t.Run(part.name, func(t *testing.T) {
			rack := *r.peerSite
			rack.t = t
			r := servingRack{&rack, r.proxy, r.lastKey}
			part.run(r)
			r.requireNothingToDo()
			assert.Equal(t, members, r.members("cp1"), "a member that had left would have a new ID")
			for _, name := range voterNames {
				assert.Equal(t, "built\n", read(t, r.file(name, "builds")), name)
			}
		})
		require.True(t, passed, "the next part needs a healthy rack")
	}
}

func setHeartbeat(r servingRack, ms int) {
	write(r.t, r.path("tuning.tmpl"), fmt.Sprintf("# {{.Name}}\nexport ETCD_HEARTBEAT_INTERVAL=%d\n", ms))
}

// assertHeartbeat asks the running etcd's own environment.
func assertHeartbeat(r servingRack, ms int, names ...string) {
	r.t.Helper()
	for _, name := range names {
		running := r.run(0, "exec", name, "--", `grep -z HEARTBEAT /proc/$(cat etcd.pid)/environ | tr '\0' ';'`)
		assert.Contains(r.t, running, fmt.Sprintf("=%d;", ms), name)
		want := fmt.Sprintf("# %s\nexport ETCD_HEARTBEAT_INTERVAL=%d\n", name, ms)
		assert.Equal(r.t, want, read(r.t, r.file(name, "tuning")))
	}
}

func aChangedTemplateReachesAll(r servingRack) {
	setHeartbeat(r, 110)
	plan := r.run(2, "--plan", "--detailed-exitcode")
	assert.Regexp(r.t, `- ?export ETCD_HEARTBEAT_INTERVAL=100\n.*\+ ?export ETCD_HEARTBEAT_INTERVAL=110\n`, plan)
	r.run(2, "status", "--check")
	assertHeartbeat(r, 100, voterNames...)
	r.underWrites(func() { assert.ElementsMatch(r.t, voterNames, r.roll(0, "apply")) })
	assertHeartbeat(r, 110, voterNames...)
}

func aTaskRebootsAll(r servingRack) {
	calls := map[string][]string{}
	for name, bmc := range r.bmcs {
		calls[name] = bmc.Calls()
	}
	r.restartsAll("run", "patch", "--all", "--max-unavailable", "3")
	for name, bmc := range r.bmcs {
		assert.Equal(r.t, calls[name], bmc.Calls(), "%s restarted by itself, and not by its BMC", name)
		assert.Equal(r.t, "before\nafter\n", read(r.t, r.file(name, "trace")), name)
	}
}

func aBadChangeStopsAtTheCanary(r servingRack) {
	t := r.t
	pids := map[string]string{}
	for _, name := range voterNames {
		pids[name] = read(t, r.file(name, "etcd.pid"))
	}
	r.underWrites(func() {
		setHeartbeat(r, 900) // etcd refuses a heartbeat above a fifth of its election time-out
		r.edit("health: 1m", "health: 3s")
		waves := r.roll(1, "apply")
		require.Len(t, waves, 1)
		canary := waves[0]
		assert.Contains(t, read(t, r.file(canary, "etcd.log")), "--heartbeat-interval[900ms]")

		assert.Contains(t, r.run(1, "apply", "--yes"), "waits for "+canary)
		others := slices.DeleteFunc(slices.Clone(voterNames), func(name string) bool { return name == canary })
		assertHeartbeat(r, 110, others...)
		st := r.status()
		assert.Empty(t, st.node(canary).Pools)
		for _, name := range others {
			assert.Equal(t, pids[name], read(t, r.file(name, "etcd.pid")), name)
			assert.Equal(t, "ready", st.node(name).State, name)
			assert.Equal(t, []string{"api"}, st.node(name).Pools, name)
		}

		setHeartbeat(r, 120)
		r.edit("health: 3s", "health: 1m")
		waves = r.roll(0, "apply")
		require.ElementsMatch(t, voterNames, waves)
		assert.Equal(t, canary, waves[0])
	})
	assertHeartbeat(r, 120, voterNames...)
}

// aKilledTaskResumes kills the run when one node is done, one has rebooted and is in its last step, and one is to come.
func aKilledTaskResumes(r servingRack) {
	t := r.t
	boots := func(name string) int { return strings.Count(r.hosts[name].Log(), "Server listening") }
	before := map[string]int{}
	for _, name := range voterNames {
		before[name] = boots(name)
		require.NoError(t, os.Remove(r.file(name, "trace")))
		write(t, r.file(name, "gate"), "")
	}
	closed := slices.Clone(voterNames)
	awaitGate := func() (gate string) {
		var at int
		require.Eventually(t, func() bool {
			at = slices.IndexFunc(closed, func(name string) bool {
				return strings.Contains(read(t, r.file(name, "trace")), "after")
			})
			return at >= 0
		}, patience, 10*time.Millisecond)
		gate = r.file(closed[at], "gate")
		closed = slices.Delete(closed, at, at+1)
		return gate
	}
	r.underWrites(func() {
		run := r.start("run", "patch", "--all", "--yes")
		require.NoError(t, os.Remove(awaitGate()))
		gate := awaitGate()
		run.kill()
		assert.NoFileExists(t, r.file(closed[0], "trace"))
		require.NoError(t, os.Remove(gate))
		require.NoError(t, os.Remove(r.file(closed[0], "gate")))
		r.run(0, "run", "patch", "--resume", "--yes")
	})
	for _, name := range voterNames {
		assert.Equal(t, "before\nafter\n", read(t, r.file(name, "trace")), name)
		assert.Equal(t, before[name]+1, boots(name), name)
	}
}
