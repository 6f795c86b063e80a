//go:build linux

package tui

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

func TestBringingUpTheLabAndTearingANodeDown(t *testing.T) {
	t.Parallel()
	rack, err := lab.Start(lab.Config{
		Nodes: []lab.Node{{Name: "cp1", Keys: "group: control"}, {Name: "w1", Keys: "group: workers"}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })

	o := sitDown(t, engine)
	o.sees("main: ○ not created", "○ 2 new")
	o.types("a")
	o.sees("create cluster main", "[y/N]")
	assert.False(t, rack.Powered("cp1"))
	o.types("y")
	o.sees("✓ apply: 2 done", "● 2 ready", "main: ● quorum 1/1, can lose 0", "cp1 ● ready on leader")

	o.types("*")
	o.sees("2 marked")
	o.types("xuname; test $RACKHAND_NODE = w1 || echo same" + enter)
	o.sees("Targets cp1,w1 (2 nodes)", "[y/N]")
	o.types("y")
	o.sees("✓ cp1 Linux same ✓ w1 Linux")
	o.types(esc + "xuname; exit 3" + enter)
	o.sees("[y/N]")
	o.types("y")
	o.sees("✗ cp1,w1 (2 nodes): exit 3 Linux")
	o.types(esc + "*xecho begun; sleep 999")
	o.sees("sleep 999")
	o.types(enter)
	o.sees("◐ cp1: running begun")
	o.types("c")
	o.sees("✗ cp1: stopped begun")
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(folder+"/motd", []byte("hello"), 0o644))
	o.types(esc + ":copy " + folder + "/motd cp1,w1:/etc" + enter)
	o.sees("Targets cp1,w1 (2 nodes)", "[y/N]")
	o.types("y")
	o.sees("✓ cp1,w1 (2 nodes) wrote /etc/motd (5 bytes)")
	o.types(esc + ":copy w1,cp1:/etc/motd " + folder + enter)
	o.sees("[y/N]")
	o.types("y")
	o.sees("✓ w1 wrote", "✓ cp1 wrote")
	assert.FileExists(t, folder+"/w1/motd")
	o.types(esc + ":sensors" + enter)
	o.sees("Sensors cp1", "✓ CPU Temp")
	require.NoError(t, rack.SetFault("cp1", "psu-failed", true))
	o.types(esc + ":events" + enter)
	o.sees("Events cp1", "PSU 2")
	o.types(esc + ":history" + enter)
	o.sees("History cp1", "create cluster main")
	o.types(esc + ":leave --plan" + enter)
	o.sees("last voter")
	o.types(esc + ":teardown cp1" + enter)
	o.sees("Quorum main has 1 voter, 1 healthy now; afterwards the cluster is gone")
	o.types(esc + "3")
	o.sees("Cluster main etcd ● quorum 1/1", "› ● cp1 voter leader")

	o.types("1jl")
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

func TestChangingPatchingAndRescuingInTheDemo(t *testing.T) {
	t.Parallel()
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "w1", Keys: "group: workers", On: true}}, Demo: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	for _, file := range []string{"/etc/motd", "/etc/node"} { // as its health check wants
		require.NoError(t, os.WriteFile(rack.Path("w1", file), []byte("built by hand"), 0o644))
	}
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })
	o := sitDown(t, engine)
	confirms := func(typed, outcome string, inPlan ...string) {
		t.Helper()
		o.types(typed + enter)
		o.sees(append(inPlan, "[y/N]")...)
		o.types("y")
		o.sees("✓ " + outcome + " w1: 1 done")
	}

	confirms(":adopt", "adopt")
	o.sees("1 drifted", "Drift never configured")
	o.types(enter + "jjjjjj")
	o.sees("· install packages adopted as is", "○ write chrony.conf not run")

	confirms(esc+":configure", "configure", "+server time1.example iburst")
	o.seesNo("drifted")
	o.types(":exec ls -l /etc/chrony.conf")
	o.sees("ls -l /etc/chrony.conf")
	o.types(enter)
	o.sees("-rw-r--r-- 1 root chrony")

	confirms(esc+":run patch", "run patch", "reboot if needed")
	assert.NoFileExists(t, rack.Path("w1", "/run/reboot-required"))
	assert.FileExists(t, rack.Path("w1", "/var/lib/packages/linux-image"))

	confirms(":rescue", "rescue", "no disk is written")
	o.sees("w1 ■ held", "s ssh open a shell")
	confirms(":rescue --end", "rescue --end")
	o.sees("w1 ● ready")

	o.types(":columns kernel model" + enter)
	o.sees("w1 ● ready 6.12.0-lab Lab node")
	o.types("4")
	o.sees("rackhand Lab node 1 node, not compared", "Firmware BMC 1.00")
	require.NoError(t, rack.SetFault("w1", "ssh-dead", true))
	o.types("1")
	o.sees("C console", "z power cycle", "i rescue")
	o.types("i")
	o.sees("no disk is written", "[y/N]")
}
