package tui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLogFollowsTheCursorOrTheMarks(t *testing.T) {
	f := newFake(t, smallRack)
	f.say("cp1", "first says %d", 1, 1)
	f.say("cp2", "second says %d", 1, 1)
	o := sitDown(t, f)
	o.types("l")
	o.sees("Log cp1", "first says 1")
	f.say("cp1", "first says %d", 2, 2)
	o.sees("first says 2")
	o.types("j")
	o.sees("Log cp2", "second says 1")
	o.seesNo("first says")
	o.types(" k ")
	o.sees("Log cp[1-2]", "cp1 first says 2", "cp2 second says 1")
}

func TestAPausedLogStaysPutUnderAFlood(t *testing.T) {
	f := newFake(t, smallRack)
	f.say("cp1", "line %d.", 1, 100)
	o := sitDown(t, f)
	o.types("l" + tab)
	o.sees("line 82.", "line 100.")
	o.types(pageUp)
	o.sees("paused", "line 64.")

	f.say("cp1", "line %d.", 101, 9000)
	_, _, start := f.calls()
	o.waits("the flood to be read", func() bool { _, _, reads := f.calls(); return reads > start+1 })
	o.types("k")
	o.sees("line 63.")
	o.types("G")
	o.sees("following", "line 9000.")
	o.types("g")
	o.sees("line 7001.")
	o.types(pageDown)
	o.sees("line 7030.")
}

func TestSearchingAndSavingTheLogsOfAllNodes(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	f := newLoneFake(t, smallRack)
	f.say("cp1", "all is well %d", 1, 30)
	f.say("w03", "the Mirror timed out %d", 1, 1)
	f.say("cp1", "long %d"+strings.Repeat(" word", 20)+" tail", 1, 1)
	o := sitDown(t, f)
	o.types("m" + tab)
	o.sees("Log all nodes", "w03 the Mirror timed out", "tail")
	o.types("w")
	o.seesNo("tail")
	o.types("LLL")
	o.sees("tail")
	o.types("w/mirror")
	o.seesNo("all is well")
	o.sees("Mirror timed out 1")
	o.types(enter + "f")
	o.sees("/mirror, paused")
	f.say("w04", "mirror again %d", 1, 1)
	o.types("S")
	o.sees("Saved 33 lines")
	o.seesNo("mirror again")
	o.types("f")
	o.sees("w04 mirror again")
	o.types(esc)
	o.sees("all is well 30")

	files, err := filepath.Glob(filepath.Join(dir, "rackhand-dc1-*.log"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	saved, err := os.ReadFile(files[0])
	require.NoError(t, err)
	assert.Contains(t, string(saved), " cp1: all is well 1\n", "the search doesn't narrow what is saved")
}

func TestAPausedLogKeepsItsPlaceWhenItIsLaidOutAgain(t *testing.T) {
	f := newFake(t, smallRack)
	f.say("cp1", "line %d."+strings.Repeat(" word", 20), 1, 100)
	o := sitDown(t, f)
	o.types("l" + tab)
	o.sees("line 100.")
	o.types(strings.Repeat("k", 40))
	o.sees("line 80.", "↓ 40 more")
	o.types("w")
	o.sees("line 62.", "line 80.", "↓ 20 more")
}
