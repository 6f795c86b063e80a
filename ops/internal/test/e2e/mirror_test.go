package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

const (
	bothDisks  = "mirror: [{serial: w1-1}, {serial: w1-2}]"
	mirrorKeys = "disk: {serial: null, " + bothDisks + "}"
)

// newMirror has a blank node w1, whose first two of three disks are to be a mirror.
func newMirror(t *testing.T) *labSite {
	node := blank("w1", mirrorKeys)
	node.Disks = append(node.Disks, lab.Disk{Size: diskSize})
	return newInstall(t, node)
}

func (l *labSite) hasTable(path string) bool { return read(l.t, path)[510:512] == "\x55\xaa" }

func (l *labSite) mdstat() string { return l.run(0, "exec", "w1", "--", "cat /proc/mdstat") }

func TestAMirrorFromBlankDisksToAnAlertAndBack(t *testing.T) {
	l := newMirror(t)
	data := l.fill(l.disk("w1", 3))
	assert.Contains(t, l.run(0, "--plan"),
		"a mirror of the disk with serial w1-1 and the disk with serial w1-2, if both are blank")
	l.run(0, "apply", "--yes")
	l.requireInstalled("w1", 2)
	assert.Contains(t, l.mdstat(), "[UU]")
	l.run(0, "status", "--check")

	l.fault("w1", "mirror-failed", true)
	assert.Regexp(t, `Alert on w1: RAID md127 is degraded: it has 1 of 2 disks, sd.1 has failed`,
		l.run(2, "status", "--check"))
	assert.Contains(t, l.run(0, "status", "-l", "alert=true"), "ready (alert)")
	console := atTerminal(t, l.command())
	console.awaits("RAID md127 is degraded", 1)
	console.types("q")
	console.ends()
	l.run(0, "events", "w1", "--ack", "--yes")
	assert.Contains(t, l.run(0, "status", "--json"), "is degraded")
	l.fault("w1", "mirror-failed", false)
	l.run(0, "status", "--check")

	assert.Contains(t, l.run(3, "provision", "--all", "--yes"), "the mirror of disks w1-1 and w1-2, erasing both")
	l.run(0, "provision", "--all", "--confirm", "w1")
	assert.Contains(t, l.run(3, "teardown", "w1", "--yes"), "the mirror of disks w1-1 and w1-2")
	l.run(0, "teardown", "w1", "--confirm", "w1")
	for _, number := range []int{1, 2} {
		content := read(t, l.disk("w1", number))
		assert.False(t, strings.Contains(content, gptMark), "a table is left")
		assert.False(t, strings.Contains(content, "any:root"), "a RAID superblock is left")
	}
	assert.Equal(t, data, l.checksum(l.disk("w1", 3)))
}

func TestAMirrorIsRefusedWhole(t *testing.T) {
	t.Parallel()
	for want, second := range map[string]string{
		"w1-3) is not blank":                         "{serial: w1-3}",
		"both entries of the mirror choose":          "{model: Quick}",
		"the mirror's second disk: no disk matches":  "{serial: typo}",
		"the mirror's second disk: 3 disks match th": "{min_size: 1MB}",
	} {
		t.Run(second, func(t *testing.T) {
			l := newMirror(t)
			data := l.fill(l.disk("w1", 3))
			l.edit("{serial: w1-2}", second)
			l.requireStopped("w1", "error", l.run(1, "apply", "--yes"), want)
			l.requireUntouched("w1", 1)
			assert.Equal(t, data, l.checksum(l.disk("w1", 3)))
		})
	}
}

func TestAnUnfinishedMirrorIsResumedUnlessAHalfHoldsOtherData(t *testing.T) {
	t.Parallel()
	t.Run("killed", func(t *testing.T) {
		l := newMirror(t)
		l.startWriting().kill()
		l.unplug("w1")
		assert.False(t, l.hasTable(l.disk("w1", 1)) || l.hasTable(l.disk("w1", 2)))
		assert.Contains(t, l.run(0, "--plan"), "disks w1-1 and w1-2, over its own unfinished install")
		l.run(0, "apply", "--yes")
		assert.Contains(t, l.mdstat(), "[UU]")
	})
	t.Run("written", func(t *testing.T) {
		l := newMirror(t)
		l.stopBeforeBoot()
		l.run(1, "apply", "--yes")
		l.unplug("w1")
		l.run(1, "retry", "w1", "--yes")
		assert.Contains(t, l.status().node("w1").Reason, "7")
		l.unplug("w1")
		first, second := l.checksum(l.disk("w1", 1)), l.scribble(l.disk("w1", 2), 17*mebibyte)
		l.requireStopped("w1", "error", l.run(1, "retry", "w1", "--yes"), "w1-2", "rackhand provision w1")
		assert.Equal(t, first, l.checksum(l.disk("w1", 1)))
		assert.Equal(t, second, l.checksum(l.disk("w1", 2)))
	})
}

