package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

// bothProtocols has the IPMI nodes i1 and i2, and the Redfish nodes r1 and r2.
func bothProtocols(t *testing.T) *labSite {
	const keys, impatient = "workflow: base", "workflow: base, timeouts: {power: 3s}"
	return newLab(t, "", []lab.Node{
		{Name: "i1", Keys: keys}, {Name: "i2", Keys: impatient},
		{Name: "r1", Keys: keys, Redfish: true}, {Name: "r2", Keys: impatient, Redfish: true},
	})
}

func TestBMCResetSucceedsOnlyIfTheBMCGoesAndComesBack(t *testing.T) {
	t.Parallel()
	l := bothProtocols(t)
	l.SetPower("i1", true)
	l.fault("i2", "bmc-ignore-reset", true)
	l.fault("r2", "bmc-ignore-reset", true)
	l.behindJump()
	l.run(3, "bmc", "reset", "i1")
	said := l.run(1, "bmc", "reset", "--all", "--yes")
	assert.Contains(t, said, "Done: i1,r1")
	assert.Regexp(t, `i2: FAILED: .*went on answering for 3s`, said)
	assert.Regexp(t, `r2: FAILED: .*went on answering for 3s`, said)
	assert.True(t, l.Powered("i1"))
	for _, node := range l.Nodes() {
		assert.Zero(t, l.Stats(node).FailedLogins+l.Stats(node).PowerOffs+l.Stats(node).Cycles, node)
	}
}

func TestAHungBMCIsGotRoundAndRestartedThroughItsHost(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", []lab.Node{
		{Name: "i1", Keys: "workflow: base"}, {Name: "r1", Keys: "workflow: base", Redfish: true},
	})
	l.run(0, "apply", "--yes")
	l.fault("i1", "bmc-hung", true)
	l.fault("r1", "bmc-hung", true)
	l.edit("bmc: 3s", "bmc: 1s")
	assert.Contains(t, l.run(3, "bmc", "reset", "i1", "--yes"), "rackhand bmc reset i1 --in-band")
	assert.Contains(t, l.run(3, "reboot", "i1", "--yes"), "--via ssh")

	bootID := func() string { return l.run(0, "exec", "i1", "--", "cat /proc/sys/kernel/random/boot_id") }
	before := bootID()
	l.fault("i1", "no-boot", true)
	first := l.start("reboot", "--all", "--via", "ssh", "--yes")
	first.awaitOutput("i1: reboot over SSH")
	require.Eventually(t, func() bool { return l.start("exec", "i1", "--", "true").failed() },
		time.Minute, 50*time.Millisecond)
	first.kill()
	resumed := l.start("reboot", "--resume", "--via", "ssh", "--yes")
	resumed.awaitOutput("i1: wait for SSH")
	l.fault("i1", "no-boot", false)
	said := resumed.exits(0).output()
	assert.NotContains(t, said, "i1: reboot over SSH")
	assert.Contains(t, said, "r1: reboot over SSH")
	assert.NotEqual(t, before, bootID())

	l.edit("bmc: 1s", "bmc: 3s")
	l.run(0, "bmc", "reset", "--all", "--in-band", "--yes")
	assert.Equal(t, "i1 on\nr1 on\n", l.run(0, "power", "status"))
}

func (p *process) failed() bool {
	<-p.ended
	return !p.cmd.ProcessState.Success()
}

func TestEventsAreSavedBeforeTheyAreCleared(t *testing.T) {
	t.Parallel()
	l := bothProtocols(t)
	for _, node := range l.Nodes() {
		l.fault(node, "psu-failed", true)
	}
	l.fault("i1", "bmc-late-event", true)
	l.fault("i2", "bmc-ignore-clear", true)
	l.fault("r2", "bmc-ignore-clear", true)
	l.run(4, "events", "--clear", "--yes")
	l.run(4, "events", "i1", "--clear", "--ack")
	l.run(4, "events", "i1", "--plan")
	l.run(3, "events", "i1", "--clear", "--yes", "--read-only")
	l.run(0, "events", "i1", "--clear", "--plan")

	said := l.run(1, "events", "--all", "--clear", "--yes")
	assert.Contains(t, said, "Done: i1,r1")
	assert.Regexp(t, `i2: FAILED: .*still has the old entries`, said)
	assert.Regexp(t, `r2: FAILED: .*still has the old entries`, said)
	assert.Contains(t, said, "r1: its BMC can't hold its log still")
	assert.NotContains(t, l.run(0, "events", "i1", "r1"), "critical")
	for _, command := range []string{"logs", "history"} {
		kept := l.run(0, command, "i1", "r1")
		assert.Contains(t, kept, "PSU 2 has failed", command)
		assert.Equal(t, 1, strings.Count(kept, "PSU 2: failed"), command)
		assert.Contains(t, kept, "uncorrectable error", "the entry that came in between is in the "+command)
	}
}

func TestAnAcknowledgedAlertIsSilentUntilSomethingNewHappens(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", []lab.Node{
		{Name: "i1", Keys: "workflow: base"}, {Name: "r1", Keys: "workflow: base", Redfish: true},
	})
	l.run(0, "apply", "--yes")
	set := func(fault string, on bool) {
		l.fault("i1", fault, on)
		l.fault("r1", fault, on)
	}
	set("psu-failed", true)
	l.run(2, "status", "--check")
	l.run(0, "events", "--all", "--ack")
	assert.Contains(t, l.run(0, "status", "--check"), "Acknowledged on r1: PSU 2")

	set("memory-error", true)
	said := l.run(2, "status", "--check")
	assert.Equal(t, 2, strings.Count(said, "Alert on"), said)
	l.run(0, "events", "--all", "--ack")
	l.run(0, "status", "--check")

	set("psu-failed", false)
	set("psu-failed", true)
	l.run(0, "events", "--all", "--clear", "--yes")
	said = l.run(2, "status", "--check")
	assert.Contains(t, said, "Alert on i1: PSU 2")
	assert.Contains(t, said, "Alert on r1: PSU 2")
}

func TestARedfishNodesBootIsRecordedOverIPMI(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", []lab.Node{
		{Name: "r1", Keys: "workflow: base", Enclosure: "e"}, {Name: "r2", Keys: "workflow: base", Enclosure: "e"},
	})
	l.edit(`bmc: {address: "redfish`, fmt.Sprintf(`bmc: {console: "ipmi:%d", address: "redfish`, l.IPMIPort()))
	l.run(0, "apply", "--yes")
	l.fault("r1", "no-boot", true)
	reboot := l.start("reboot", "r1", "--yes")
	require.Eventually(t, func() bool { return l.ConsoleInUse("r1") }, time.Minute, 20*time.Millisecond)
	l.fault("r1", "no-boot", false)
	reboot.exits(0)
	assert.Contains(t, l.run(0, "logs", "r1"), "serial: Testing memory")
	assert.Contains(t, l.run(1, "console", "r2"), "IPMI on its BMC leads to")
}
