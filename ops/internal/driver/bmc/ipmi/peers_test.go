//go:build peers

package ipmi

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

func simController(t *testing.T, sim *ipmisim.BMC) bmc.Controller {
	return testNetwork(t).Controller(testNode(t, sim.Addr().String(), sim.User, sim.Password, patient))
}

func TestPeerPower(t *testing.T) {
	hook := filepath.Join(t.TempDir(), "hook")
	require.NoError(t, os.WriteFile(hook, []byte("#!/bin/sh\necho \"$1\" >>\"$0.log\"\n"), 0o700))
	sim := ipmisim.Start(t, ipmisim.Config{Password: "sixteen-bytes-ok", OnPower: hook})
	c := simController(t, sim)
	requirePower(t, c, fleet.PowerOff)
	require.NoError(t, c.SetPower(t.Context(), bmc.Off))
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	requirePower(t, c, fleet.PowerOn)
	require.NoError(t, c.SetPower(t.Context(), bmc.Cycle))
	require.Eventually(t, sim.Power, patient, 10*time.Millisecond)
	require.NoError(t, c.SetPower(t.Context(), bmc.Soft))
	requirePower(t, c, fleet.PowerOff)
	sim.SetPower(true)
	requirePower(t, c, fleet.PowerOn)
	log, err := os.ReadFile(hook + ".log")
	require.NoError(t, err)
	assert.Equal(t, "on\noff\non\noff\non\n", string(log))
}

func TestPeerBootIdentifyAndIdentity(t *testing.T) {
	sim := ipmisim.Start(t, ipmisim.Config{})
	c := simController(t, sim)
	for device, want := range map[bmc.Device]string{bmc.PXE: "pxe", bmc.Disk: "default", bmc.Setup: "bios"} {
		require.NoError(t, c.SetBoot(t.Context(), device))
		assert.Equal(t, want, sim.Boot())
	}
	require.NoError(t, c.Identify(t.Context(), true))
	require.NoError(t, c.Identify(t.Context(), false))
	assert.Subset(t, sim.Calls(), []string{"identify 255 1", "identify 0 0"})
	id, err := c.Identity(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fleet.Identity{UUID: sim.UUID, Serial: sim.Serial}, id)
}

func TestPeerRejections(t *testing.T) {
	sim := ipmisim.Start(t, ipmisim.Config{})
	c := testNetwork(t).Controller(testNode(t, sim.Addr().String(), sim.User, "wrong", patient))
	requireFault(t, c, fault.Rejected, `rejected user "admin"; polling stopped. Fix BMC_PASSWORD`)
	c = testNetwork(t).Controller(testNode(t, sim.Addr().String(), "nobody", sim.Password, patient))
	requireFault(t, c, fault.Rejected, `rejected user "nobody"; polling stopped. Fix bmc.user`)
}

func TestPeerDeadBMC(t *testing.T) {
	sim := ipmisim.Start(t, ipmisim.Config{})
	c := testNetwork(t).Controller(testNode(t, sim.Addr().String(), sim.User, sim.Password, 3*time.Second))
	requirePower(t, c, fleet.PowerOff)
	sim.Kill()
	requireFault(t, c, fault.Transient, "didn't answer within 3s")
	ipmisim.Start(t, sim.Config)
	requirePower(t, c, fleet.PowerOff)
}

func TestPeerSessionIsClosedOnExit(t *testing.T) {
	ipmitool, err := exec.LookPath("ipmitool")
	require.NoError(t, err, "install it with: apt-get install ipmitool")
	sim := ipmisim.Start(t, ipmisim.Config{})
	sessions := func() string {
		out, err := exec.Command(ipmitool, "-I", "lanplus", "-C", "3", "-H", sim.Address, "-p", strconv.Itoa(sim.Port),
			"-U", sim.User, "-P", sim.Password, "session", "info", "active").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	n := testNetwork(t)
	requirePower(t, n.Controller(testNode(t, sim.Addr().String(), sim.User, sim.Password, patient)), fleet.PowerOff)
	assert.Regexp(t, `active sessions +: 2\n`, sessions(), "ours and ipmitool's")
	require.NoError(t, n.Close())
	assert.Regexp(t, `active sessions +: 1\n`, sessions())
}
