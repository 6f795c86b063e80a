//go:build linux

package lab_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/redfish"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
)

// A client that others wrote keeps the lab's Redfish server from being a mirror of rackhand's own driver.
func TestGofishDrivesTheRedfishServer(t *testing.T) {
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "n", Redfish: true}}})
	require.NoError(t, err)
	defer rack.Close()
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	bmc := inv.Nodes[0].BMC
	password, err := bmc.Password.Resolve(t.Context())
	require.NoError(t, err)
	client, err := gofish.ConnectContext(t.Context(), gofish.ClientConfig{
		Endpoint: strings.Replace(bmc.Address, "redfish", "https", 1), Username: bmc.User, Password: password, Insecure: true,
	})
	require.NoError(t, err)
	system := func() *redfish.ComputerSystem { return only(t, client.Service.Systems) }

	require.Equal(t, redfish.OffPowerState, system().PowerState)
	require.NoError(t, system().SetBoot(redfish.Boot{
		BootSourceOverrideTarget: redfish.PxeBootSourceOverrideTarget, BootSourceOverrideEnabled: redfish.OnceBootSourceOverrideEnabled,
	}))
	device, _ := rack.TakeBoot("n")
	assert.Equal(t, "pxe", device)
	require.NoError(t, system().Reset(redfish.OnResetType))
	assert.True(t, rack.Powered("n"))

	cards, err := system().EthernetInterfaces()
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(cards, func(c *redfish.EthernetInterface) bool { return c.MACAddress == rack.MAC("n") }))
	drives, err := only(t, system().Storage).Drives()
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(drives, func(d *redfish.Drive) bool { return d.SerialNumber == "n-1" }))

	box := only(t, client.Service.Chassis)
	thermal, err := box.Thermal()
	require.NoError(t, err)
	assert.EqualValues(t, 22, thermal.Temperatures[0].ReadingCelsius)
	sensors, err := box.Sensors()
	require.NoError(t, err)
	assert.Len(t, sensors, 3, "on two pages")
	assert.Equal(t, redfish.BMCManagerType, only(t, client.Service.Managers).ManagerType)

	logs, err := system().LogServices()
	require.NoError(t, err)
	sel := slices.IndexFunc(logs, func(l *redfish.LogService) bool { return l.LogEntryType == redfish.SELLogEntryTypes })
	require.GreaterOrEqual(t, sel, 0)
	entries, err := logs[sel].Entries()
	require.NoError(t, err)
	assert.Len(t, entries, 3)

	client.Logout()
	assert.Equal(t, lab.Stats{Logins: 1, PowerOns: 1}, rack.Stats("n"))
}

func only[T any](t *testing.T, list func() ([]T, error)) T {
	t.Helper()
	all, err := list()
	require.NoError(t, err)
	require.Len(t, all, 1)
	return all[0]
}
