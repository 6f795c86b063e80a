//go:build linux

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlanChangesNothing(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3: workflow: quick, needs: [w1]")
	s.run(0, "--plan --offline").prints("offline", "w[1-2] (2 nodes)")
	assert.Zero(t, s.Stats("w1").Logins)

	p := s.run(0, "--plan --read-only").prints("Inventory: lab", "Store: ", "w[1-2] (2 nodes)",
		"safe", "set up", "(after w1)", "on 3 nodes", "--yes")
	assert.NotContains(t, p.all(), "\x1b")
	assert.Equal(t, p.all(), s.run(2, "apply --plan --detailed-exitcode").all())
	s.run(0, "--plan w2").prints("on 1 node:")
	s.run(0, "--plan -l rack=a1").prints("on 2 nodes:")
	s.run(0, "teardown w1 --plan --yes --confirm w1").prints("Plan: teardown")

	text := s.run(0, "--plan --json").prints(`"version": 1`, `"after": []`, `"refusals": []`, `"notes": []`).out.String()
	assert.NotContains(t, text, "null")
	assert.NoDirExists(t, decode[struct{ Store string }](t, text).Store)
	for _, name := range s.Nodes() {
		assert.False(t, s.Powered(name))
		assert.Zero(t, s.Stats(name).OpenSessions)
	}
}

func TestApplyInAScript(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(3, "apply").warns("set up", "needs --yes")
	piped := s.command("apply")
	piped.Stdin = strings.NewReader("y\n")
	piped.start().exits(3)
	s.run(3, "apply --yes --read-only").warns("read-only")
	assert.False(t, s.Powered("w1"))

	p := s.run(0, "-y apply").warns("Plan: apply", "w1: set up", "| hello from w2").prints("2 done", "Done: w[1-2]")
	assert.NotContains(t, p.out.String(), "hello")
	assert.Zero(t, s.Stats("w1").OpenSessions)
	s.run(0, "apply").prints("Nothing to do")
	s.run(0, "--plan --detailed-exitcode").prints("Nothing to do")
}

func TestApplyJSONIsOneEventALine(t *testing.T) {
	s := newSite(t, "w1")
	types := func(p *process) (types []string) {
		for line := range strings.Lines(p.out.String()) {
			event := decode[struct{ Type, Time string }](t, line)
			assert.NotEmpty(t, event.Time)
			assert.NotContains(t, line, "null")
			types = append(types, event.Type)
		}
		return types
	}
	assert.Equal(t, []string{"refused"}, types(s.run(3, "apply --json")))
	seen := types(s.run(0, "apply --json --yes").prints(`"node":"w1"`, `"done":["w1"]`))
	assert.Subset(t, seen, []string{"run_started", "step_started", "output", "step_done"})
	assert.Equal(t, "summary", seen[len(seen)-1])
	assert.Equal(t, []string{"run_started", "summary"}, types(s.run(0, "apply --json")))
}

func TestAFailureSaysHowToGoOn(t *testing.T) {
	s := newSite(t, "w1", "w2: workflow: fussy", "w3: workflow: quick, needs: [w2]")
	s.run(1, "apply --yes -i", s.Inventory()).warns("w2: FAILED").
		prints("1 done, 1 failed, 1 blocked", "Failed:\n  w2: ", "no such package",
			"Blocked:\n  w3: ", "Still up: ", "rackhand retry ", " -i "+s.Inventory()+"\n")
	p := s.run(1, "apply w2").prints("Nothing to do", "rackhand retry w2\n")
	assert.NotContains(t, p.out.String(), " -i ")
	s.run(2, "status --check w2").prints("error", "no such package")
	s.run(0, "status --check w1")

	s.touch("w2", "/ok")
	s.run(0, "retry -l state=error").prints("Done: w2")
	assert.Equal(t, "ready", s.state("w2"))
}

func TestRefusalsStopTheWholeRun(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3")
	require.NoError(t, s.SetFault("w2", "bmc-password", true))
	require.NoError(t, s.SetFault("w3", "bmc-password", true))
	s.run(3, "--plan --detailed-exitcode").prints("Refused:\n  w2: ", "\n  w3: ", "--skip-failed")
	s.run(3, "--plan --json").prints(`"node": "w2"`, "rejected")
	s.run(3, "apply --yes").warns("w2: BMC", "w3: BMC", "nothing was changed")
	assert.False(t, s.Powered("w1"))
	s.run(1, "apply --yes --skip-failed").prints("Done: w1", "Skipped:\n  w2: ")
}

