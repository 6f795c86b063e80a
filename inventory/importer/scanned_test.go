package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func matchSheet(t *testing.T, text string, bmcs ...BMC) (*Result, *inventory.Inventory) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "my sheet.csv"), []byte(text), 0o600))
	s, err := ReadSheet(File{"my sheet.csv", strings.NewReader(text)})
	require.NoError(t, err)
	for i := range bmcs {
		bmcs[i].IP = "192.0.2." + string(rune('1'+i))
		bmcs[i].Address = "redfish://" + bmcs[i].IP + ":443"
	}
	result, err := FromScan(bmcs, s, "")
	require.NoError(t, err)
	assert.NotContains(t, result.YAML+result.Notes.Error(), "hunter")
	inv, err := inventory.Parse(filepath.Join(dir, "inventory.yaml"), []byte(result.YAML))
	require.NoError(t, err)
	return result, inv
}

func factoryPasswords(t *testing.T, inv *inventory.Inventory) (all []string) {
	for _, n := range inv.Nodes {
		value, err := n.BMC.PreviousPassword.Resolve(t.Context())
		require.NoError(t, err)
		all = append(all, value)
	}
	return all
}

func TestARowGoesToItsBMCBySerialOrMAC(t *testing.T) {
	result, inv := matchSheet(t, `Service Tag,Model,Rack,U,iDRAC MAC,iDRAC Password,NIC1 MAC,NIC2 MAC,Hostname,IP
AAA1,R650,a1,U12,00:00:5e:00:53:81,hunter-1,00:00:5e:00:53:01,00:00:5e:00:53:02,cp1,198.51.100.1
BBB2,R650,a1,13.0,00005E005382,hunter-2,,,,
CCC3,R650,a1,14,,hunter-3,,,,
,R650,a1,15,00-00-5E-00-53-84,hunter-4,,,,
`, BMC{NeighbourMAC: "00:00:5e:00:53:82"}, BMC{Serial: "aaa1", FactoryUser: "root"}, BMC{LikelySerial: "CCC3"},
		BMC{MAC: "00:00:5e:00:53:84"})
	assert.Equal(t, []string{"hunter-2", "hunter-1", "hunter-3", "hunter-4"}, factoryPasswords(t, inv))
	n := inv.Node("cp1")
	assert.Equal(t, []string{"redfish://192.0.2.2:443", "root", "198.51.100.1", "aaa1", "a1"},
		[]string{n.BMC.Address, n.BMC.User, n.Address, n.Hardware.Serial, n.Rack})
	assert.Equal(t, []int{12, 13}, []int{n.Slot, inv.Nodes[0].Slot})
	assert.Equal(t, []string{"00:00:5e:00:53:01", "00:00:5e:00:53:02"}, n.MAC)
	assert.Equal(t, "BBB2", inv.Node("node-bbb2").Hardware.Serial)
	assert.Contains(t, result.Notes.Error(), "not carried over: Model")
}

func TestADoubtfulMatchIsNamedAndNotMade(t *testing.T) {
	const head, macA, macB = "Serial,BMC MAC,Password\n", "00:00:5e:00:53:0a", "00:00:5e:00:53:0b"
	const rowA = "AAA1," + macA + ",hunter-1\n"
	for _, c := range []struct {
		rows, want string
		bmcs       []BMC
	}{
		{rowA, "no BMC was found for line 2 (serial AAA1, BMC MAC " + macA, []BMC{{Serial: "BBB2"}}},
		{rowA, "BMC 192.0.2.1 (serial BBB2) has no row", []BMC{{Serial: "BBB2"}}},
		{rowA, "gives no serial or MAC", []BMC{{}}},
		{rowA, "has the MAC of line 2, but not its serial", []BMC{{Serial: "BBB2", MAC: macA}}},
		{rowA, "is one of 192.0.2.1, 192.0.2.2, which all fit line 2", []BMC{{Serial: "AAA1"}, {Serial: "AAA1"}}},
		{rowA + "aaa1,,hunter-2\n", "fits each of the lines 2, 3", []BMC{{Serial: "AAA1"}}},
		{rowA + "aaa1,,hunter-2\n", "the lines 2, 3 have a serial or MAC in common", []BMC{{MAC: macA}}},
		{rowA + "BBB2," + macB + ",hunter-2\n", "fits each of the lines 2, 3", []BMC{{Serial: "AAA1", MAC: macB}}},
		{"1.23E+11,,hunter-1\n", "rounded to a number", []BMC{{Serial: "123000000000"}}},
		{"AAA1,,\n", "is empty", []BMC{{Serial: "AAA1"}}},
	} {
		result, inv := matchSheet(t, head+c.rows, c.bmcs...)
		assert.Contains(t, result.Notes.Error(), c.want)
		assert.Equal(t, make([]string, len(c.bmcs)), factoryPasswords(t, inv), c.want)
	}
}

func TestWhatABMCSaysStaysText(t *testing.T) {
	_, inv := matchSheet(t, "Serial,Rack\nAAA1,a1\n", BMC{Serial: `x"}, absent: true, #[1-9]`})
	require.Len(t, inv.Nodes, 1)
	assert.False(t, inv.Nodes[0].Absent)
}

func TestASheetThatCanBeReadTwoWaysIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"Name,IP\nw1,192.0.2.1\n":                       "no header row with a column of serials or BMC MACs",
		"Serial,Service Tag\na,b\n":                     "could each be the serial",
		"Serial,iLO password,BMC password\na,b,c\n":     "could each be the BMC's password",
		"Serial,Rack,rack\na,b,c\n":                     "columns 2 and 3 are both rack",
		"Serial,Password,Rack\nAAA1,hunter,hunter,a1\n": "line 2 has 4 cells",
	} {
		_, err := ReadSheet(File{"sheet.csv", strings.NewReader(text)})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
