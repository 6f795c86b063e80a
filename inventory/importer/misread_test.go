package importer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory/internal/sheet"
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

func TestAnotherPartsColumnIsNotTheServers(t *testing.T) {
	inv, notes := load(t, "a.csv", "Name,BMC,Disk (data),Serial (disk),Password (BIOS),IP (storage),MAC (IB)\n"+
		"a,b1,sdb,S123,sesame,192.0.2.1,52:54:00:00:00:01\n")
	n := inv.Nodes[0]
	assert.Equal(t, []string{"", "", "", ""}, []string{n.Disk.Path, n.Hardware.Serial, password(t, n), n.Address})
	assert.Empty(t, n.MAC)
	assert.Contains(t, notes, "not carried over: Disk (data), IP (storage), MAC (IB), Password (BIOS), Serial (disk)")

	inv, _ = load(t, "a.csv", "Name,IP (storage),IP (OS),Disk (data),Disk (OS)\na,192.0.2.9,192.0.2.1,sdb,sda\n")
	assert.Equal(t, []string{"192.0.2.1", "/dev/sda"}, []string{inv.Nodes[0].Address, inv.Nodes[0].Disk.Path})

	for title, known := range map[string]bool{
		"Disk (2)": false, "Disk (non-OS)": false, "Disk serial (cache)": false, "Disk WWN (data)": false,
		"Disk serial (boot)": true, "OS disk (SSD)": true, "Rack (storage)": true, "Serial (on the tag)": true,
	} {
		assert.Equal(t, known, useOf(columnName(title)) != unknownColumn, title)
	}
}

func TestStrayQuotesDoNotJoinTwoServers(t *testing.T) {
	for _, rows := range []string{
		"a,192.0.2.1,\",198.51.100.1\nb,192.0.2.2,\",198.51.100.2\n",
		"a,192.0.2.1,\"19 inch,b1\n\nb,192.0.2.2,x,b2\nc,192.0.2.3,2.5\",b3\n",
	} {
		for _, comma := range []string{",", ";", "\t"} {
			_, err := convert(false, "a.csv", strings.ReplaceAll("Name,IP,Notes,BMC\n"+rows, ",", comma))
			assert.ErrorContains(t, err, "a.csv:2: a quote joins this row to the next", rows)
		}
	}
	inv, _ := load(t, "a.csv", "Name,IP,Notes\na,192.0.2.1,\"was\n192.0.2.8,192.0.2.9\"\nb,192.0.2.2,\"x\n1, 2, 3\"\n")
	assert.Len(t, inv.Nodes, 2)
}

func TestADittoIsNoValue(t *testing.T) {
	for _, ditto := range []string{`""""`, "〃", "Same as above", "ditto"} {
		text := "Name,BMC,BMC password,Rack\na,b1,sesame,r1\nb,b2," + ditto + "," + ditto + "\n"
		inv, notes := load(t, "a.csv", text)
		assert.Equal(t, []string{"", ""}, []string{password(t, inv.Nodes[1]), inv.Nodes[1].Rack}, ditto)
		assert.Contains(t, notes, "a.csv:3: b: bmc.password only points to another cell")

		column, err := sheet.ReadColumn([]byte(text), "BMC password")
		require.NoError(t, err)
		_, err = column.Cell("b", "")
		assert.ErrorContains(t, err, "only points to another cell")
	}
}

func TestCredsAreNotOfferedAsALabel(t *testing.T) {
	_, notes := load(t, "a.csv", "Name,IP,BMC creds\na,192.0.2.1,root/sesame\n")
	assert.Contains(t, notes, "not carried over: BMC creds")
	assert.NotContains(t, notes, "--label 'BMC creds'")
}
