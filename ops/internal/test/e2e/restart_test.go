package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

func withoutBMC(names ...string) (list []lab.Node) {
	for _, name := range names {
		list = append(list, lab.Node{Name: name, Keys: pooled + ", bmc: null", On: true})
	}
	return list
}

func (l *labSite) bootID(node string) string {
	l.t.Helper()
	var id string
	require.Eventually(l.t, func() bool {
		out, err := l.command("exec", node, "--yes", "--", "cat /proc/sys/kernel/random/boot_id").Output()
		id = string(out)
		return err == nil
	}, patience, 50*time.Millisecond)
	return id
}

// stallReboot starts a reboot, and returns once the node is stuck in it.
func (l *labSite) stallReboot(node string, args ...string) *process {
	l.t.Helper()
	l.fault(node, "no-boot", true)
	reboot := l.start(append(args, "--yes")...)
	require.Eventually(l.t, func() bool {
		return l.command("exec", node, "--yes", "--", "true").Run() != nil
	}, patience, 50*time.Millisecond)
	return reboot
}

func TestANodeWithNoBMCRebootsOverSSH(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, withoutBMC("w1", "w2"))
	l.run(0, "apply", "--yes")
	first, second := l.bootID("w1"), l.bootID("w2")
	assert.Contains(t, l.run(0, "reboot", "--all", "--plan"), "reboot over SSH")

	l.stallReboot("w1", "reboot", "--all").kill()
	assert.False(t, l.inPool("w1"))
	assert.NotContains(t, l.run(0, "reboot", "--resume", "w1", "--plan"), "reboot over SSH", "while it boots")
	l.fault("w1", "no-boot", false)
	rebooted := l.bootID("w1")
	assert.NotEqual(t, first, rebooted)
	assert.Equal(t, second, l.bootID("w2"))

	assert.Equal(t, []string{"w1", "w2"}, l.roll(0, "reboot", "--resume"))
	assert.Equal(t, rebooted, l.bootID("w1"), "it has had its restart")
	assert.NotEqual(t, second, l.bootID("w2"))
	assert.True(t, l.inPool("w1") && l.inPool("w2"))
	assert.Empty(t, l.roll(0, "reboot", "--resume"))
}

func TestARebootOverSSHOutlastsAnOutageOfTheJumpHost(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, withoutBMC("w1", "w2"))
	l.run(0, "apply", "--yes")
	jump := l.behindJump()
	reboot := l.stallReboot("w1", "reboot", "w1")
	jump.SetDown(true)
	reboot.awaitOutput("waiting for jump host")
	l.fault("w1", "no-boot", false)
	require.Eventually(t, func() bool {
		return l.command("exec", "w1", "--no-jump", "--yes", "--", "true").Run() == nil
	}, patience, 50*time.Millisecond)
	jump.SetDown(false)
	reboot.exits(0)
	assert.True(t, l.inPool("w1"))
}

func TestAnOutageOfTheJumpHostDoesNotRepeatARestart(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "w1"))
	l.run(0, "apply", "--yes")
	l.addKeys("w1", "timeouts: {power: 4s}")
	jump := l.behindJump()
	l.fault("w1", "slow-power", true)
	reboot := l.start("reboot", "w1", "--yes")
	require.Eventually(t, func() bool { return l.Stats("w1").PowerOns == 2 }, patience, time.Millisecond)
	jump.SetDown(true)
	reboot.awaitOutput("waiting for jump host")
	jump.SetDown(false)
	reboot.exits(0)
	assert.Equal(t, 1, l.Stats("w1").PowerOffs)
}

// killedWhileOff leaves a reboot as one that was killed between the node's shutdown and its power-on.
func (l *labSite) killedWhileOff(node string, args ...string) {
	l.t.Helper()
	l.fault(node, "no-boot", true)
	before := l.Stats(node).PowerOffs
	reboot := l.start(append(args, "--yes")...)
	require.Eventually(l.t, func() bool { return l.Stats(node).PowerOffs > before }, patience, time.Millisecond)
	reboot.kill()
	l.SetPower(node, false)
	l.fault(node, "no-boot", false)
}

func TestANodeThatWasLeftOffHasHadItsRestart(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withPool, nodes(pooled, "w1", "w2"))
	l.run(0, "apply", "--yes")
	for _, back := range []func(){
		func() { l.run(0, "reboot", "--resume", "--yes") },
		func() { l.run(0, "apply", "--yes") },
		func() { l.SetPower("w1", true); l.bootID("w1") },
	} {
		l.killedWhileOff("w1", "reboot", "w1")
		back()
		assert.NotContains(t, l.run(0, "reboot", "--resume", "--yes"), "shut down")
		assert.True(t, l.inPool("w1"))
		assert.Empty(t, l.roll(0, "reboot", "--resume"))
	}
}

func TestAResumedRebootKeepsAHold(t *testing.T) {
	t.Parallel()
	l := newRing(t, "", []string{"db1", "db2", "db3"})
	l.run(0, "apply", "--yes")
	l.run(0, "drain", "db1", "--yes")
	held := l.status().node("db1").State
	l.killedWhileOff("db1", "reboot", "db1")
	assert.NotContains(t, l.run(0, "reboot", "--resume", "db1", "--yes"), "lift its hold")
	assert.Equal(t, held, l.status().node("db1").State)
	l.awaitVoters(3, 3)
}
