//go:build linux

package tui

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

func TestBringingUpTheLabAndTearingANodeDown(t *testing.T) {
	t.Parallel()
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "cp1", Keys: "group: control"}, {Name: "w1", Keys: "group: workers"}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })

	o := sitDown(t, engine)
	o.sees("main: ○ not founded", "○ 2 new")
	o.types("a")
	o.sees("found cluster main", "[y/N]")
	assert.False(t, rack.Powered("cp1"))
	o.types("y")
	o.sees("✓ apply: 2 done", "● 2 ready", "main: ● quorum, 1/1 voters healthy", "cp1 ● ready on leader")

	o.types("jl")
	o.sees("w1 is set up")
	o.types("p")
	o.sees("Nothing to do")
	o.types(esc + "X")
	o.sees("destructive: remove the configuration", "Type w1 to confirm")
	o.types("w1" + enter)
	o.sees("✓ teardown w1: 1 done", "w1 · retired off", "w1 is clean")
	assert.False(t, rack.Powered("w1"))
	assert.True(t, rack.Powered("cp1"))

	o.types("q")
	require.NoError(t, o.leaves())
	assert.Equal(t, closedMark, o.reading(), "nothing was left undone")
}
