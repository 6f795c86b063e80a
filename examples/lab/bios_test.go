//go:build linux

package lab_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	"github.com/stmcginnis/gofish/redfish"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
)

// biosLab has one node, n, whose BMC wants to be told when to apply changes.
func biosLab(t *testing.T) (*lab.Rack, gofish.ClientConfig) {
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "n", Redfish: true}}, BootTime: time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	require.NoError(t, rack.SetFault("n", "redfish-bios-apply-time", true))
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	bmc := inv.Nodes[0].BMC
	password, err := bmc.Password.Resolve(t.Context())
	require.NoError(t, err)
	return rack, gofish.ClientConfig{
		Endpoint: strings.Replace(bmc.Address, "redfish", "https", 1), Username: bmc.User, Password: password, Insecure: true,
	}
}

func bootsWith(t *testing.T, rack *lab.Rack, attribute, value string) {
	t.Helper()
	require.NotEqual(t, value, rack.BIOS("n", attribute), "before the boot")
	rack.SetPower("n", true)
	require.Eventually(t, func() bool { return rack.BIOS("n", attribute) == value }, time.Minute, time.Millisecond)
}

func TestGofishChangesBIOSSettings(t *testing.T) {
	rack, login := biosLab(t)
	client, err := gofish.ConnectContext(t.Context(), login)
	require.NoError(t, err)
	defer client.Logout()
	bios, err := only(t, client.Service.Systems).Bios()
	require.NoError(t, err)
	assert.Equal(t, "Enabled", bios.Attributes.String("LogicalProc"))
	assert.True(t, bios.Attributes.Bool("QuietBoot"))
	change := func(name, value string) error {
		return bios.UpdateBiosAttributesApplyAt(redfish.SettingsAttributes{name: value}, common.OnResetApplyTime)
	}
	require.ErrorContains(t, change("AcPwrRcvryUserDelay", "90"), "PropertyValueTypeError")
	require.NoError(t, change("LogicalProc", "Disabled"))
	bootsWith(t, rack, "LogicalProc", "Disabled")

	file := only(t, client.Service.Registries)
	registry, err := redfish.GetAttributeRegistry(client, file.Location[0].URI)
	require.NoError(t, err)
	assert.Equal(t, bios.AttributeRegistry, registry.ID)
	assert.EqualValues(t, "Integer", registry.RegistryEntries.Attributes[0].Type)

	updates, err := client.Service.UpdateService()
	require.NoError(t, err)
	images, err := updates.FirmwareInventories()
	require.NoError(t, err)
	assert.Len(t, images, 3)
}
