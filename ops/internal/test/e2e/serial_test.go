package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

func TestAFailedBootShowsItsLastScreen(t *testing.T) {
	l := newInstall(t, blank("w1", "timeouts: {boot: 6s}"), blank("held"), blank("off"))
	l.fault("w1", "kernel-panic", true)
	l.fault("held", "console-held", true)
	l.fault("off", "console-off", true)
	l.requireStopped("w1", "unhealthy", l.run(1, "apply", "--yes"), `its console last showed "Kernel panic`)
	log := l.run(0, "logs", "w1")
	assert.Regexp(t, `(?s)serial: rackhand-lab firmware\n.*serial: Kernel panic[^\n]*\n[^\n]*FAILED`, log)
	assert.NotContains(t, log, "[1m")
	assert.False(t, l.ConsoleInUse("w1"))

	l.requireInstalled("off", 2)
	l.requireInstalled("held", 2)
	assert.Contains(t, l.ActiveFaults("held"), "console-held", "it was not taken")
	assert.Contains(t, l.run(0, "logs", "held"), "someone else has the serial console]")
}

func TestAnOperatorTakesTheConsoleFromAnInstall(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.fault("w1", "no-boot", true)
	logged := func(text string) {
		t.Helper()
		for deadline := time.Now().Add(patience); !strings.Contains(l.run(0, "logs", "w1"),
			text); time.Sleep(100 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "the log never had %q", text)
		}
	}
	apply := l.start("apply", "--yes")
	logged("serial: Testing memory")
	refusal := l.run(3, "console", "w1")
	assert.Contains(t, refusal, "records an install")
	assert.Contains(t, refusal, "rackhand logs -f w1")

	console := l.start("console", "w1", "--yes")
	console.awaitOutput("Connected")
	logged("taken by someone else")
	l.fault("w1", "no-boot", false)
	console.awaitOutput("Booting from the disk")
	apply.exits(0)
	assert.True(t, l.ConsoleInUse("w1"), "the install's end leaves it to the operator")
	l.requireInstalled("w1", 2)
}

func TestRedfishHasNoSerialConsole(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, []lab.Node{{Name: "w1", Redfish: true}})
	assert.Regexp(t, `w1: there is no serial console over Redfish.*console: ipmi`, l.run(3, "console", "w1"))
}
