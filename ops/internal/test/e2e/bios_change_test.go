package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rackhand/rackhand/examples/lab"
)

const wantsBIOS = "defaults: {timeouts: {power: 3s}, hardware: {bios: {LogicalProc: Enabled}}}\n"

func overRedfish(list []lab.Node) []lab.Node {
	for i := range list {
		list[i].Redfish = true
	}
	return list
}

// newBIOSPool is workers in service, whose inventory has just come to want another BIOS setting.
func newBIOSPool(t *testing.T, workflows string, names ...string) *labSite {
	t.Parallel()
	l := newLab(t, workflows+withPool+wantsBIOS, overRedfish(nodes(pooled, names...)))
	l.run(0, "apply", "--yes")
	l.requireServing(0)
	l.edit("LogicalProc: Enabled", "LogicalProc: Disabled")
	return l
}

// keepWriting writes through any member until it is stopped, and then returns the longest time without a write.
func (l *labSite) keepWriting() (stop func() time.Duration) {
	var endpoints []string
	for _, name := range l.Nodes() {
		endpoints = append(endpoints, l.EtcdEndpoint(name))
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	require.NoError(l.t, err)
	ctx, cancel := context.WithCancel(l.t.Context())
	var writer sync.WaitGroup
	var longest time.Duration
	writer.Go(func() {
		defer client.Close()
		for last := time.Now(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			attempt, done := context.WithTimeout(ctx, time.Second)
			_, err := client.Put(attempt, "beat", "")
			done()
			longest = max(longest, time.Since(last))
			if err == nil {
				last = time.Now()
			}
		}
	})
	return func() time.Duration { cancel(); writer.Wait(); return longest }
}

func TestABIOSChangeRollsThroughThreeVoters(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster+wantsBIOS, overRedfish(voters("cp1", "cp2", "cp3")))
	l.run(0, "apply", "--yes")
	l.put("cp1", "kept")
	members, _ := l.members("cp1")
	l.edit("LogicalProc: Enabled", "LogicalProc: Disabled")
	assert.Regexp(t, `Drift on cp\[1-3\]: .*LogicalProc`, l.run(2, "status", "--check"))
	assert.Contains(t, l.run(2, "--plan", "--detailed-exitcode"), "LogicalProc from Enabled to Disabled")
	l.run(3, "apply")

	order, stop := l.leaderLast("cp1", "cp2", "cp3"), l.keepWriting()
	assert.Equal(t, order, l.roll(0, "apply", "--max-unavailable", "3"), "one voter is out at a time")
	t.Log("the longest time without a write:", stop())
	for _, name := range l.Nodes() {
		assert.Equal(t, "Disabled", l.BIOS(name, "LogicalProc"))
		assert.Equal(t, 2, l.starts(name))
	}
	after, _ := l.members("cp1")
	assert.Equal(t, fmt.Sprint(members), fmt.Sprint(after))
	assert.Equal(t, "kept", l.get("cp3"))
	l.run(0, "status", "--check")
	l.requireNothingToDo()

	l.edit("LogicalProc: Disabled", "LogicalProc: Enabled")
	l.SetPower("cp3", false)
	l.awaitVoters(3, 2)
	assert.Contains(t, l.run(3, "apply", "cp1", "--yes"), "quorum needs 2")
	assert.NotContains(t, l.run(0, "bios", "cp1"), "Enabled", "nothing was staged")
}

func TestABIOSChangeThatIsDroppedEndsInAnError(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	l.fault("w1", "redfish-bios-dropped", true)
	assert.Contains(t, l.run(1, "apply", "--yes"), "its BMC took the change, but after a restart")
	assert.Equal(t, "error", l.status().node("w1").State)
	assert.False(t, l.inPool("w1"))
	l.run(1, "apply", "--yes")
	assert.Equal(t, []int{2, 1}, []int{l.starts("w1"), l.starts("w2")})

	l.fault("w1", "redfish-bios-dropped", false)
	l.run(0, "retry", "w1", "--yes")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "Disabled", l.BIOS("w1", "LogicalProc"))
	l.awaitState("ready", "w1", "w2")
}

func TestABIOSChangeWorksWithEachVendorsWays(t *testing.T) {
	for _, way := range []string{"apply-time", "jobs", "no-reboot", "no-registry", "pending-all", "pending-none"} {
		t.Run(way, func(t *testing.T) {
			l := newBIOSPool(t, counted, "w1", "w2")
			for _, name := range l.Nodes() {
				l.fault(name, "redfish-bios-"+way, true)
			}
			assert.Equal(t, []string{"w1", "w2"}, l.roll(0, "apply"))
			assert.Equal(t, "Disabled", l.BIOS("w2", "LogicalProc"))
			l.requireServing(1)
			l.requireNothingToDo()
		})
	}
}