func TestTeardownNeedsExactlyTheNames(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3")
	s.run(0, "apply --yes")
	s.run(0, "teardown w[1-2] --plan").prints("DESTRUCTIVE", `type "lab 2"`, "--confirm 'w[1-2]'")
	for _, flags := range []string{"", "--yes", "--confirm w1", "--confirm w[1-3]", "--yes --confirm w3"} {
		s.run(3, "teardown w1 w2 "+flags).warns("not confirmed")
	}
	assert.FileExists(t, s.Path("w1", "/built"))
	s.run(0, "teardown w1,w2 --confirm w[1-2] --reason sold").prints("2 done")
	s.run(0, "status w1").prints("retired", "sold")
	s.run(0, "power status").prints("w1 off\n", "w2 off\n", "w3 on\n")
}

func TestHoldsAndRecords(t *testing.T) {
	s := newSite(t, "w1")
	s.run(0, "apply --yes")
	for _, verb := range []string{"drain", "leave"} {
		s.run(3, verb+" w1").warns("disruptive", "needs --yes")
		s.run(0, verb+" w1 --yes --reason", "fan swap")
		s.run(0, "status --check").prints("held", verb+" by ", "fan swap")
		s.run(0, "apply").warns("w1").prints("Nothing to do")
		s.run(0, "join w1")
		assert.Equal(t, "ready", s.state("w1"))
	}

	s.edit("hello from", "greetings from")
	s.run(2, "status --check").prints("ready (outdated)")
	s.run(3, "provision -l outdated=true").warns("not confirmed")
	s.run(0, "provision -l outdated=true --confirm w1").warns("greetings from w1")
	s.run(0, "status --check")

	for _, verb := range []string{"forget", "adopt"} {
		s.run(3, verb+" w1").warns("needs --yes")
		s.run(0, verb+" w1 --yes").prints("Done: w1")
	}
	assert.Equal(t, "ready", s.state("w1"))

	require.NoError(t, s.SetFault("w1", "host-key", true))
	s.run(2, "status --check").prints("host key")
	s.run(3, "trust w1").warns("SHA256:", "not confirmed")
	s.run(0, "trust w1 --yes")
	s.run(0, "status --check")
}

func TestPowerBootAndIdentify(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "power on --all --stagger 50ms").prints("2 done")
	assert.True(t, s.Powered("w2"))
	s.run(0, "apply --yes")
	for _, line := range []string{"power off", "power soft", "power cycle", "boot pxe", "boot bios"} {
		s.run(3, line+" w1").warns("Plan: "+line, "needs --yes")
	}
	assert.Zero(t, s.Stats("w1").PowerOffs+s.Stats("w1").Cycles)
	s.run(0, "boot pxe w1 --yes").warns("pxe")
	s.run(0, "boot disk w1").warns("disk")
	s.run(0, "identify w1").warns("light on")
	s.run(0, "identify w1 --off").warns("light off")
	s.run(0, "power cycle w1 --yes")
	assert.NotZero(t, s.Stats("w1").PowerOffs+s.Stats("w1").Cycles)
	s.run(0, "power --yes off w1 --reason PSU")
	s.run(0, "power soft w2 --yes")
	assert.False(t, s.Powered("w1") || s.Powered("w2"))
	s.run(0, "status w1").prints("held", "PSU")
}

func TestExec(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "apply --yes")
	s.run(3, "exec --all --read-only -- touch /ran").warns("read-only")
	s.run(0, "exec --all --plan --read-only -- touch /ran").prints("w[1-2]", "touch /ran")
	s.run(2, "exec w1 --plan --json --detailed-exitcode -- touch /ran").prints(`"action": "exec"`, `"refusals": []`)
	s.run(0, "exec -l state=error -- touch /ran").warns("No node matches")
	assert.NoFileExists(t, s.Path("w1", "/ran"))

	p := s.run(0, "exec --all -- echo $RACKHAND_NODE --json; echo oops >&2").warns("w1: oops\n", "w2: oops\n")
	assert.ElementsMatch(t, []string{"w1: w1 --json", "w2: w2 --json", ""}, strings.Split(p.out.String(), "\n"))
	s.run(1, "exec w1 w2 -- test $RACKHAND_NODE = w1 || exit 9").warns("w2: exit status 9", "1 of 2 nodes: w2")
	s.run(1, "exec w1 --json -- echo hi; exit 9").prints(`"stream":"stdout","text":"hi"`, `"type":"exit"`, `"status":9`)
}

func TestAFullDiskFailsTheOutput(t *testing.T) {
	s := newSite(t, "w1")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	p := s.command("--plan --json")
	p.Stdout = full
	p.start().exits(1).warns("no space left")
}

func TestANodeThatWaitsShowsTheStepThatItWaitsFor(t *testing.T) {
	s := newSite(t, "cp1: workflow: gated, cluster: main", "cp2: workflow: quick, cluster: main")
	s.edit("workflows:", "clusters: {main: {driver: etcd}}\nworkflows:")
	apply := s.command("apply --yes").start().awaits("waiting for cp1")
	assert.Contains(t, s.run(0, "status cp2").all(), "join cluster main")
	require.NoError(t, apply.Process.Signal(os.Interrupt))
	apply.exits(130)
}
