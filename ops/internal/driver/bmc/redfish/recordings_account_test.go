//go:build recordings

package redfish

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// openAccount logs in as the user, to change its password to one of that length.
func (m recorded) openAccount(t *testing.T, user string, length int) bmc.Account {
	path := filepath.Join(t.TempDir(), "inventory.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil,
		"name: n\nnodes: [{name: n, bmc: {address: %q, user: %q, password: %s, previous_password: before}}]\n",
		m.node.BMC.Address, user, strings.Repeat("z", length)), 0o600))
	inv, err := inventory.Load(path)
	require.NoError(t, err)
	account, err := testNetwork(t).Controller(inv.Nodes[0]).(bmc.AccountOpener).OpenAccount(t.Context(),
		bmc.PreviousPassword)
	require.NoError(t, err)
	t.Cleanup(account.Close)
	return account
}

func TestRecordedAccounts(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		service := m.follow(m.doc(rootPath).at("AccountService"))
		least, user := 1, ""
		if n := service.at("MinPasswordLength").number; n != nil {
			least = max(int(*n), 1)
		}
		for _, own := range m.members(service.at("Accounts")) {
			if own.at("UserName").text == "" {
				continue
			}
			user = own.at("UserName").text
			account := m.openAccount(t, user, least)
			assert.False(t, account.MustChange())
			_, writes := m.during("", func() { require.NoError(t, account.Check(t.Context())) })
			assert.Empty(t, writes)
			_, writes = m.during("", func() { require.NoError(t, account.Set(t.Context(), bmc.NewPassword)) })
			body := value{fields: map[string]value{"Password": {text: strings.Repeat("z", least)}}}
			assert.Equal(t, []write{{http.MethodPatch, pathKey(own.at("@odata.id").text), body}}, writes)
		}
		assert.ErrorContains(t, m.openAccount(t, "nobody", least).Check(t.Context()), "no account")
		if least > 1 {
			assert.ErrorContains(t, m.openAccount(t, user, least-1).Check(t.Context()), "at least")
		}
		if most := service.at("MaxPasswordLength").number; most != nil && user != "" {
			assert.NoError(t, m.openAccount(t, user, int(*most)).Check(t.Context()))
			assert.ErrorContains(t, m.openAccount(t, user, int(*most)+1).Check(t.Context()), "at most")
		}
	})
}
