package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests are about a node that an operator could take for erased, though it isn't.

func TestASanitizeThatEndedUnseenIsDoneAgain(t *testing.T) {
	t.Parallel()
	l := newErasing(t, secureAll, drives("ata-security", "nvme-sanitize"))
	l.fault("w1", "disk-frozen", true)
	l.fault("w1", "erase-stalls", true)
	p := l.start(tearDown...)
	p.awaitOutput("nvme-sanitize-block 50%")
	p.kill()
	l.fault("w1", "erase-stalls", false)
	l.run(0, "power", "cycle", "w1", "--yes")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		read := l.start("exec", "w1", "--", "dd if=$(echo /dev/nvme*n1) of=/dev/null bs=512 count=1")
		<-read.ended
		assert.True(c, read.cmd.ProcessState.Success(), read.output())
	}, patience, patience/200)
	write(t, l.DiskPath("w1", "nvme-sanitize"), strings.Repeat(marker, erasedSize/len(marker)+1)[:erasedSize])
	l.fault("w1", "disk-frozen", false)
	l.run(0, tearDown...)
	requireErased(t, l.DiskPath("w1", "nvme-sanitize"))
}

func TestARetiredNodeIsErasedWhenItIsNamed(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.run(0, "apply", "--yes")
	l.run(0, tearDown...)
	plantMarkers(t, l.disk("w1", 2))
	l.edit("wipe: os", "wipe: {disks: os, method: secure}")
	assert.Contains(t, l.run(0, "teardown", "--all", "--plan"), "NOT securely erased")
	l.run(0, tearDown...)
	assert.Equal(t, map[string]string{"w1-1": "overwrite"}, outcomes(&l.site))

	l.edit("disks: os", "disks: all")
	l.run(0, tearDown...)
	requireErased(t, l.disk("w1", 2))
	assert.Contains(t, l.run(0, tearDown...), "already retired")
}

func TestANodeThatWasNeverBuiltIsErasedByATask(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.edit("wipe: os", secureAll)
	write(t, l.inventory, read(t, l.inventory)+"tasks: {erase: {steps: [{netboot: installer}, {"+secureAll+"}]}}\n")
	plantMarkers(t, l.disk("w1", 2))
	assert.Contains(t, l.run(0, tearDown...), "NOT erased, since rackhand built nothing on it")

	l.fault("w1", "kernel-panic", true)
	l.addKeys("w1", "timeouts: {boot: 1s}")
	l.run(1, "run", "erase", "w1", "--confirm", "w1")
	l.fault("w1", "kernel-panic", false)
	l.edit("boot: 1s", "boot: 30s")
	l.run(0, retryErase...)
	requireErased(t, l.disk("w1", 2))
}

func TestASecureEraseDoesNotPassOverAHalfThatWasAddedByHand(t *testing.T) {
	l := newMirror(t)
	l.edit("wipe: os", "wipe: {disks: os, method: secure}")
	l.run(0, "apply", "--yes")
	l.edit("{serial: w1-2}", "{serial: w1-3}")
	assert.Contains(t, l.run(1, tearDown...), "its hints choose w1-3")
	assert.Empty(t, erasures(&l.site))
}

func TestASelectorNeverWipesADiskThatIsNotPinned(t *testing.T) {
	l := newMirror(t)
	l.run(0, "apply", "--yes")
	require.NoError(t, l.SwapDisk("w1", "w1-1", "spare"))
	data := l.fill(l.disk("w1", 3))
	l.edit("[{serial: w1-1}", "[{serial: w1-3}")
	for range 2 {
		l.run(1, "teardown", "--all", "--confirm", "w1")
	}
	assert.Equal(t, data, l.checksum(l.disk("w1", 3)))
}

func TestForgetDoesNotStrandACD(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	run, _ := l.startHungBoot("apply", "--yes")
	run.kill()
	assert.Contains(t, l.run(3, "forget", "w1", "--yes"), "To eject it first")
}
