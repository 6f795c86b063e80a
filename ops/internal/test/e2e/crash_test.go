package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var kills = flag.Int("kills", 4, "how many runs TestAKilledRunIsFinishedByTheNext kills")

// guarded is counted, with steps that take a while and notice a twin.
const guarded = `
workflows:
  base:
    provision:
      - {name: one, run: "mkdir busy || echo TWIN >>trace; sleep 0.2; echo one >>trace; rm -r busy"}
      - {name: motd, upload: {from: motd, to: /etc/motd}}
      - {name: two, run: "mkdir busy || echo TWIN >>trace; sleep 0.2; echo two >>trace; rm -r busy"}
    health:
      - run: test -s /etc/motd
    teardown:
      - {name: undo, run: "mkdir busy || echo TWIN >>trace; sleep 0.2; echo undo >>trace; rm -r busy"}
`

// boundaries is how many step starts and ends the story has: boot's 15 steps, and 9 for each of two others.
const boundaries = 2 * (15 + 9 + 9)

// The story has every kind of step: a bootstrap node creates the cluster, two join, and it is torn down.
// The first kills are at each boundary in turn, and the rest a seeded moment after one.
func TestAKilledRunIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for i := range *kills {
		random := rand.New(rand.NewPCG(uint64(i), 1))
		boundary, delay := 1+random.IntN(boundaries-1), time.Duration(random.IntN(300))*time.Millisecond
		if *kills >= boundaries && i < boundaries {
			boundary, delay = i+1, 0
		}
		t.Run(fmt.Sprintf("%d_at_%d_plus_%s", i, boundary, delay), func(t *testing.T) {
			t.Parallel()
			killAndFinish(t, boundary, delay)
		})
	}
}

func killAndFinish(t *testing.T, boundary int, delay time.Duration) {
	l := newLab(t, guarded+withCluster+withPool,
		nodes("workflow: base, cluster: main, pools: [api], bootstrap: true", "boot"),
		nodes("workflow: base, cluster: main, pools: [api]", "cp1", "cp2"))
	apply := l.start("apply", "--json", "--confirm", "boot")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		out := apply.stdout.String()
		assert.GreaterOrEqual(c, strings.Count(out, `"step_started"`)+strings.Count(out, `"step_done"`), boundary, out)
	}, patience, time.Millisecond)
	time.Sleep(delay) // this is the random instant, not a wait
	apply.kill()

	st := l.status()
	var open []struct{ Node, Outcome, Action string }
	require.NoError(t, json.Unmarshal(historyOf(l), &open))
	last := map[string]string{}
	for _, e := range open {
		last[e.Node] = e.Action + " " + e.Outcome
	}
	for name, at := range last {
		if over := at == "power-soft done" || at == "pool-add done" && name != "boot"; !over {
			assert.Equal(t, "interrupted", st.node(name).State, "%s, after %s", name, at)
		}
	}

	l.run(0, "apply", "--confirm", "boot")
	l.requireVoters("cp1", "cp1", "cp2")
	assert.Equal(t, "one\ntwo\nundo\n", l.trace("boot"))
	assert.Equal(t, "one\ntwo\n", l.trace("cp1"))
	assert.Equal(t, "one\ntwo\n", l.trace("cp2"))
	assert.False(t, l.Powered("boot") || l.inPool("boot"))
	assert.Equal(t, "retired", l.awaitState("ready", "cp1", "cp2").node("boot").State)
	l.requireNothingToDo()
}

func historyOf(l *labSite) json.RawMessage {
	var history struct{ Entries json.RawMessage }
	require.NoError(l.t, json.Unmarshal([]byte(l.start("history", "--json").exits(0).stdout.String()), &history))
	return history.Entries
}

const gated = `
workflows:
  base:
    provision:
      - {name: one, run: echo one >>trace}
      - {name: gate, run: "echo $$ >pid; echo at the gate; while test ! -e open; do sleep 0.05; done; echo gate >>trace"}
      - {name: three, run: echo three >>trace}
`

func TestCtrlCStopsTheRemoteCommandToo(t *testing.T) {
	t.Parallel()
	l := newLab(t, gated, nodes("workflow: base", "w1"))
	apply := l.start("apply", "--yes")
	apply.awaitOutput("at the gate")
	assert.Equal(t, "provisioning", l.status().node("w1").State)
	assert.Regexp(t, `locked by .*pid \d+`, l.run(3, "apply", "--yes"))
	l.run(0, "exec", "w1", "--", "kill -0 $(cat pid)")

	require.NoError(t, apply.cmd.Process.Signal(syscall.SIGINT))
	apply.exits(130)
	l.run(1, "exec", "w1", "--", "kill -0 $(cat pid)")
	assert.Equal(t, "interrupted", l.status().node("w1").State)

	write(t, l.Path("w1", "/root/open"), "")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "one\ngate\nthree\n", l.trace("w1"))
}

func TestAStoreThatFailsStopsTheRunBeforeItsNextEffect(t *testing.T) {
	t.Parallel()
	l := newLab(t, gated, nodes("workflow: base", "w1"))
	apply := l.start("apply", "--yes")
	apply.awaitOutput("at the gate")
	store := l.path(".rackhand/lab")
	require.NoError(t, os.Rename(store, store+".away"))
	write(t, l.Path("w1", "/root/open"), "")
	assert.Contains(t, apply.exits(1).stdout.String(), store)
	assert.Equal(t, "one\ngate\n", l.trace("w1"))

	require.NoError(t, os.Rename(store+".away", store))
	assert.Equal(t, "interrupted", l.status().node("w1").State)
	l.run(0, "apply", "--yes")
	assert.Equal(t, "one\ngate\nthree\n", l.trace("w1"), "the node remembered the outcome that the store missed")
}