func TestFromOneDiskToAMirrorAndBack(t *testing.T) {
	l := newMirror(t)
	l.edit(mirrorKeys, "disk: {serial: w1-1}")
	l.run(0, "apply", "--yes")
	data := l.fill(l.disk("w1", 2))

	l.edit("disk: {serial: w1-1}", mirrorKeys)
	l.requireNothingToDo()
	assert.Contains(t, l.run(3, "provision", "--all", "--confirm", "w1"), "which a selector doesn't erase")
	assert.Contains(t, l.run(3, "provision", "w1", "--yes"), "serial w1-2, in place of disk w1-1, erasing both")
	assert.Equal(t, data, l.checksum(l.disk("w1", 2)))
	l.run(0, "provision", "w1", "--confirm", "w1")
	assert.Contains(t, l.mdstat(), "[UU]")

	l.edit(mirrorKeys, "disk: {serial: w1-1}")
	assert.Contains(t, l.run(1, "provision", "w1", "--confirm", "w1"), "w1-2) is still half of the old mirror")
	require.True(t, l.hasTable(l.disk("w1", 1)) && l.hasTable(l.disk("w1", 2)))
	l.edit("      - write_image:", "      - wipe: os\n      - write_image:")
	l.run(0, "provision", "w1", "--confirm", "w1")
	assert.False(t, l.hasTable(l.disk("w1", 2)))
	assert.NotContains(t, l.mdstat(), "md127")
	assert.NotContains(t, l.run(0, "teardown", "w1", "--plan"), "w1-2")
}

func TestAMistypedHalfIsNotWritten(t *testing.T) {
	l := newMirror(t)
	data := l.fill(l.disk("w1", 3))
	l.run(0, "apply", "--yes")
	l.edit("{serial: w1-2}", "{serial: w1-3}")
	assert.Contains(t, l.run(1, "provision", "w1", "--confirm", "w1"), "the plan named disk w1-1 and w1-2")
	l.run(0, "teardown", "w1", "--confirm", "w1")
	assert.False(t, l.hasTable(l.disk("w1", 2)))
	assert.Equal(t, data, l.checksum(l.disk("w1", 3)))

	// It was meant after all.
	assert.Contains(t, l.run(3, "provision", "w1", "--yes"), "the mirror of disks w1-1 and w1-3, erasing both")
	l.run(0, "provision", "w1", "--confirm", "w1")
	assert.Contains(t, l.mdstat(), "[UU]")
}

func TestAReplacedHalf(t *testing.T) {
	t.Parallel()
	replace := func(t *testing.T) *labSite {
		l := newMirror(t)
		l.run(0, "apply", "--yes")
		require.NoError(t, l.SwapDisk("w1", "w1-1", "spare"))
		l.SetPower("w1", true)
		l.awaitState("ready", "w1")
		assert.Contains(t, l.run(2, "status", "--check"), "it has 1 of 2 disks")
		return l
	}
	t.Run("provision", func(t *testing.T) {
		l := replace(t)
		l.edit("[{serial: w1-1}", "[{serial: spare}")
		l.run(0, "provision", "w1", "--confirm", "w1")
		l.run(0, "status", "--check")
		assert.Contains(t, l.run(0, "teardown", "w1", "--plan"), "the mirror of disks spare and w1-2")
	})
	t.Run("teardown", func(t *testing.T) {
		l := replace(t)
		data := l.fill(l.DiskPath("w1", "spare"))
		assert.Contains(t, l.run(1, "teardown", "w1", "--confirm", "w1"), "w1-2) is left of its mirror")
		require.True(t, l.hasTable(l.disk("w1", 2)))
		l.edit(mirrorKeys, "disk: {serial: w1-2}")
		l.run(0, "teardown", "w1", "--confirm", "w1")
		assert.False(t, l.hasTable(l.disk("w1", 2)))
		assert.Equal(t, data, l.checksum(l.DiskPath("w1", "spare")))
	})
}

func TestWhatCannotBootFromAMirrorIsRefusedInThePlan(t *testing.T) {
	l := newMirror(t)
	image := make([]byte, 2*mebibyte)
	copy(image[446:], "\x00\x00\x00\x00\x83\x00\x00\x00\x00\x08\x00\x00\x00\x08\x00\x00")
	copy(image[510:], "\x55\xaa")
	write(t, l.path("other.img"), string(image))
	l.edit("      - write_image:", "      - write_image: other.img\n      # write_image:")
	assert.Contains(t, l.run(3, "apply", "--yes"), "it can't boot from a mirror")

	write(t, l.path("answers"), "none")
	l.edit("  profiles:\n", "  profiles:\n    debian: {kernel: other.img, answer: answers}\n",
		"- netboot: installer\n      - write_image: other.img", "- netboot: debian")
	assert.Contains(t, l.run(3, "provision", "w1", "--confirm", "w1"), "which only write_image sets up")
	assert.Zero(t, l.starts("w1"))
}
