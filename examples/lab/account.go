package lab

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/rackhand/rackhand/examples/lab/internal/account"
)

// newAccount returns the account of a node's BMC, as it leaves the factory.
func (r *Rack) newAccount(n Node) *account.Account {
	return account.New(cmp.Or(n.FactoryPassword, r.keys.bmcPassword), n.MustChangePassword)
}

// writeFactoryPassword puts it in a file, and returns the inventory's key for that.
func (r *Rack) writeFactoryPassword(n Node) (key string, _ error) {
	file := "nodes/" + n.Name + "/factory-password"
	err := os.WriteFile(filepath.Join(r.dir, file), []byte(n.FactoryPassword+"\n"), 0o600)
	return "previous_password: {file: " + file + "}", err
}

// usedAccount is the one that the inventory's address leads to, which may be an enclosure's.
func (m *machine) usedAccount() *account.Account {
	if m.redfish != nil {
		return m.redfish.Account()
	}
	return m.account
}

// BMCPassword returns the password that a node's BMC has now, and how often that has been set.
func (r *Rack) BMCPassword(node string) (password string, changes int) {
	state := r.machine(node).usedAccount().State()
	return state.Password, state.Changes
}

// ResetBMCPassword is a factory reset of a node's BMC: it gets this password, and Redfish demands a change.
func (r *Rack) ResetBMCPassword(node, password string) { r.machine(node).usedAccount().Reset(password) }