func TestABIOSChangeThatCannotBeMadeCostsNoService(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	l.fault("w1", "redfish-bios-job-pending", true)
	assert.Contains(t, l.run(3, "apply", "--yes"), "takes no BIOS change while")
	l.fault("w1", "redfish-bios-job-pending", false)
	l.edit("LogicalProc: Disabled", "LogicalProc: Off")
	assert.Contains(t, l.run(3, "apply", "--yes"), "Disabled", "it lists the values that there are")
	l.edit("LogicalProc: Off", "LogicalPorc: Disabled")
	assert.Contains(t, l.run(3, "apply", "--yes"), "LogicalPorc")
	l.edit("LogicalPorc: Disabled", "LogicalProc: Enabled")
	l.requireServing(0)
}

func TestThePlanListsOtherPeoplesPendingBIOSChanges(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	require.NoError(t, l.StageBIOS("w2", "ProcVirtualization", "Enabled"))
	const note = "w2: its next start also applies BIOS changes that somebody else has staged: ProcVirtualization=Enabled"
	assert.Contains(t, l.run(0, "reboot", "w2", "--plan"), note)
	assert.Contains(t, l.run(0, "--plan", "--out", l.path("plan.json")), note)

	require.NoError(t, l.StageBIOS("w1", "ProcVirtualization", "Enabled"))
	l.run(3, "apply", "--from", l.path("plan.json"), "--yes")
	assert.Equal(t, []int{1, 1}, []int{l.starts("w1"), l.starts("w2")})
}

func TestABIOSSettingThatDependsOnAnotherTakesASecondRestart(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	l.edit("LogicalProc: Disabled", "ProcVirtualization: Enabled, SriovGlobalEnable: Enabled")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "Enabled", l.BIOS("w2", "SriovGlobalEnable"))
	l.requireServing(2)
}

func TestANodeIsDrainedOnceForItsBIOSAndItsConfigureSteps(t *testing.T) {
	l := newBIOSPool(t, "workflows: {base: {configure: [{run: echo one >>trace}]}}\n", "w1", "w2")
	l.edit("echo one", "echo two")
	assert.Equal(t, 1, strings.Count(l.run(0, "apply", "--yes"), "w1: withdraw"))
	assert.Equal(t, "one\ntwo\n", l.trace("w2"))
	assert.Equal(t, "Disabled", l.BIOS("w2", "LogicalProc"))
	l.requireServing(1)
}

func TestAKilledBIOSChangeIsFinished(t *testing.T) {
	for _, moment := range []string{"w1: stage BIOS", "w1: withdraw", "w1: restart", "w1: wait for SSH"} {
		t.Run(moment, func(t *testing.T) {
			l := newBIOSPool(t, counted, "w1", "w2")
			p := l.start("apply", "--yes")
			p.awaitOutput(moment)
			p.kill()
			l.run(0, "apply", "--yes")
			for _, name := range l.Nodes() {
				assert.Equal(t, "Disabled", l.BIOS(name, "LogicalProc"))
				assert.True(t, l.inPool(name))
			}
			l.requireNothingToDo()
		})
	}
}

func TestANewNodesBIOSIsSetBeforeItsInstall(t *testing.T) {
	l := newInstall(t, overRedfish([]lab.Node{blank("w1", "hardware: {bios: {LogicalProc: Disabled}}")})...)
	l.fault("w1", "redfish-bios-dropped", true)
	l.addKeys("w1", "timeouts: {boot: 3s}")
	l.run(1, "apply", "--yes")
	l.requireUntouched("w1", 1)

	l.fault("w1", "redfish-bios-dropped", false)
	l.edit("boot: 3s", "boot: 30s")
	l.run(0, "retry", "w1", "--yes")
	assert.Equal(t, "Disabled", l.BIOS("w1", "LogicalProc"))
	l.awaitState("ready", "w1")
}

func TestFirmwareIsComparedAndNeverChanged(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, overRedfish(nodes(`workflow: base, hardware: {firmware: {BIOS: "1.13.2"}}`, "w1")))
	l.run(0, "apply", "--yes")
	l.run(0, "status", "--check")
	l.edit("1.13.2", "1.14.0")
	assert.Regexp(t, `Drift on w1: .*1\.13\.2.*1\.14\.0`, l.run(2, "status", "--check"))
	assert.Contains(t, l.run(0, "--plan", "--detailed-exitcode"), "rackhand flashes nothing")
	assert.Contains(t, l.run(0, "status", "-l", "drift=true"), "w1")
}

