//go:build peers

package ipmi

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

func TestPeerFirmwareVersionIsIpmitools(t *testing.T) {
	sim := ipmisim.Start(t, ipmisim.Config{})
	found, err := simController(t, sim).(bmc.FirmwareLister).Firmware(t.Context())
	require.NoError(t, err)
	require.Len(t, found, 1, "ipmi_sim knows no BIOS version")
	out, err := exec.Command("ipmitool", "-I", "lanplus", "-C", "3", "-H", sim.Addr().Addr().String(),
		"-p", strconv.Itoa(int(sim.Addr().Port())), "-U", sim.User, "-P", sim.Password, "mc", "info").CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Regexp(t, `Firmware Revision +: `+found[0].Version+"\n", string(out))
}
