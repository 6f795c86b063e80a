package importer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASecondHeaderIsNoServer(t *testing.T) {
	const table = "Name,IP,BMC,BMC password,Rack\na,192.0.2.1,b1,sesame,r1\n"
	for text, want := range map[string]string{
		table + "Name,IP,BMC,Rack,BMC password\nb,192.0.2.2,b2,r2,sesame\n": "a.csv:3: this is a second header, unlike the one on line 1",
		table + "Name,IP\nb,192.0.2.2\n":                                    "a.csv:3: this is a second header",
		"Server,,BMC,\nName,IP,Address,Password\na,192.0.2.1,b1,sesame\n":   "a.csv:2: this is a second header",
	} {
		_, err := convert(false, "a.csv", text)
		assert.ErrorContains(t, err, want)
	}
	for text, want := range map[string]int{
		table + "NAME,ip,bmc,bmc_password,rack\nb,192.0.2.2,b2,sesame,r2\n":             2,
		"# name,ip,bmc,bmc password,rack\n" + table:                                     1,
		"name,bmc,bmc protocol,role\na,b1,ipmi,server\nserver,198.51.100.2,ipmi,node\n": 2,
	} {
		inv, _ := load(t, "a.csv", text)
		require.Len(t, inv.Nodes, want, text)
		assert.Equal(t, "a", inv.Nodes[0].Name)
	}
}

func TestRemarksSayWhoseAColumnIs(t *testing.T) {
	for title, want := range map[string]string{
		"MAC (boot NIC)": "mac", "IP (OS)": "ip", "IP (pilot)": "ip", "Rack (silo 2)": "rack",
		"IP (iDRAC9)": "idracip", "iDRAC IP (OOB)": "idracip", "iLO IP (mgmt)": "iloip",
		"BMC IP (Redfish)": "redfiship", "IP (BMC, Redfish)": "redfiship", "BMC (IPMI or Redfish)": "bmc",
		"User (OS)": "sshuser", "Password (SSH)": "sshpassword", "IP (mgmt)": "ipmgmt",
	} {
		assert.Equal(t, want, columnName(title), title)
	}
	inv, notes := load(t, "a.csv", "Name,BMC IP (Redfish),IP (management),User (OS),Password (OS)\na,b1,192.0.2.1,ops,sesame\n")
	n := inv.Nodes[0]
	assert.Equal(t, []string{"redfish://b1:443", "", "", "", "ops"},
		[]string{n.BMC.Address, n.BMC.User, password(t, n), n.Address, n.SSH.User})
	assert.Contains(t, notes, "not carried over: IP (management)")
}

func TestALoginInOneCellIsNotPrinted(t *testing.T) {
	for _, login := range []string{"root/sesame", "root / sesame", "root:sesame", "root sesame"} {
		result, err := convert(false, "a.csv", "name,iDRAC,iDRAC login,SSH login\na,b1,"+login+","+login+"\n")
		require.NoError(t, err)
		assert.NotContains(t, result.YAML+result.Notes.Error(), "sesame")
		assert.Contains(t, result.Notes.Error(), "a.csv:2: a: bmc.user may hold a password too")
	}
	inv, _ := load(t, "a.csv", "name,bmc,user,password\na,b1,corp/ops,sesame\n")
	assert.Equal(t, "corp/ops", inv.Nodes[0].BMC.User)
}

func TestWhatStandsForAPasswordIsNone(t *testing.T) {
	for given, want := range map[string]string{
		"ENC[AES256_GCM,data:eA==,type:str]": "is encrypted", "$ANSIBLE_VAULT;1.1;AES256": "is encrypted",
		"{{ vault_bmc }}": "is a Jinja template", "******": "is masked",
	} {
		for _, text := range []string{
			"all: {hosts: {a: {bmc: b1, bmc_password: '" + given + "'}}}",
			"a: {driver_info: {ipmi_address: b1, ipmi_password: '" + given + "'}}",
			"platform: {baremetal: {hosts: [{name: a, bmc: {address: b1, password: '" + given + "'}}]}}",
		} {
			inv, notes := load(t, "a.yaml", text)
			assert.Empty(t, password(t, inv.Nodes[0]), text)
			assert.Contains(t, notes, "a.yaml:1: a: bmc.password "+want, text)
		}
	}
}

func TestABMCWithAndWithoutItsSystem(t *testing.T) {
	inv, notes := load(t, "a.csv", "name,bmc\na,redfish://b1\nb,redfish://b1/redfish/v1/Systems/1\n"+
		"c,redfish://b2/redfish/v1/Systems/1\nd,redfish://b2/redfish/v1/Systems/2\n")
	for i, kept := range []bool{false, false, true, true} {
		assert.Equal(t, kept, inv.Nodes[i].BMC != nil, i)
	}
	assert.Contains(t, notes, "a.csv:2: a, b: bmc.address redfish://b1:443 is there with and without a system")
}

func TestHostsThatAreLeftOutAreNamed(t *testing.T) {
	_, notes := load(t, "hosts", "[g]\na bmc=b1\nvm[1:7]\n")
	assert.Contains(t, notes, "hosts:3: vm1, vm2, vm3, vm4, vm5, vm6, vm7: has no BMC and no MAC")
}

func TestAnsiblesJSONSaysHowToGetYAML(t *testing.T) {
	_, err := convert(false, StandardInput, `{"_meta": {"hostvars": {}}, "all": {"children": ["g"]}, "g": {"hosts": ["a"]}}`)
	assert.ErrorContains(t, err, "add --yaml to ansible-inventory --list")
}
