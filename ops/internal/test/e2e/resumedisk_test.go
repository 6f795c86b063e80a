package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scribble puts a little data on a disk, and returns the disk's checksum.
func (l *labSite) scribble(path string, at int64) string {
	disk, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(l.t, err)
	defer disk.Close()
	_, err = disk.WriteAt([]byte("precious"), at)
	require.NoError(l.t, err)
	return l.checksum(path)
}

// unplug leaves no writer running on the node, and its disk at full speed.
func (l *labSite) unplug(node string) {
	l.SetPower(node, false)
	l.fault(node, "slow-disk", false)
}

// stopBeforeBoot adds a step after the write, which fails until it is given another command.
func (l *labSite) stopBeforeBoot() {
	l.edit("      - boot: disk\n", "      - {name: gate, run: exit 7}\n      - boot: disk\n")
}

func TestOtherDataOnAnUnfinishedInstallIsKept(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]int64{"start": 0, "middle": 17*mebibyte + 99, "end": diskSize - 8} {
		t.Run(name, func(t *testing.T) {
			l := newInstall(t, blank("w1"))
			l.startWriting().kill()
			l.unplug("w1")
			data := l.scribble(l.disk("w1", 1), at)

			l.requireStopped("w1", "error", l.run(1, "apply", "--yes"), "w1-1", "rackhand provision w1")
			l.run(1, "retry", "w1", "--yes")
			assert.NotContains(t, l.run(0, "provision", "--all", "--plan"), "erasing it")
			assert.Equal(t, data, l.checksum(l.disk("w1", 1)))
			l.run(0, "provision", "w1", "--confirm", "w1")
			assert.Equal(t, "ready", l.status().node("w1").State)
		})
	}
}

func TestAWipeBeforeTheWriteErasesOnlyItsOwnInstall(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"))
	l.edit("      - write_image:", "      - wipe: all\n      - write_image:")
	l.stopBeforeBoot()
	l.run(1, "apply", "--yes")
	l.unplug("w1")
	l.unplug("w2")
	data := l.scribble(l.disk("w2", 1), 3*mebibyte)

	l.edit("exit 7", "exit 0")
	l.requireStopped("w2", "error", l.run(1, "retry", "--all", "--yes"), "rackhand provision w2")
	assert.Equal(t, data, l.checksum(l.disk("w2", 1)))
	l.requireInstalled("w1", 3)
}

func TestAConfirmedEraseDoesNotCoverLaterData(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"))
	l.fill(l.disk("w1", 1))
	l.fill(l.disk("w2", 1))
	l.stopBeforeBoot()
	l.run(1, "provision", "w1", "--confirm", "w1")
	l.run(1, "provision", "w2", "--confirm", "w2")
	l.unplug("w1")
	l.unplug("w2")
	data := l.fill(l.disk("w2", 1))

	l.edit("exit 7", "exit 0")
	l.run(0, "retry", "w1", "--confirm", "w1")
	l.requireStopped("w2", "error", l.run(1, "retry", "w2", "--confirm", "w2"), "rackhand provision w2")
	assert.Equal(t, data, l.checksum(l.disk("w2", 1)))
	l.run(0, "provision", "w2", "--confirm", "w2")
}

func TestOneApplyInstallsAndWipesABootstrapNode(t *testing.T) {
	l := newInstall(t, blank("seed", "bootstrap: true"), blank("w1", "needs: [seed]"))
	data := l.fill(l.disk("seed", 2))
	l.run(0, "apply", "--confirm", "seed")
	assert.Equal(t, "retired", l.status().node("seed").State)
	assert.False(t, strings.Contains(read(t, l.disk("seed", 1)), gptMark), "a table is left")
	assert.Equal(t, data, l.checksum(l.disk("seed", 2)))
	l.requireInstalled("w1", 2)
}

func TestATeardownWipesTheDiskThatItHasJustWritten(t *testing.T) {
	node := blank("w1")
	node.Blank, node.On = false, true
	l := newInstall(t, node)
	_, after, _ := strings.Cut(read(t, l.inventory), "      - write_image:")
	image, _, _ := strings.Cut(after, "      - boot:")
	l.edit("      - wipe: os", "      - write_image:"+image+"      - wipe: os")
	l.run(0, "adopt", "w1", "--yes")
	l.run(0, "teardown", "w1", "--confirm", "w1")
	assert.False(t, strings.Contains(read(t, l.disk("w1", 1)), gptMark), "a table is left")
}
