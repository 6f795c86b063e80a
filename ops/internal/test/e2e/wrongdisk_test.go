package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMistypedHintDoesNotMoveThePin(t *testing.T) {
	l := newInstall(t, blank("w1"))
	data := l.fill(l.disk("w1", 2))
	l.run(0, "apply", "--yes")
	l.edit(`"w1-1"`, `"w1-2"`)
	l.requireStopped("w1", "error", l.run(1, "provision", "w1", "--confirm", "w1"), "w1-1", "w1-2")

	assert.Contains(t, l.run(0, "provision", "w1", "--plan"), "disk w1-2")
	assert.Contains(t, l.run(3, "provision", "--all", "--plan"), "which a selector doesn't erase")
	assert.NotContains(t, l.run(0, "teardown", "w1", "--plan"), "disk w1-2")
	l.edit(`"w1-2"`, `"w1-1"`)
	assert.NotContains(t, l.run(0, "provision", "w1", "--plan"), "disk w1-2")
	l.run(0, "teardown", "w1", "--confirm", "w1")
	assert.Equal(t, data, l.checksum(l.disk("w1", 2)))
}

func TestATeardownWhoseDiskIsGone(t *testing.T) {
	l := newInstall(t, blank("w1", "disk: {serial: null, model: Quick}"))
	l.run(0, "apply", "--yes")
	require.NoError(t, l.SwapDisk("w1", "w1-1", "spare"))
	spare := l.DiskPath("w1", "spare")
	data := l.fill(spare)
	assert.Contains(t, l.run(1, "teardown", "w1", "--confirm", "w1"), "nothing was written")
	assert.Contains(t, l.run(3, "retry", "w1", "--yes"), "disk spare")
	assert.Equal(t, data, l.checksum(spare))

	require.NoError(t, l.SwapDisk("w1", "w1-2", "w1-1"))
	assert.Contains(t, l.run(1, "retry", "w1", "--confirm", "w1"), "w1-1 is back")
	assert.Equal(t, data, l.checksum(spare))
	require.NoError(t, l.SwapDisk("w1", "w1-1", "w1-2"))
	l.run(1, "retry", "w1", "--confirm", "w1")

	l.run(0, "retry", "w1", "--confirm", "w1")
	assert.NotEqual(t, data, l.checksum(spare))
	assert.Contains(t, l.run(0, "provision", "w1", "--plan"), "disk spare")
}

func TestResumingAsksBeforeItEndsARunningSystem(t *testing.T) {
	node := blank("w1")
	node.Blank = false
	l := newInstall(t, node)
	l.run(1, "apply", "w1", "--yes")
	l.SetPower("w1", false)
	l.SetPower("w1", true)
	require.Eventually(t, func() bool {
		return l.command("exec", "w1", "--", "true").Run() == nil
	}, patience, patience/1000)
	starts := l.starts("w1")
	assert.Contains(t, l.run(3, "retry", "w1"), "ending the system that it runs now")
	assert.Equal(t, starts, l.starts("w1"))
}

func TestTheExamplePreseedRefusesWhatItCannotHonour(t *testing.T) {
	l := newInstall(t, blank("w1"))
	answer, err := filepath.Abs("../../../../examples/preseed/debian.cfg")
	require.NoError(t, err)
	l.edit("  profiles:\n", "  profiles:\n    debian: {kernel: boot/os.img.zst, answer: "+answer+"}\n",
		"- netboot: installer\n      - write_image:", "- netboot: debian\n      # write_image:")
	l.run(0, "provision", "w1", "--plan")
	l.edit(`serial: "w1-1"`, "max_size: 1TB")
	assert.Contains(t, l.run(3, "provision", "w1", "--confirm", "w1"),
		"debian.cfg refuses it: it chooses the disk by serial or path alone")
}

func TestASelectorDoesNotEraseAnAdoptedSystem(t *testing.T) {
	node := blank("w1")
	node.Blank, node.On = false, true
	l := newInstall(t, node)
	l.run(0, "adopt", "w1", "--yes")
	assert.Contains(t, l.run(3, "provision", "--all", "--confirm", "w1"), "To erase it: rackhand provision w1")
	assert.Zero(t, l.starts("w1"))
	assert.Contains(t, l.run(0, "provision", "w1", "--plan"), "erasing it")
}

func TestABondWithAMissingCardIsRefusedBeforeTheWrite(t *testing.T) {
	l := newInstall(t, blank("w1"))
	mac := `"` + l.MAC("w1") + `"`
	l.edit(mac, "["+mac+`, "00:00:5e:00:53:99"], boot: {bond: 802.3ad}`)
	assert.Contains(t, l.run(1, "apply", "--yes"), "its bond needs the card 00:00:5e:00:53:99")
	l.requireUntouched("w1", 1)
}
