package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

const configured = withPool + `
defaults: {timeouts: {health: 1s}, vars: {ntp: one.example}}
workflows:
  base:
    provision:
      - {name: build, run: echo build >>trace}
      - upload: {from: once.txt, to: once.txt}
    configure:
      - {name: first, run: echo first >>trace}
      - upload: {from: app.conf, to: app.conf, template: true}
      - {name: restart, run: "! grep -q typo app.conf && echo restart >>trace"}
    health:
      - {name: well, run: "! grep -q poison app.conf && test ! -e sick"}
`

const firstBuild = "build\nfirst\nrestart\n"

func newConfigured(t *testing.T, names ...string) *labSite {
	t.Parallel()
	l := newLab(t, configured, nodes(pooled, names...))
	write(t, l.path("once.txt"), "once\n")
	l.setConf("level 1")
	l.run(0, "apply", "--yes")
	l.requireNothingToDo()
	return l
}

func (l *labSite) setConf(text string) { write(l.t, l.path("app.conf"), "name {{.Name}}\n"+text+"\n") }

func (l *labSite) conf(node string) string {
	return strings.TrimPrefix(strings.TrimSpace(read(l.t, l.Path(node, "/root/app.conf"))), "name "+node+"\n")
}

func TestAChangedTemplateIsDriftAndRollsOutAfterItsCanary(t *testing.T) {
	l := newConfigured(t, "w1", "w2", "w3", "w4")
	l.setConf("level 2")

	var st struct {
		Nodes []struct {
			State string
			Drift []struct{ Kind, Key, Want, Have string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(l.start("status", "--json", "--check").exits(2).stdout.String()), &st))
	require.Len(t, st.Nodes[0].Drift, 1)
	drift := st.Nodes[0].Drift[0]
	assert.Equal(t, []string{"ready", "configure", "upload app.conf"}, []string{st.Nodes[0].State, drift.Kind, drift.Key})
	assert.NotEqual(t, drift.Want, drift.Have)

	plan := l.run(2, "--plan", "--detailed-exitcode")
	assert.Contains(t, plan, "app.conf on w[1-4]\n  @@ -1,2 +1,2 @@\n   name w1\n  -level 1\n  +level 2\n")
	assert.Contains(t, plan, "configure runs again, whole, for: upload app.conf")
	assert.NotContains(t, plan, "withdraw")
	l.run(3, "apply")

	assert.Equal(t, []string{"w1", "w2 w3", "w4"}, l.roll(0, "apply", "--max-unavailable", "50%"))
	for _, name := range l.Nodes() {
		assert.Equal(t, "level 2", l.conf(name))
		assert.Equal(t, firstBuild+"first\nrestart\n", l.trace(name))
	}
	l.requireNothingToDo()

	l.edit("one.example", "two.example")
	assert.Contains(t, l.run(0, "status"), "Drift on w[1-4]: variable ntp")
	assert.Equal(t, []string{"w1 w2 w3", "w4"}, l.roll(0, "apply", "--canary", "0", "--max-unavailable", "100%"),
		"a wave never holds all of a pool")
}

func TestABadChangeStopsAtItsCanaryHoweverOftenItIsApplied(t *testing.T) {
	for _, bad := range []string{"typo", "poison"} { // a step fails; the health check does
		t.Run(bad, func(t *testing.T) {
			l := newConfigured(t, "w1", "w2", "w3")
			l.setConf(bad)
			assert.Equal(t, []string{"w1"}, l.roll(1, "apply", "--max-failures", "2"))
			l.run(1, "apply", "--yes")
			assert.Contains(t, l.run(1, "apply", "--except", "w1", "--yes"), "the rollout has not got past w1")
			l.run(1, "apply", "w2", "--yes")
			l.run(1, "configure", "--all", "--yes")
			assert.Contains(t, l.run(0, "configure", "w2", "--plan"), "although a rollout has stopped at w1")
			for _, name := range []string{"w2", "w3"} {
				assert.Equal(t, "level 1", l.conf(name))
				assert.Equal(t, "ready", l.status().node(name).State)
				assert.True(t, l.inPool(name))
			}

			l.setConf("level 1")
			assert.Equal(t, []string{"w1"}, l.roll(0, "apply"), "undoing the edit repairs the canary")
			assert.Equal(t, "level 1", l.conf("w1"))
			l.requireNothingToDo()
		})
	}
}

func TestACanaryMustStayHealthyThroughThePause(t *testing.T) {
	l := newConfigured(t, "w1", "w2")
	l.setConf("level 2")
	p := l.start("apply", "--yes", "--pause", "3s")
	p.awaitOutput("w1: wait 3s")
	write(t, l.Path("w1", "/root/sick"), "")
	assert.Contains(t, p.exits(1).output(), "after the pause")
	assert.Equal(t, "level 1", l.conf("w2"))
}

func TestOnlyConfirmedContentIsUploaded(t *testing.T) {
	l := newConfigured(t, "w1", "w2")
	l.setConf("level 2")
	l.run(0, "--plan", "--out", l.path("plan.json"))
	l.setConf("level 3")
	assert.Contains(t, l.run(3, "apply", "--from", l.path("plan.json"), "--yes"), "the file of a step has changed")

	p := l.start("apply", "--yes", "--pause", "1s", "--watch")
	p.awaitOutput("w1: wait 1s")
	l.setConf("level 4")
	p.awaitOutput("configure has changed (upload app.conf)")
	assert.Equal(t, []string{"level 3", "level 3"}, []string{l.conf("w1"), l.conf("w2")})
}

func TestAnEditToAProvisionStepIsNamed(t *testing.T) {
	l := newConfigured(t, "w1")
	write(t, l.path("once.txt"), "twice\n")
	plan := l.run(0, "--plan", "--detailed-exitcode")
	assert.Contains(t, plan, `its step "upload once.txt" has changed`)
	assert.Contains(t, plan, "move the step to configure")
	l.edit("echo build", "echo rebuild")
	assert.Contains(t, l.run(0, "--plan"), `"build" is new or edited`)
	assert.Contains(t, l.run(0, "status"), `Outdated on w1: "build" is new or edited`)
}

func TestAnAdoptedNodeHasDriftAndShowsWhatItWillLose(t *testing.T) {
	t.Parallel()
	l := newLab(t, configured, []lab.Node{{Name: "w1", Keys: "workflow: base", On: true}})
	l.setConf("level 1")
	write(t, l.Path("w1", "/root/app.conf"), "by hand\n")
	l.run(0, "adopt", "w1", "--yes")
	assert.Contains(t, l.run(2, "status", "--check"), "never configured")
	assert.Contains(t, l.run(0, "--plan"), "-by hand")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "first\nrestart\n", l.trace("w1"))
}

func TestAFileThatHeldSecretsIsNeverDiffed(t *testing.T) {
	l := newConfigured(t, "w1")
	write(t, l.path("token"), "old-token-value")
	l.edit("template: true}", "template: true}\n        env: {TOKEN: {file: token}}")
	l.setConf("token {{.Env.TOKEN}}")
	output := l.run(0, "apply", "--yes")
	assert.Contains(t, output, "not compared, since it holds secrets")
	assert.Equal(t, "token old-token-value", l.conf("w1"))

	write(t, l.path("token"), "new-token-value")
	l.requireNothingToDo()
	output += l.run(0, "configure", "w1", "--yes")
	assert.Equal(t, "token new-token-value", l.conf("w1"))

	require.NoError(t, os.Remove(l.path("token")))
	assert.Contains(t, l.run(3, "configure", "w1", "--yes"), "secret file")
	l.edit("\n        env: {TOKEN: {file: token}}", "")
	l.setConf("no token")
	assert.NotContains(t, output+l.run(0, "--plan")+l.run(0, "--plan", "--json"), "-token-value")
}
