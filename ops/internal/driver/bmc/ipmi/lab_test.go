//go:build linux

package ipmi

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func startLab(t *testing.T, size int, timeout time.Duration) (*lab.Rack, []*inventory.Node) {
	t.Helper()
	var config lab.Config
	for i := range size {
		config.Nodes = append(config.Nodes, lab.Node{Name: fmt.Sprint("n", i), On: true})
	}
	rack, err := lab.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	for _, node := range inv.Nodes {
		node.Timeouts.BMC = timeout
	}
	return rack, inv.Nodes
}

func TestLabChangedPassword(t *testing.T) {
	t.Parallel()
	rack, nodes := startLab(t, 1, 8*time.Second)
	n := testNetwork(t)
	c := n.Controller(nodes[0])
	requirePower(t, c, fleet.PowerOn)
	require.NoError(t, rack.SetFault("n0", "bmc-password", true))
	requireFault(t, c, fault.Rejected, "polling stopped")
	requireFault(t, c, fault.Rejected, "polling stopped")
	require.NoError(t, rack.SetFault("n0", "bmc-password", false))
	c.ResetAuth()
	requirePower(t, c, fleet.PowerOn)
	require.NoError(t, n.Close())
	require.Eventually(t, func() bool { return rack.Stats("n0").OpenSessions == 0 }, patient, time.Millisecond)
	assert.Equal(t, lab.Stats{Logins: 2, FailedLogins: 1}, rack.Stats("n0"))
}

func TestLabOldAndBusyBMC(t *testing.T) {
	t.Parallel()
	rack, nodes := startLab(t, 1, patient)
	require.NoError(t, rack.SetFault("n0", "bmc-busy", true))
	require.NoError(t, rack.SetFault("n0", "bmc-cipher3", true))
	c := testNetwork(t).Controller(nodes[0])
	id, err := c.Identity(t.Context())
	require.NoError(t, err)
	assert.Equal(t, id, id.Usable())
	assert.NotEmpty(t, id.UUID)
	assert.NotEmpty(t, id.Serial)
	require.NoError(t, c.SetPower(t.Context(), bmc.Cycle))
	assert.Equal(t, 1, rack.Stats("n0").Cycles)
}

// On a bad link a call may fail, but never as a rejection, with a wrong answer or with a second cycle.
func TestLabLossyLink(t *testing.T) {
	t.Parallel()
	rack, nodes := startLab(t, 20, 5*time.Second)
	n := testNetwork(t)
	var group sync.WaitGroup
	for _, node := range nodes {
		require.NoError(t, rack.SetFault(node.Name, "bmc-lossy", true))
		require.NoError(t, rack.SetFault(node.Name, "bmc-jumbled", true))
		group.Go(func() {
			c := n.Controller(node)
			err := c.SetPower(t.Context(), bmc.Cycle)
			for try := 0; try < 10 && fault.KindOf(err) == fault.Transient; try++ {
				t.Log(err)
				c.ResetAuth()
				err = c.SetPower(t.Context(), bmc.Cycle)
			}
			if cycles := rack.Stats(node.Name).Cycles; err == nil {
				assert.Equal(t, 1, cycles)
			} else {
				assert.ErrorContains(t, err, "the outcome is unknown")
				assert.LessOrEqual(t, cycles, 1)
			}
		})
	}
	group.Wait()
}
