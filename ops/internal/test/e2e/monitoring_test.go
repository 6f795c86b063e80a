package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An exporter is "metrics --listen".
type exporter struct {
	*process
	address string
}

func (s *site) listen() exporter {
	p := s.start("--read-only", "metrics", "--listen", "0")
	p.awaitOutput("Ctrl-C ends it")
	return exporter{p, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.output())}
}

func get(url string) (string, error) {
	reply, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

// await scrapes until one scrape has all those samples.
func (e exporter) await(samples ...string) (text string) {
	e.t.Helper()
	require.EventuallyWithT(e.t, func(c *assert.CollectT) {
		var err error
		text, err = get("http://" + e.address + "/metrics")
		require.NoError(c, err)
		for _, sample := range samples {
			require.Contains(c, text, "\nrackhand_"+sample+"\n")
		}
	}, patience, 20*time.Millisecond)
	return text
}

func TestMetricsAreServedThroughEditsAndBesideASilentBMC(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", nodes("rack: a1", "w1", "wrong"), nodes("timeouts: {bmc: 10m}", "dead"))
	l.fault("wrong", "bmc-password", true)
	l.fault("dead", "bmc-dead", true)
	l.fault("w1", "psu-failed", true)
	e := l.listen()
	const alert, rejected = `node_alerts{node="w1"} 1`, `node_bmc_up{node="wrong"} 0`
	text := e.await(alert, rejected, `node_power_on{node="w1"} 0`, `sensor_state{node="w1",sensor="PSU 2"} 2`)
	assert.NotContains(t, text, `power_on{node="dead"}`)
	assert.NotContains(t, text, `power_on{node="wrong"}`)

	good := read(t, l.inventory)
	write(t, l.inventory, good+"rakc: [\n")
	e.await(alert, `inventory_valid{inventory="lab"} 0`)
	e.awaitOutput("the last good one stays")

	l.fault("dead", "bmc-dead", false)
	write(t, l.inventory, strings.ReplaceAll(good, "rack: a1", "labels: {new: x}"))
	e.awaitOutput("was read again")
	e.await(alert, rejected, `inventory_valid{inventory="lab"} 1`, `node_label{node="w1",key="new",value="x"} 1`)
	assert.Equal(t, 1, l.Stats("wrong").FailedLogins)

	assert.Contains(t, l.run(4, "metrics", "--listen", e.address), "address already in use")
	require.NoError(t, e.cmd.Process.Signal(syscall.SIGTERM))
	e.exits(130)
	assert.NoDirExists(t, l.path(".rackhand"))
}

func TestMetricsFromATimerMakeOneFailedLogin(t *testing.T) {
	t.Parallel()
	wrong := nodes("timeouts: {bmc: 1s}", "ipmi", "redfish", "silent")
	wrong[1].Redfish = true
	l := newLab(t, "", wrong)
	l.fault("ipmi", "bmc-password", true)
	l.fault("redfish", "bmc-password", true)
	l.fault("silent", "bmc-silent-password", true)
	for range 4 {
		assert.Empty(t, l.run(0, "metrics", "--out", l.path("a.prom")))
	}
	for _, name := range l.Nodes() {
		assert.Contains(t, read(t, l.path("a.prom")), `rackhand_node_bmc_up{node="`+name+`"} 0`)
		assert.Equal(t, 1, l.Stats(name).FailedLogins, name)
	}
	assert.Contains(t, l.run(4, "metrics", "--out", l.inventory), "doesn't hold rackhand's metrics")
	assert.Contains(t, l.run(4, "metrics", "--out", l.path("a.prom"), "--listen", "0"), "can't go with")
}

type notification struct{ Type, Text, Node, State string }

// awaitNotified returns all that the command has been told, once the latest has that text.
func (s *site) awaitNotified(text string) (all []notification) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		all = nil
		for line := range strings.Lines(read(s.t, s.path("events"))) {
			var n notification
			require.NoError(c, json.Unmarshal([]byte(line), &n))
			all = append(all, n)
		}
		require.NotEmpty(c, all)
		require.Contains(c, all[len(all)-1].Text, text)
	}, patience, 10*time.Millisecond)
	return all
}

func TestAWatchReportsAlertsAndNotifies(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+"notify: {command: cat >>events}\n", nodes("workflow: base", "w1"))
	l.fault("w1", "psu-failed", true)
	watch := l.start("apply", "--yes", "--watch")
	watch.awaitOutput("alert: PSU 2: present, failed")
	l.awaitNotified("w1: alert: PSU 2")
	write(t, l.Path("w1", "/root/sick"), "")
	l.awaitNotified("w1: unhealthy (was ready)")
	require.NoError(t, os.Remove(l.Path("w1", "/root/sick")))
	var types []string
	for _, n := range l.awaitNotified("w1: ready (was unhealthy)") {
		types = append(types, n.Type)
	}
	assert.Equal(t, []string{"run", "alert", "state", "state"}, types)
	assert.Equal(t, 1, strings.Count(l.run(0, "history"), "alert: PSU 2"))
}

func TestARunNeitherWaitsForNotifyNorFailsWithIt(t *testing.T) {
	t.Parallel()
	const slow = "until [ -e go ] || [ ! -e id_ed25519 ]; do sleep 0.05; done; cat >>events"
	l := newLab(t, counted+"notify: {command: '"+slow+"', timeout: 10m}\n",
		nodes("workflow: base, rack: a1, labels: {zone: x}", "w1"))
	l.run(0, "apply", "--yes")
	assert.NoFileExists(t, l.path("events"))
	write(t, l.path("go"), "")
	l.awaitNotified("apply by")
	l.run(0, "apply", "--yes", "--json") // has nothing to do
	l.run(1, "exec", "w1", "--", "false")
	assert.Len(t, l.awaitNotified("1 failed; w1: "), 2)

	// The command's own run must not start the command again.
	l.edit(slow, "cat >first; "+binary+" note w1 seen && cat first >>events; exit 9")
	l.run(0, "drain", "w1", "--yes", "--reason", "fan")
	assert.Len(t, l.awaitNotified("drain"), 3)
	assert.Contains(t, read(t, l.path("first")), `"command":"drain`)

	var doc struct {
		Nodes []struct {
			Address, Rack, Note string
			Labels              map[string]string
			Hold                struct{ Kind, Reason string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(l.run(0, "status", "--json")), &doc))
	n := doc.Nodes[0]
	assert.Equal(t, []string{l.Address("w1"), "a1", "seen", "x", "drain", "fan"},
		[]string{n.Address, n.Rack, n.Note, n.Labels["zone"], n.Hold.Kind, n.Hold.Reason})
}

func TestAConsoleNotifiesOfItsRunsAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+"notify: {command: cat >>events}\n", nodes("workflow: base", "w1"))
	l.fault("w1", "psu-failed", true)
	l.env = []string{"TERM=xterm"}
	console := atTerminal(t, l.command())
	t.Cleanup(func() { _ = console.cmd.Process.Kill(); console.ends() })
	console.awaits("alert", 1)
	console.types("a")
	console.awaits("[y/N]", 1)
	console.types("y")
	assert.Len(t, l.awaitNotified("1 done"), 1)
}
