//go:build linux

package redfish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

type values = map[string]string

func labBIOS(t *testing.T, faults ...string) (*lab.Rack, bmc.BIOSManager) {
	rack, node := faulty(t, faults...)
	return rack, testNetwork(t).Controller(node).(bmc.BIOSManager)
}

func settingsOf(t *testing.T, c bmc.BIOSManager) fleet.BIOS {
	t.Helper()
	settings, err := c.BIOS(t.Context())
	require.NoError(t, err)
	return settings
}

// bootUntil restarts the machine, and waits for an attribute to have a value.
func bootUntil(t *testing.T, rack *lab.Rack, name, value string) {
	t.Helper()
	rack.SetPower("n", false)
	rack.SetPower("n", true)
	require.Eventually(t, func() bool { return rack.BIOS("n", name) == value }, patience, time.Millisecond)
}

func TestBIOSChangesOfEachTypeAreAppliedByABoot(t *testing.T) {
	t.Parallel()
	for _, quirk := range []string{
		"bios-apply-time", "bios-jobs", "bios-no-reboot", "bios-no-registry", "bios-pending-all", "bios-pending-none",
		"gzip", "no-etag", "old", "strong-etag",
	} {
		t.Run(quirk, func(t *testing.T) {
			rack, c := labBIOS(t, "redfish-"+quirk)
			before := values{
				"LogicalProc": "Enabled", "ProcVirtualization": "Disabled", "AcPwrRcvryUserDelay": "60",
				"QuietBoot": "true", "AssetTag": "", "SystemModelName": "Lab node",
			}
			assert.Equal(t, fleet.BIOS{Attributes: before, Pending: values{}}, settingsOf(t, c))

			changes := values{"LogicalProc": "Disabled", "AcPwrRcvryUserDelay": "120", "QuietBoot": "false", "AssetTag": "7"}
			require.NoError(t, c.StageBIOS(t.Context(), changes))
			require.NoError(t, c.StageBIOS(t.Context(), changes), "as after a crash")
			staged := settingsOf(t, c)
			assert.Equal(t, before, staged.Attributes)
			if quirk != "bios-pending-none" {
				assert.Equal(t, changes, staged.Pending)
			}

			bootUntil(t, rack, "LogicalProc", "Disabled")
			after := settingsOf(t, c)
			assert.Subset(t, after.Attributes, changes)
			assert.Empty(t, after.Pending)
			assert.Empty(t, after.Busy)
		})
	}
}

func TestWrongBIOSChangesAreRefusedWhole(t *testing.T) {
	_, c := labBIOS(t)
	for _, wrong := range []struct{ name, value, says string }{
		{"LogicalProcs", "Disabled", `unknown to this machine (did you mean "LogicalProc"?)`},
		{"Turbo", "Disabled", "`rackhand bios` lists"},
		{"LogicalProc", "disabled", `takes Enabled, Disabled (did you mean "Disabled"?)`},
		{"SriovGlobalEnable", "On", "takes Enabled, Disabled"},
		{"AcPwrRcvryUserDelay", "601", "takes 60 to 600"},
		{"AcPwrRcvryUserDelay", "060", "no leading zero"},
		{"AcPwrRcvryUserDelay", "60.5", "whole number"},
		{"AcPwrRcvryUserDelay", `1,"x":2`, "a number"},
		{"QuietBoot", "yes", "takes true, false"},
		{"AssetTag", string(make([]byte, 64)), "0 to 63 characters"},
		{"SystemModelName", "Mine", "read-only"},
		{"SetupPassword", "hunter2", "holds a password"},
		{"IscsiChapSecret", "hunter2", "holds a password"},
	} {
		changes := values{wrong.name: wrong.value, "ProcVirtualization": "Enabled"}
		_, err := c.CheckBIOS(t.Context(), changes)
		requireFault(t, err, fault.Permanent, wrong.name, wrong.says)
		assert.NotContains(t, err.Error(), "hunter2")
		requireFault(t, c.StageBIOS(t.Context(), changes), fault.Permanent, wrong.says)
	}
	assert.Empty(t, settingsOf(t, c).Pending)
}

