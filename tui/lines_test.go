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

func TestTheScreenStepsAsideForALineAndComesBack(t *testing.T) {
	t.Parallel()
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "w1", On: true}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })

	o := sitDown(t, engine)
	o.types("s")
	o.sees("root@w1:/root#")
	o.types("echo $((6*7))" + enter)
	o.sees("42")
	o.types("exit 3" + enter)
	o.sees("NODE", "w1: the shell exited with status 3")

	require.NoError(t, rack.SetFault("w1", "console-held", true))
	o.types("C")
	o.sees("someone else has the serial console of w1", "Take it? [y/N]")
	o.types("n")
	o.sees("NODE")
	assert.Contains(t, rack.ActiveFaults("w1"), "console-held")
	o.types("C")
	o.sees("[y/N]")
	o.types("y")
	o.sees("Press Enter for a shell")
	o.types("~.")
	o.sees("NODE")
	assert.False(t, rack.ConsoleInUse("w1"))

	require.NoError(t, rack.SetFault("w1", "ssh-dead", true))
	o.types("s")
	o.sees("w1: no answer from SSH")
	o.types(esc)
	o.sees("NODE")
	o.types("q")
	require.NoError(t, o.leaves())
}

func TestAReadOnlyConsoleOpensNoLine(t *testing.T) {
	f := newFake(t, smallRack)
	f.readOnly = true
	o := sitDown(t, f)
	o.types("s")
	o.sees("ssh: rackhand is read-only")
	o.types("C")
	o.sees("console: rackhand is read-only")
}