func TestAMachineWithAnotherSerialThanTheInventorysIsRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base, hardware: {serial: OTHER}", "w1"))
	for _, args := range [][]string{{"apply"}, {"power", "on", "w1"}} {
		assert.Contains(t, l.run(3, append(args, "--yes")...), "OTHER")
	}
	assert.Zero(t, l.starts("w1"))
}

func TestABIOSSettingThatKeepsTheSystemDownCanBeUndone(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	reaches := func(value string) {
		require.Eventually(t, func() bool { return l.BIOS("w1", "LogicalProc") == value }, patience, patience/1000)
	}
	l.fault("w1", "slow-power", true)
	p := l.start("apply", "--yes")
	p.awaitOutput("w1: restart")
	l.fault("w1", "ssh-dead", true)
	reaches("Disabled")
	p.kill()

	l.edit("LogicalProc: Disabled", "LogicalProc: Enabled")
	p = l.start("apply", "--yes")
	reaches("Enabled")
	l.fault("w1", "ssh-dead", false)
	p.exits(0)
	l.awaitState("ready", "w1", "w2")
}

func TestAStagedBIOSChangeThatIsTakenBackIsNotAppliedInSilence(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		t.Run(fmt.Sprint("the BMC hides it: ", hidden), func(t *testing.T) {
			l := newBIOSPool(t, counted, "w1", "w2")
			l.fault("w1", "redfish-bios-pending-none", hidden)
			l.fault("w1", "ignore-soft-off", true)
			l.edit("power: 3s", "power: 1h")
			p := l.start("apply", "--yes")
			p.awaitOutput("w1: restart")
			p.kill()
			l.fault("w1", "ignore-soft-off", false)

			l.edit("{LogicalProc: Disabled}", "{}", "power: 1h", "power: 3s")
			assert.Contains(t, l.run(0, "apply", "--yes"), "applies LogicalProc=Disabled, which rackhand staged")
			assert.Contains(t, l.run(2, "status", "--check"), "LogicalProc is staged as Disabled")

			l.edit("bios: {}", "bios: {LogicalProc: Enabled}")
			assert.Contains(t, l.run(0, "apply", "--yes"), "LogicalProc back to Enabled")
			assert.Equal(t, "Enabled", l.BIOS("w1", "LogicalProc"))
			assert.Equal(t, 2, l.starts("w1"))
			l.run(0, "status", "--check")
		})
	}
}

func TestEachChangeHasItsOwnCanary(t *testing.T) {
	t.Parallel()
	l := newLab(t, "workflows: {base: {}, db: {configure: [{run: echo one}]}}\n"+wantsBIOS, overRedfish(slices.Concat(
		nodes("workflow: base", "a1"), nodes("workflow: db", "b1", "b2"),
		nodes("workflow: base, hardware: {bios: {QuietBoot: true}}", "c1", "c2"))))
	l.run(0, "apply", "--yes")
	l.edit("echo one", "echo two", "LogicalProc: Enabled", "LogicalProc: Disabled")
	plan := l.run(0, "apply", "--plan", "--max-unavailable", "3")
	for _, name := range []string{"a1", "b1", "c1"} {
		assert.Contains(t, plan, name+", canary")
	}
}

func TestAHeldNodesBIOSChangeCanBeRetried(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	l.fault("w1", "redfish-bios-dropped", true)
	l.run(1, "apply", "--yes")
	assert.Contains(t, l.run(0, "provision", "w2", "--plan", "--force", "pools"), "although a rollout has stopped at w1")
	assert.NotContains(t, l.run(1, "apply", "w2", "--yes"), "retry w2")
	l.run(0, "drain", "w1", "--yes")
	l.fault("w1", "redfish-bios-dropped", false)
	l.run(0, "retry", "w1", "--yes")
	assert.Equal(t, "Disabled", l.BIOS("w1", "LogicalProc"))
	assert.False(t, l.inPool("w1"))
}

func TestAPoolComesBackFromAPowerCutBeforeItIsChanged(t *testing.T) {
	l := newBIOSPool(t, counted, "w1", "w2")
	l.SetPower("w1", false)
	l.SetPower("w2", false)
	assert.Contains(t, l.run(0, "apply", "--yes"), "changed by the next apply")
	l.awaitState("ready", "w1", "w2")
	assert.Equal(t, []string{"w1", "w2"}, l.roll(0, "apply"))
}