func TestABIOSAttributeThatAppearsAfterAnother(t *testing.T) {
	rack, c := labBIOS(t)
	both := values{"ProcVirtualization": "Enabled", "SriovGlobalEnable": "Enabled"}
	later, err := c.CheckBIOS(t.Context(), both)
	require.NoError(t, err)
	assert.Equal(t, []string{"SriovGlobalEnable"}, later)
	requireFault(t, c.StageBIOS(t.Context(), both), fault.Permanent, "SriovGlobalEnable can't be set until")

	require.NoError(t, c.StageBIOS(t.Context(), values{"ProcVirtualization": "Enabled"}))
	bootUntil(t, rack, "SriovGlobalEnable", "Disabled")
	require.NoError(t, c.StageBIOS(t.Context(), both))
	bootUntil(t, rack, "SriovGlobalEnable", "Enabled")
}

func TestSomebodyElsesBIOSChangeIsKept(t *testing.T) {
	rack, c := labBIOS(t)
	require.NoError(t, rack.StageBIOS("n", "QuietBoot", "false"))
	require.NoError(t, c.StageBIOS(t.Context(), values{"LogicalProc": "Disabled"}))
	assert.Equal(t, values{"QuietBoot": "false", "LogicalProc": "Disabled"}, settingsOf(t, c).Pending)
}

func TestAPendingBIOSJobIsNamedAndLeft(t *testing.T) {
	rack, c := labBIOS(t, "redfish-bios-jobs")
	require.NoError(t, rack.StageBIOS("n", "QuietBoot", "false"))
	ours := values{"LogicalProc": "Disabled"}
	assert.Equal(t, "JID_002 (Scheduled)", settingsOf(t, c).Busy)
	requireFault(t, c.StageBIOS(t.Context(), ours), fault.Permanent, "JID_002")
	bootUntil(t, rack, "QuietBoot", "false")

	require.NoError(t, rack.SetFault("n", "redfish-bios-job-pending", true))
	requireFault(t, c.StageBIOS(t.Context(), ours), fault.Permanent, "JID_003")
	require.NoError(t, rack.SetFault("n", "redfish-bios-job-pending", false))
	require.NoError(t, c.StageBIOS(t.Context(), ours))
}

func TestADroppedBIOSChangeReadsBackAsItWas(t *testing.T) {
	rack, c := labBIOS(t, "redfish-bios-dropped")
	require.NoError(t, c.StageBIOS(t.Context(), values{"LogicalProc": "Disabled"}))
	require.NotEmpty(t, settingsOf(t, c).Pending)
	rack.SetPower("n", true)
	require.Eventually(t, func() bool { return len(settingsOf(t, c).Pending) == 0 }, patience, time.Millisecond)
	assert.Equal(t, "Enabled", settingsOf(t, c).Attributes["LogicalProc"])
}

func TestABIOSNameWithASuffixIsSuggested(t *testing.T) {
	rack, c := labBIOS(t, "redfish-bios-suffixes", "redfish-bios-no-registry")
	_, err := c.CheckBIOS(t.Context(), values{"QuietBoot": "false"})
	requireFault(t, err, fault.Permanent, `did you mean "QuietBoot_00A1"?`)
	require.NoError(t, c.StageBIOS(t.Context(), values{"QuietBoot_00A1": "false"}))
	bootUntil(t, rack, "QuietBoot", "false")
}

func TestAMachineWithNoBIOSSettings(t *testing.T) {
	_, c := labBIOS(t, "redfish-bios-none")
	_, err := c.BIOS(t.Context())
	requireFault(t, err, fault.Permanent, "has no BIOS settings")
	requireFault(t, c.StageBIOS(t.Context(), values{"a": "b"}), fault.Permanent, "has no BIOS settings")
}

func TestStandbyFirmwareIsLeftOut(t *testing.T) {
	_, node := faulty(t, "redfish-standby-firmware")
	found, err := testNetwork(t).Controller(node).(bmc.FirmwareLister).Firmware(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []fleet.Firmware{
		{Name: "BIOS", Version: "1.13.2"}, {Name: "BMC", Version: "1.00"}, {Name: "Lab NIC", Version: "22.5"},
	}, found)
}
