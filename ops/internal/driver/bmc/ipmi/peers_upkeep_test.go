//go:build peers

package ipmi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

// ipmi_sim has no restart, though ipmitool reports success whatever a BMC answers.
func TestPeerRefusalToRestartIsAnError(t *testing.T) {
	sim := ipmisim.Start(t, ipmisim.Config{})
	restarter := simController(t, sim).(bmc.Restarter)
	assert.Equal(t, [][]string{{"Sent cold reset command to MC"}}, oracle(t, sim, "|", "mc", "reset", "cold"))
	require.ErrorContains(t, restarter.Restart(t.Context()), "refused to restart: unknown command")
	assert.True(t, restarter.Answers(t.Context()))
	sim.Kill()
	assert.False(t, restarter.Answers(t.Context()))
}

func TestPeerLogIsClearedOnlyUnderItsReservation(t *testing.T) {
	sim := ipmisim.Start(t, ipmisim.Config{Emulation: "sel_enable 0x20 100 0x0a\n"})
	oracle(t, sim, "|", "raw", "0x0a", "0x44", "0", "0", "2", "0", "0", "0", "0", "0x20", "0", "4", "12", "3", "0x6f", "1", "255", "255")
	clearer := simController(t, sim).(bmc.LogClearer)
	clearing, err := clearer.PrepareClear(t.Context())
	require.NoError(t, err)
	require.True(t, clearing.Guarded)
	oracle(t, sim, "|", "raw", "0x0a", "0x42") // another tool reserves the log
	require.ErrorIs(t, clearing.Clear(t.Context()), bmc.ErrLogChanged)
	require.Len(t, oracle(t, sim, "|", "sel", "list"), 1)

	clearing, err = clearer.PrepareClear(t.Context())
	require.NoError(t, err)
	require.NoError(t, clearing.Clear(t.Context()))
	assert.Contains(t, oracle(t, sim, ":", "sel", "info"), []string{"Entries", "0"})
}
