//go:build peers

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func peerWithSteps(t *testing.T, steps string) *peerSite {
	return newPeers(t, newSubnet(), "workflows:\n  base:\n    provision:\n"+steps, "w1: workflow: base")
}

func TestPeerAStepThatEndedWhileRackhandWasSuspendedHasNotTimedOut(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	p := peerWithSteps(t, fmt.Sprintf(`      - run: echo begun; until test -e open; do sleep 0.05; done; echo once >>trace
        timeout: %s`, timeout))
	apply := p.start("apply", "--yes")
	apply.awaitOutput("| begun")
	deadline := time.Now().Add(timeout)
	apply.suspend()
	write(t, p.file("w1", "open"), "")
	require.Eventually(t, func() bool {
		return read(t, p.file("w1", "trace")) != "" && time.Now().After(deadline)
	}, patience, 10*time.Millisecond)
	apply.resume()
	apply.exits(0)
	assert.Equal(t, "once\n", read(t, p.file("w1", "trace")))
}

func TestPeerAStoppedStepLeavesNoCopyRunning(t *testing.T) {
	t.Parallel()
	p := peerWithSteps(t, `      - run: timeout 60 flock -n lock sh -c 'echo locked; sleep 60'; exit $?`)
	for range 2 {
		apply := p.start("apply", "--yes")
		require.Eventually(t, func() bool {
			return strings.Contains(apply.output(), "| locked") || strings.Contains(apply.output(), "FAILED")
		}, patience, 10*time.Millisecond)
		require.NoError(t, apply.cmd.Process.Signal(os.Interrupt))
		apply.exits(130)
		assert.NoError(t, exec.Command("flock", "-n", p.file("w1", "lock"), "true").Run(), "the step still runs")
	}
}

func TestPeerAStepsOwnSignalsAndStreamsAreItsOwn(t *testing.T) {
	t.Parallel()
	p := peerWithSteps(t, `      - run: echo first; echo second >/dev/stderr; echo third
      - run: trap 'kill 0' EXIT; echo once >>trace`)
	apply := p.start("apply", "--yes")
	<-apply.ended
	assert.Regexp(t, `(?s)\| first.*\| second.*\| third`, apply.output())
	assert.Contains(t, apply.output(), "exit status 143")
	p.run(1, "apply", "--yes")
	assert.Equal(t, "once\n", read(t, p.file("w1", "trace")))
}
