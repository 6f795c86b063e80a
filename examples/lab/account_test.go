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

// gofishLogin starts a rack of one node, and returns a way to log in to its BMC.
func gofishLogin(t *testing.T, n lab.Node) (*lab.Rack, func(password string) (*gofish.APIClient, error)) {
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{n}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	bmc := inv.Nodes[0].BMC
	return rack, func(password string) (*gofish.APIClient, error) {
		return gofish.ConnectContext(t.Context(), gofish.ClientConfig{
			Endpoint: strings.Replace(bmc.Address, "redfish", "https", 1), Username: bmc.User, Password: password,
			Insecure: true,
		})
	}
}

func TestGofishChangesAFactoryPassword(t *testing.T) {
	rack, logIn := gofishLogin(t,
		lab.Node{Name: "n", Redfish: true, FactoryPassword: "factory", MustChangePassword: true})
	client, err := logIn("factory")
	require.NoError(t, err)
	_, err = client.Service.Systems()
	require.ErrorContains(t, err, "PasswordChangeRequired")
	own, err := redfish.GetManagerAccount(client, "/redfish/v1/AccountService/Accounts/2")
	require.NoError(t, err)
	assert.True(t, own.PasswordChangeRequired)
	own.Password = "chosen-by-us"
	require.NoError(t, own.Update())

	_, err = logIn("factory")
	require.Error(t, err)
	client, err = logIn("chosen-by-us")
	require.NoError(t, err)
	service, err := client.Service.AccountService()
	require.NoError(t, err)
	assert.Equal(t, []int{8, 20}, []int{service.MinPasswordLength, service.MaxPasswordLength})
	accounts, err := service.Accounts()
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(accounts, func(a *redfish.ManagerAccount) bool {
		return a.UserName == "admin" && !a.PasswordChangeRequired
	}))
	assert.Equal(t, 1, rack.Stats("n").FailedLogins)
}

func TestThreeFailedLoginsLockTheUserOut(t *testing.T) {
	for _, fault := range []string{"bmc-lock-out", "redfish-block-address"} {
		rack, logIn := gofishLogin(t, lab.Node{Name: "n", Redfish: true, FactoryPassword: "factory"})
		require.NoError(t, rack.SetFault("n", fault, true))
		for _, failures := range []int{2, 2, 3} {
			for range failures {
				_, err := logIn("wrong")
				require.Error(t, err)
			}
			_, err := logIn("factory")
			require.Equal(t, failures == 3, err != nil, "%s after %d failures", fault, failures)
		}
		require.NoError(t, rack.SetFault("n", fault, false))
		_, err := logIn("factory")
		require.NoError(t, err, fault)
	}
}
