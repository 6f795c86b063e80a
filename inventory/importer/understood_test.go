package importer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

// summary has a line for each node, with all that it has of the keys that these tests are about.
func summary(t *testing.T, result *Result) string {
	t.Helper()
	inv, err := inventory.Parse("inventory.yaml", []byte(result.YAML))
	require.NoError(t, err)
	var lines []string
	for _, n := range inv.Nodes {
		words := append([]string{n.Name, n.Address}, n.MAC...)
		if n.BMC != nil {
			words = append(words, n.BMC.Address, n.BMC.User, map[bool]string{true: "insecure"}[n.BMC.Insecure])
		}
		words = append(words, n.Hardware.Serial, n.Rack, n.Disk.Path)
		if n.Slot > 0 {
			words = append(words, fmt.Sprint("U", n.Slot))
		}
		if len(n.Labels) > 0 {
			words = append(words, strings.TrimPrefix(fmt.Sprint(n.Labels), "map"))
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(lines, "\n")
}

func withFlags(text string, flags ...string) (*Result, error) {
	return ConvertWith([]File{{StandardInput, strings.NewReader(text)}}, options(flags))
}

func options(flags []string) (o Options) {
	for i := 0; i < len(flags); i += 2 {
		into := map[string]*[]string{"--map": &o.Map, "--label": &o.Label, "--sheet": &o.Sheets}[flags[i]]
		*into = append(*into, flags[i+1])
	}
	return o
}

const (
	mac1, mac2 = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
	ipmi       = "ipmi://198.51.100.1:623"
	redfish    = "redfish://198.51.100.1:443"
)

func TestAValueIsUnderstoodOrNamed(t *testing.T) {
	// An empty note means that there must be none, but for where the password went.
	for _, c := range []struct{ text, want, note string }{
		// The protocol.
		{"a idrac_ip=198.51.100.1 idrac_port=443", "a a " + redfish, "was taken for Redfish"},
		{"name,bmc\na,198.51.100.1:80", "a redfish+http://198.51.100.1:80", "was taken for Redfish"},
		{"name,bmc\na,198.51.100.1:8000", "a ipmi://198.51.100.1:8000", "has an unusual port"},
		{"name,bmc\na,ipmi://198.51.100.1:443", "a ipmi://198.51.100.1:443", "on a web server's port"},
		{"name,iLO URL\na,http://198.51.100.1/login.html?x", "a " + redfish, "is a web address"},
		{"name,bmc ip,bmc protocol\na,198.51.100.1,IPMI 2.0", "a " + ipmi, ""},
		{"a ipmi_address=198.51.100.1 ironic_driver=redfish redfish_system_id=2 redfish_verify_ca=no redfish_username=u",
			"a a " + redfish + "/redfish/v1/Systems/2 u insecure", ""},
		{"a ipmi_address=198.51.100.1 redfish_system_id=2", "a a " + redfish + "/redfish/v1/Systems/2", "for Redfish"},
		{"a ipmi_address=b ipmi_port=6230 ipmi_user=i redfish_address=198.51.100.1 redfish_user=r ironic_driver=redfish",
			"a a " + redfish + " r", "not carried over: ipmi_address, ipmi_port, ipmi_user"},
		{"a bmc=198.51.100.1 bmc_driver=ipmi bmc_system_id=2", "a a " + ipmi, "means nothing to IPMI"},
		{"a ipmi_address=198.51.100.1 redfish_verify_ca=no", "a a " + ipmi, "not carried over: redfish_verify_ca"},
		{"a ipmi_address=198.51.100.1 bmc_type=ilo5", "a a " + ipmi, "not carried over: bmc_type"},
		{"a redfish_address=https://198.51.100.1 bmc_type=idrac", "a a " + redfish, "not carried over: bmc_type"},
		{"a bmc_ip=198.51.100.1 bmc_type=redfish", "a a " + redfish, ""},
		{"a bmc_ip=198.51.100.1 bmc_type=amt", "a a", "not known to be IPMI or Redfish"},
		{"a baseuri=198.51.100.1 username=u password=sesame", "a a " + redfish + " u", ""},
		{"hostname,power_type,power_address,power_user,power_pass\na,ipmi,198.51.100.1,u,sesame", "a " + ipmi + " u", ""},
		{"hostname,power_type,power_address\na,virsh,198.51.100.1", "a", "not known to be IPMI or Redfish"},
		{"hostname,ip,power\na,192.0.2.1,on", "a 192.0.2.1", "not carried over: power"},

		// Ports.
		{"name,ipmi ip,ipmi port\na,198.51.100.1,17", "a " + ipmi, "seems to be a switch's port"},
		{"name,ipmi ip,ipmi port\na,198.51.100.1,Gi1/0/18", "a " + ipmi, "seems to be a switch's port"},
		{"name,bmc ip,bmc switch,bmc port\na,198.51.100.1,s,80", "a " + ipmi, "seems to be a switch's port"},
		{"name,ipmi ip,ipmi port\na,198.51.100.1,6230", "a ipmi://198.51.100.1:6230", ""},
		{"name,ipmi ip,ipmi port\na,198.51.100.1,623O", "a", "is not valid"},

		// What is no address.
		{"name,iLO\na,iLO5", "a", "holds a kind of BMC"},
		{"name,iDRAC\na,Enterprise", "a", "holds a kind of BMC"},
		{"name,BMC,iLO IP\na,iLO 5,198.51.100.1", "a " + ipmi, "not carried over: BMC"},
		{"name,iLO host\na,ilo5", "a ipmi://ilo5:623", ""},
		{"name,iDRAC\na,00-00-5e-00-53-81", "a", "bmc.address is a MAC"},
		{"name,ip\na,192.0.2.x", "a", "address looks like a mistyped IP address"},
		{"name,ip\na,l92.0.2.1", "a", "address looks like a mistyped IP address"},
		{"name,ip\na,xxx.xxx.xxx.xxx", "a", "address looks like a mistyped IP address"},
		{"name,bmc\na,redfish://198.51.100.1O", "a", "bmc.address looks like a mistyped IP address"},
		{"name,ip\na,192.0.2.1.example.net", "a 192.0.2.1.example.net", ""},
		{"name,ip\na,1.example.net", "a 1.example.net", ""},
		{"name,ip,oob ip\na,192.0.2.1/24,198.51.100.1/24", "a 192.0.2.1 " + ipmi, ""},
		{"name,ip\na,192.0.2.0/24", "a", "address is a network's"},
		{"name,ip,rack,serial\na,192.0.2.1,TBD,None", "a 192.0.2.1", "rack is a placeholder"},
		{"name,ip,serial\na,192.0.2.1,1.23457E+11", "a 192.0.2.1", "what a spreadsheet makes of"},
		{"[idracs]\na ansible_host=198.51.100.1", "a 198.51.100.1 [group/idracs:true]", "address may be a BMC's"},

		// Titles.
		{"HOSTNAME,ADMIN_MAC,ADMIN_IP,BMC_IP\na," + mac1 + ",192.0.2.1,198.51.100.1", "a 192.0.2.1 " + mac1 + " " + ipmi, ""},
		{"Server Name,Server IP,IP iLO,nic2_mac1,LAN MAC\na,192.0.2.1,198.51.100.1," + mac2 + "," + mac1,
			"a 192.0.2.1 " + mac1 + " " + mac2 + " " + ipmi, ""},
		{"name,IP (switch),MAC\na,192.0.2.250," + mac1, "a " + mac1, "not carried over: IP (switch)"},
		{"a ip=192.0.2.1 disk=sda", "a 192.0.2.1 /dev/sda", ""},
		{"a ansible_host=192.0.2.1 ip=192.0.2.2", "a 192.0.2.1", "not carried over: ip"},
		{"Xname,Role,Subrole,Bootstrap MAC\nx,Management,Node," + mac1, "x " + mac1 + " [role:Management]", "Subrole"},
		{"Service Tag,Rack,U,NIC1 MAC\nS1,r,U12," + mac1, "node-s1 " + mac1 + " S1 r U12", "there was no name"},
		{"name,ip,U\na,192.0.2.1,2\nb,192.0.2.2,2", "a 192.0.2.1\nb 192.0.2.2", "seems to be the servers' height"},
		{"name,ip,x,x\na,192.0.2.1,1,2", "a 192.0.2.1", "not carried over: column 3 (x), column 4 (x)"},

		// Shapes.
		{"Hostname,IP,Notes\na,192.0.2.1", "a 192.0.2.1", "rows that end before Notes"},
		{"| Hostname | IP |\n|---|:-:|\n| **a** | `192.0.2.1` |", "a 192.0.2.1", ""},
		{"+--+--+\n| Name | IP |\n+--+--+\n| a | 192.0.2.1 |\n+--+--+", "a 192.0.2.1", ""},
		{"\"Host\nname\",IP\na,192.0.2.1", "a 192.0.2.1", ""},
		{"Name,Serial\na,S1\nTotal,1", "a S1", "line 3 is a total"},
		{"a: {driver: ipmi, ipmi_address: 198.51.100.1, ipv4_address: 192.0.2.1, ipv6_address: '2001:db8::1'}",
			"a 192.0.2.1 " + ipmi, "not carried over: ipv6_address"},
		{"kind: Hardware\nmetadata: {name: a}\nspec: {bmc: {connection: {host: b, providerOptions: {redfish: {systemName: x}}}}}",
			"a", "give each its system's path, as in redfish://b/redfish/v1/Systems/ID"},
	} {
		result, err := withFlags(c.text + "\n")
		if !assert.NoError(t, err, c.text) {
			continue
		}
		assert.Equal(t, c.want, summary(t, result), c.text)
		notes := result.Notes.Error()
		assert.NotContains(t, result.YAML+notes, "sesame", c.text)
		if c.note == "" {
			assert.Empty(t, regexp.MustCompile(`.* is now \{env: .*`).ReplaceAllString(notes, ""), c.text)
		}
		assert.Contains(t, notes, c.note, c.text)
	}
}

func TestWhatIsRefusedSaysWhatToDo(t *testing.T) {
	for _, c := range []struct {
		text  string
		flags []string
		want  string
	}{
		{"IP,Username,Password\n198.51.100.1,u,sesame", nil, "the header (IP, Username, Password) doesn't say whose"},
		{"Box,Where\nsesame,192.0.2.1", nil, "is known as a name or an address: Box, Where; say what each is"},
		{"Hostname,a,b\nIP,192.0.2.1,192.0.2.2\nPassword,sesame,sesame", nil, "transpose it"},
		{",iDRAC,\nName,IP,Password\na,198.51.100.1,sesame", nil, "the header has two rows"},
		{"MAC,Name,iDRAC,,\n,,IP,User,Password\n" + mac1 + ",a,198.51.100.1,u,sesame", nil, ":2: the header has two rows"},
		{"```yaml\nall: {hosts: {a: }}\n```", nil, ":1: not valid YAML or JSON: it is inside Markdown's code fence"},
		{"all:\n  vars:\u00a0x\n  hosts:\n    a:", nil, ":2: not valid YAML or JSON: a space is a no-break space"},
		{"{\n// x\n\"a\": \"b\"}", nil, ":2: not valid YAML or JSON: a comment starts with //"},
		{"Name,BMC,User,Password,Notes\na,b,sesame,x", nil, "the row has 4 cells, and not 5 as under the header (Name, BMC"},
		{"Name,IP,BMC IP\na,198.51.100.1", nil, "the row has 2 cells, and not 3"},
		{"apiVersion: example.net/v1\nkind: Cluster\nspec: {hosts: [{address: 192.0.2.1}]}", nil, "format is not recognised"},
		{`{"count": 1, "results": [{"id": 1, "name": "site"}]}`, nil, "this is not one of NetBox's devices"},
		{"name,ip\na,192.0.2.1", []string{"--map", "ip"}, "--map ip: there is no key"},
		{"name,ip\na,192.0.2.1", []string{"--map", "ip=bmx"}, "the key is not known; use labels.NAME, or one of address,"},
		{"name,ip\na,192.0.2.1", []string{"--label", "Owner"}, "--label Owner: there is no such column; the header has name, ip"},
		{"name,ip\na,192.0.2.1", []string{"--map", "ip=bmc", "--label", "IP"}, "the column is also in --map ip=bmc"},
		{"name,x,y\na,192.0.2.1,b", []string{"--map", "x=address", "--map", "y=address"}, "columns 2 and 3"},
		{"name,ip,State\na,192.0.2.1,x", []string{"--label", "State"}, "--map State=labels.NAME"},
		{"name,ip\na,192.0.2.1", []string{"--sheet", "A"}, "it is for .xlsx workbooks"},
		{"name,ip,Root PW\na,192.0.2.1,sesame", []string{"--label", "root pw"}, "would print what may be a secret"},
		{"name,ip,Password (old)\na,192.0.2.1,sesame", []string{"--map", "column 3=name"}, "would print what may be a secret"},
		{"a vault_token=sesame", []string{"--map", "vault_token=rack"}, "would print what may be a secret"},
	} {
		_, err := withFlags(c.text+"\n", c.flags...)
		if assert.ErrorContains(t, err, c.want, c.text) {
			assert.NotContains(t, err.Error(), "sesame")
		}
	}
}

func TestMapAndLabel(t *testing.T) {
	for _, c := range []struct {
		text  string
		flags []string
		want  string
	}{
		{"IP,Username,Password\n198.51.100.1,u,sesame", []string{"--map", "ip=bmc"}, "node-198.51.100.1 " + ipmi + " u"},
		{"Box,Where,Wort,Asset Owner\na,198.51.100.1,sesame,me", []string{
			"--map", "Box=name", "--map", "Where=bmc.redfish", "--map", "Wort=bmc.password", "--label", "Asset Owner",
		}, "a " + redfish + " [asset-owner:me]"},
		// The column that has the key by its title gives way, even in a row where the other is empty.
		{"name,ip,data,mac\na,192.0.2.9,192.0.2.1,\nb,192.0.2.8,," + mac1, []string{"--map", "data=address"},
			"a 192.0.2.1\nb " + mac1},
		{"name,mac,x\na," + mac1 + "," + mac2, []string{"--map", "x=mac"}, "a " + mac2 + " " + mac1},
		{"name,ip,ip\na,192.0.2.1,198.51.100.1", []string{"--map", "column 3=bmc.address"}, "a 192.0.2.1 " + ipmi},
		{"name,ip,rack,a=b\na,192.0.2.1,r,c", []string{"--map", "rack=none", "--map", "a=b=labels.x"}, "a 192.0.2.1 [x:c]"},
		{"name,iLO\na,iLO5", []string{"--map", "iLO=bmc.address"}, "a ipmi://ilo5:623"},
		{"name,ip,U\na,192.0.2.1,2\nb,192.0.2.2,2", []string{"--map", "U=slot"}, "a 192.0.2.1 U2\nb 192.0.2.2 U2"},
		{"a lom=198.51.100.1 ansible_host=x real=192.0.2.1 env=prod",
			[]string{"--map", "lom=bmc", "--map", "real=address", "--label", "env"}, "a 192.0.2.1 " + ipmi + " [env:prod]"},
		{"a ansible_host=198.51.100.1", []string{"--map", "ansible_host=bmc"}, "a a " + ipmi},
		{`[{"name": "a", "device_type": {"model": "R650"}, "site": {"name": "dc1"}, "oob_ip": {"address": "198.51.100.1/24"}}]`,
			[]string{"--label", "site", "--map", "device_type=labels.model"}, "a " + ipmi + " [model:R650 site:dc1]"},
	} {
		result, err := withFlags(c.text+"\n", c.flags...)
		if assert.NoError(t, err, c.text) {
			assert.Equal(t, c.want, summary(t, result), c.text)
			assert.NotContains(t, result.YAML+result.Notes.Error(), "sesame")
		}
	}
}

func TestSuggestedFlagsCanBePasted(t *testing.T) {
	const text = "Bob's $(box),\"Mgmt `ilo`; IP\",-x *,\"Cost\n(EUR)\"\na,198.51.100.1,b,c\n"
	paste := func(advice string) []string {
		_, flags, found := strings.Cut(advice, "as in: ")
		require.True(t, found, advice)
		words, err := exec.Command("sh", "-c", `printf '%s\n' `+flags).Output()
		require.NoError(t, err, flags)
		return strings.Split(strings.TrimSuffix(string(words), "\n"), "\n")
	}
	_, err := withFlags(text)
	require.Error(t, err)
	flags := paste(err.Error())
	result, err := withFlags(text, flags...)
	require.NoError(t, err)
	result, err = withFlags(text, append(flags, paste(result.Notes[0].Fix)...)...)
	require.NoError(t, err)
	assert.Equal(t, "a "+ipmi+" [cost-eur:c x:b]", summary(t, result))
	assert.Empty(t, result.Notes)
}

func TestAVendorsPasswordsStayInItsSheet(t *testing.T) {
	const text = "Service Tag,iDRAC MAC,Default Password,NIC1 MAC\n" +
		"S1,00:00:5e:00:53:81,sesame-1," + mac1 + "\nS2,00:00:5e:00:53:82,sesame-2," + mac2 + "\n"
	path := filepath.Join(t.TempDir(), "it's here.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	result, err := convert(false, path, text)
	require.NoError(t, err)
	assert.NotContains(t, result.YAML+result.Notes.Error(), "sesame")
	assert.Contains(t, result.Notes.Error(), "rackhand scan CIDR --match FILE finds it")
	inv, err := inventory.Parse("inventory.yaml",
		[]byte(strings.Replace(result.YAML, "- name: node-s2", "- name: node-s2\n    bmc: b2", 1)))
	require.NoError(t, err)
	assert.Equal(t, "sesame-2", password(t, inv.Node("node-s2")))

	piped, err := withFlags(text)
	require.NoError(t, err)
	assert.Contains(t, piped.YAML, "{env: BMC_PASSWORD_NODE_S2}", "the inventory can't read standard input again")
}

func TestAllOfNetBoxsPages(t *testing.T) {
	page := func(next, previous string, ids ...int) File {
		var devices []string
		for _, id := range ids {
			devices = append(devices, fmt.Sprintf(
				`{"id": %d, "name": "w%[1]d", "device_type": {}, "role": {}, "primary_ip": {"address": "192.0.2.%[1]d/24"}}`, id))
		}
		return File{"page.json", strings.NewReader(fmt.Sprintf(`{"count": 3, "next": %s, "previous": %s, "results": [%s]}`,
			next, previous, strings.Join(devices, ",")))}
	}
	result, err := Convert([]File{page(`"more"`, "null", 1, 2), page("null", `"back"`, 2, 3)}, false)
	require.NoError(t, err)
	assert.Equal(t, "w1 192.0.2.1\nw2 192.0.2.2\nw3 192.0.2.3", summary(t, result))
	assert.NotContains(t, result.Notes.Error(), "more pages")

	result, err = Convert([]File{page("null", `"back"`, 3)}, false)
	require.NoError(t, err)
	assert.Contains(t, result.Notes.Error(), "has more pages: these hold 1 of 3 devices")
}
