package lab

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func start(t *testing.T, config Config) (*Rack, *inventory.Inventory) {
	rack, err := Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	return rack, inv
}

func listens(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestDefaultRack(t *testing.T) {
	rack, inv := start(t, Config{})
	racks := map[string]int{}
	var members []string
	for _, n := range inv.Nodes {
		racks[n.Rack]++
		if n.Cluster != nil {
			members = append(members, n.Name)
		}
		assert.Equal(t, rack.Address(n.Name), n.Address)
		assert.False(t, rack.Powered(n.Name))
		assert.True(t, n.Workflow.Installs())
		assert.Equal(t, inventory.StepWipe, n.Workflow.Teardown[len(n.Workflow.Teardown)-1].Kind)
		assert.Equal(t, []string{rack.MAC(n.Name)}, n.MAC)
		assert.FileExists(t, rack.DiskPath(n.Name, n.Disk.Serial))
	}
	assert.Equal(t, map[string]int{"a1": 4, "a2": 4, "a3": 4}, racks)
	assert.Equal(t, []string{"cp1", "cp2", "cp3"}, members)

	other, _ := start(t, Config{})
	assert.NotEqual(t, rack.Address("cp1"), other.Address("cp1"))
	require.NoError(t, rack.Close())
	assert.NoDirExists(t, filepath.Dir(rack.Inventory()))
}

func TestNodesWithASystemAreNotInstalled(t *testing.T) {
	_, inv := start(t, Config{Nodes: []Node{{Name: "a", Keys: "group: workers"}}})
	assert.False(t, inv.Node("a").Workflow.Installs())
}

func TestSwapDisk(t *testing.T) {
	rack, _ := start(t, Config{Nodes: []Node{{Name: "a", On: true}}})
	assert.ErrorContains(t, rack.SwapDisk("a", "a-3", "new"), `must have a disk "a-3"`)
	assert.ErrorContains(t, rack.SwapDisk("a", "a-1", "a-2"), `none with the new serial "a-2"`)
	require.NoError(t, rack.SwapDisk("a", "a-1", "new"))
	assert.FileExists(t, rack.DiskPath("a", "new"))
	assert.False(t, rack.Powered("a"))
}

func TestKeysAndExtraAreMergedIn(t *testing.T) {
	_, inv := start(t, Config{
		Nodes: []Node{{Name: "a", Keys: "workflow: mine, bmc: {user: other, password: {env: OTHER}}"}},
		Extra: "defaults: {timeouts: {step: 7s}}\nworkflows: {mine: {provision: [{run: echo}]}}",
	})
	n := inv.Node("a")
	assert.Equal(t, "other", n.BMC.User)
	assert.Contains(t, n.BMC.Address, n.Address)
	assert.Equal(t, 7*time.Second, n.Timeouts.Step)
	assert.Equal(t, 3*time.Second, n.Timeouts.BMC)
	assert.Empty(t, inv.Clusters)
}

func TestSSHFollowsThePower(t *testing.T) {
	rack, inv := start(t, Config{Nodes: []Node{{Name: "a", On: true}}})
	address := hostPort(rack.Address("a"), inv.Node("a").SSH.Port)
	require.Eventually(t, func() bool { return listens(address) }, time.Minute, 20*time.Millisecond)
	rack.SetPower("a", false)
	assert.False(t, listens(address))
	assert.Zero(t, rack.Stats("a"), "the button goes round the BMC")
}

func TestEveryFaultSwitches(t *testing.T) {
	rack, _ := start(t, Config{Nodes: []Node{{Name: "a", Redfish: true}, {Name: "ipmi"}}})
	assert.ErrorContains(t, rack.SetFault("ipmi", "redfish-gzip", true), "has no Redfish")
	for _, f := range Faults() {
		require.NoError(t, rack.SetFault("a", f.Name, true))
		assert.Equal(t, []string{f.Name}, rack.ActiveFaults("a"))
		require.NoError(t, rack.SetFault("a", f.Name, false))
	}
	assert.ErrorContains(t, rack.SetFault("a", "gremlins", true), `unknown fault "gremlins"`)
	assert.ErrorContains(t, rack.SetFault("b", Faults()[0].Name, true), `no node "b"`)
}

func TestManualListsEveryFault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/lab.md")
	require.NoError(t, err)
	for _, f := range Faults() {
		assert.True(t, strings.Contains(string(manual), "| `"+f.Name+"` |"), "docs/lab.md lacks the fault %s", f.Name)
	}
}

func TestBadConfig(t *testing.T) {
	used := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(used, "inventory.yaml"), []byte("mine"), 0o600))
	for want, config := range map[string]Config{
		"holds inventory.yaml already": {Dir: used},
		"is not a node's name":         {Nodes: []Node{{Name: "../a"}}},
		"two nodes are named a":        {Nodes: []Node{{Name: "a"}, {Name: "a"}}},
		"set only one":                 {Demo: true, Extra: "name: other"},
		"at most 1952 nodes":           {Nodes: DefaultNodes(1950)},
		"at most 244 nodes":            {Nodes: DefaultNodes(242), Subnet: netip.MustParsePrefix("127.1.2.0/24")},
		"the keys of a":                {Nodes: []Node{{Name: "a", Keys: "pools: ["}}},
		"extra YAML":                   {Nodes: []Node{}, Extra: "- a list"},
	} {
		_, err := Start(config)
		assert.ErrorContains(t, err, want)
	}
	assert.FileExists(t, filepath.Join(used, "inventory.yaml"))
}

func TestEtcdStaysOnLoopback(t *testing.T) {
	for _, list := range []string{"", "http://0.0.0.0:2379", "a=http://127.0.0.2:1,b=http://192.0.2.1:1"} {
		_, err := loopbackURLs(list)
		assert.ErrorContains(t, err, "not a URL on a loopback address")
	}
}
