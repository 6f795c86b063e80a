package tui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

// newEditable is a fake whose inventory is a file. What the console opens after an edit is a real engine.
func newEditable(t *testing.T, yaml string) (_ *fakeEngine, save func(string)) {
	f := newFake(t, yaml)
	path := filepath.Join(t.TempDir(), "dc1.yaml")
	save = func(yaml string) { require.NoError(t, os.WriteFile(path, []byte(yaml), 0o600)) }
	save(yaml)
	var err error
	f.inv, err = inventory.Load(path)
	require.NoError(t, err)
	return f, save
}

func TestABrokenEditKeepsTheLastGoodInventory(t *testing.T) {
	f, save := newEditable(t, `nodes: [{name: "w[1-2]"}]`)
	o := sitDown(t, f)
	o.types("j ")
	save("nodes:\n  - {name: \"w[1-3]\", rakc: a1}\n")
	o.sees(`✗ not reloaded: dc1.yaml:2: unknown key "rakc"`, "2 nodes")
	o.types("X")
	o.sees("teardown: the inventory has a mistake")
	o.types("v")
	o.sees(`did you mean "rack"?`)
	save("nodes:\n  - {name: \"w[0-3]\", rack: a1}\n")
	o.sees("is valid: 4 nodes")
	o.types(esc)
	o.sees("›✓ w2", "w3")
	o.waits("the old engine to be closed", f.closed.Load)
}

func TestAnEditLetsARunGoOnAndWithdrawsAQuestion(t *testing.T) {
	f, save := newEditable(t, `nodes: [{name: "w[1-2]"}]`)
	o := sitDown(t, f)
	run := o.starts(f, "join")
	o.types("j" + enter + "X")
	o.sees("Type w2 to confirm")
	save(`nodes: [{name: w1}]`)
	o.sees("no longer has w2", "1 node")
	o.seesNo("to confirm")
	assert.False(t, f.closed.Load(), "its run still needs it")
	run.succeed()
	o.waits("the old engine to be closed", f.closed.Load)
	_, runs, _ := f.calls()
	assert.Equal(t, 1, runs)
}

func TestIncludedFilesAreFollowed(t *testing.T) {
	dir := t.TempDir()
	save := func(name, yaml string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(yaml), 0o600))
	}
	save("dc1.yaml", "include: rack-*.yaml\n")
	save("rack-a.yaml", "nodes: [{name: w1}]\n")
	f := newFake(t, "nodes: [{name: w1}]")
	var err error
	f.inv, err = inventory.Load(filepath.Join(dir, "dc1.yaml"))
	require.NoError(t, err)
	o := sitDown(t, f, `EDITOR=echo 'nodes: [{name: fixed}]' >`)

	save("rack-b.yaml", "nodes: [{name: w2}]\n")
	o.sees("The inventory was reloaded: 2 nodes")
	o.types("j")

	// No inventory that the console has loaded knows of this file.
	save("spare.yaml", "nodes: [{name: w3, rakc: a1}]\n")
	save("dc1.yaml", "include: [rack-*.yaml, spare.yaml]\n")
	o.sees(`✗ not reloaded: spare.yaml:1: unknown key "rakc"`)
	o.types("e")
	o.sees("The inventory was reloaded: 3 nodes", "fixed")
}

func TestEditingFromTheConsole(t *testing.T) {
	f, _ := newEditable(t, "nodes:\n- {name: w1}\n")
	o := sitDown(t, f, `EDITOR=echo '- {name: added}' >>`)
	o.types("e")
	o.sees("The inventory was reloaded: 2 nodes", "added")
}

func TestANoteGoesToNoOtherNodeWhenItsOwnHasGone(t *testing.T) {
	f, save := newEditable(t, `nodes: [{name: "w[1-2]"}]`)
	o := sitDown(t, f)
	o.types("j:note" + enter + "bad fan")
	o.sees("Note on w2", "bad fan")
	save(`nodes: [{name: w1, rakc: a1}]`)
	o.sees("not reloaded")
	o.types(enter)
	o.sees("note: the inventory has a mistake", "Note: bad fan")
	save(`nodes: [{name: w1}]`)
	o.sees("no longer has w2")
	o.waits("keys to count again", func() bool {
		time.Sleep(2 * repeatTime) // a key that comes sooner is ignored, and starts that time again
		o.types(enter)
		return !strings.Contains(o.reading(), "Note on w2")
	})
	o.sees("Targets w2", "No plan could be made")
}

func TestTheNewsOfAReloadGivesWayToARunsOutcome(t *testing.T) {
	f, save := newEditable(t, `nodes: [{name: "w[1-2]"}]`)
	o := sitDown(t, f)
	run := o.starts(f, "join")
	save(`nodes: [{name: "w[1-3]"}]`)
	o.sees("The inventory was reloaded: 3 nodes")
	run.succeed()
	o.sees("join w1: 1 done")
}
