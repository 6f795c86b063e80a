package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDiscoverWritesWhatAnInstallNeeds(t *testing.T) {
	asked, booted := blank("w1", "mac: null, disk: null, timeouts: {bmc: 20s}"), blank("w2", "mac: null, disk: null")
	asked.Redfish, asked.Disks = true, asked.Disks[:1]
	l := newInstall(t, asked, booted)
	before := read(t, l.Inventory())

	shown := l.run(0, "discover", "--all", "--write", "--plan")
	assert.Regexp(t, `\+ +- \{name: w1,.*`+l.MAC("w1")+`.*serial: w1-1`, shown)
	assert.Contains(t, shown, "w2: mac and disk are known only after the boot")
	l.run(3, "discover", "w1", "--write", "--read-only")
	require.Equal(t, before, read(t, l.Inventory()))

	said := l.run(0, "discover", "--all", "--write", "--yes")
	assert.Contains(t, said, "wrote w[1-2] into")
	assert.Contains(t, said, "w2: it has 2 disks, so choose one")
	after := read(t, l.Inventory())
	assert.Contains(t, after, l.MAC("w2"))
	assert.Equal(t, 2, strings.Count(after, "hardware: {serial: "))
	assert.Contains(t, l.run(0, "discover", "w1", "--write"), "nothing to add")
	l.run(0, "apply", "w1", "--yes")
	l.requireInstalled("w1", 2)

	l.edit(l.MAC("w1"), "00:00:5e:00:53:99")
	mine := read(t, l.Inventory())
	assert.Contains(t, l.run(0, "discover", "w1", "--write"), "mac stays 00:00:5e:00:53:99, though it has "+l.MAC("w1"))
	assert.Equal(t, mine, read(t, l.Inventory()))
}

func TestDiscoverBootsKnownMACsTogetherAndKeepsAnEditMadeMeanwhile(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"))
	l.fault("w1", "no-boot", true)
	run := l.start("discover", "--all", "--write", "--yes")
	require.Eventually(t, func() bool {
		return l.starts("w1") > 0 && l.starts("w2") > 0 && !l.Powered("w2")
	}, time.Minute, 20*time.Millisecond, "w2 is looked at while w1 hangs")
	l.edit("nodes:", "# mine\nnodes:")
	mine := read(t, l.Inventory())
	l.fault("w1", "no-boot", false)
	run.exits(1)
	assert.Contains(t, run.stderr.String(), "not written: the inventory has changed")
	assert.Regexp(t, fmt.Sprintf(`(?s)%s.*%s`, l.MAC("w1"), l.MAC("w2")), run.stdout.String())
	assert.Equal(t, mine, read(t, l.Inventory()))
}
