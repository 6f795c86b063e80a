package importer

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
)

func TestCSVAsPeopleWriteIt(t *testing.T) {
	text := fixtures(t)["sheet.csv"]
	want, err := convert(true, "a.csv", text)
	require.NoError(t, err)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	head, rows, _ := strings.Cut(text, "\n")
	for name, variant := range map[string]string{
		"semicolons":         swap(",", ";"),
		"tabs":               swap(",", "\t"),
		"spaces":             swap(",", ", "),
		"sep line":           "sep=;\n" + swap(",", ";"),
		"old Mac":            swap("\n", "\r"),
		"title rows":         "Servers, 19\" racks\n,,,\n\n" + text,
		"empty rows":         swap("\n", "\n\n,,,,,,,\n"),
		"trailing commas":    swap("\n", ",\n"),
		"empty first column": "," + strings.TrimSuffix(swap("\n", "\n,"), ","),
		"upper case":         strings.ToUpper(head) + "\n" + rows,
		"commented header":   "# " + text,
		"repeated header":    text + head + "\n",
		"footer":             text + "Total,,,,,,,2\n",
		"remarks":            swap("MAC", "MAC (boot NIC)", "iDRAC IP", "IP (iDRAC)"),
		"synonyms": swap("Hostname,IP,", "Node,ip_address,", "iDRAC IP", "BMC",
			"iDRAC user", "Username", "iDRAC password", "Password"),
		"MACs in digits": swap("-", ""),
		"MACs with dots": swap("52-54-00-00-00-", "5254.0000.00"),
	} {
		got, err := convert(true, "a.csv", variant)
		if assert.NoError(t, err, name) {
			assert.Equal(t, want.YAML, got.YAML, name)
		}
	}
}

func TestEscapesAndRemarks(t *testing.T) {
	inv, _ := load(t, "a.json", `[{"name": "e\u0301te", "pm_addr": "b", "pm_password": "\ud83d\udd11\/\\ud83d\\udd11"}]`)
	assert.Equal(t, "ete", inv.Nodes[0].Name)
	assert.Equal(t, `🔑/\ud83d\udd11`, password(t, inv.Nodes[0]))

	inv, notes := load(t, "hosts", "[g]\nh\n[g:vars]\nansible_port=2222 # why\nansible_user=ops # why\nrack='a #1' # why\n")
	assert.Equal(t, 2222, inv.Nodes[0].SSH.Port)
	assert.Equal(t, "a #1", inv.Nodes[0].Rack)
	assert.Contains(t, notes, "hosts:5: h: ssh.user has a remark")
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	chain := "a0: &a0 [x]\n"
	for i := 1; i < 40; i++ {
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.csv", "\n", "a.csv: the file is empty"},
		{"a.csv", "server,192.0.2.1,sesame\n", "no header row"},
		{"a.csv", "name,ip\n", "no servers were found"},
		{"a.csv", "name,bmc,bmc_password,rack\nn,b,x,sesame,r\n", "a.csv:2: the row has 5 cells, and not 4"},
		{"a.csv", "name,bmc,bmc_user,bmc_password\nn,b,sesame\n", "a.csv:2: the row has 3 cells, and not 4"},
		{"a.csv", "Title\nname,bmc,bmc_password\nn,b,\"sesame\n", "a.csv:3: a quote is stray"},
		{"a.csv", "name,mac,MAC\n", "a.csv:1: columns 2 and 3 are both MAC"},
		{"a.csv", "name,ip\nn,192.0.2.1\nN,192.0.2.2\n", `a.csv:3: duplicate name "N", also at a.csv:2`},
		{"a.csv", "name,ip\nsesame\xe9,192.0.2.1\n", "a.csv:2: not UTF-8"},
		{"a.xlsx", "PK\x03\x04", "the workbook is damaged"},
		{"a.xls", "\xd0\xcf\x11\xe0", "save it as .xlsx with no password"},
		{"a.csv", "name\n" + strings.Repeat("n\n", 100_001), "more than 100000 servers"},
		{"a.yaml", "nodes: [{name: n}]\n", "the format is not recognised"},
		{"a.yaml", "all:\n\thosts:\n", "a.yaml:2: a tab is used"},
		{"a.yaml", "all:\n  hosts:\n    a:\n    a:\n", "a.yaml:4: duplicate key a; it is also on line 3"},
		{"a.yaml", "all: {vars: {bmc_password: *sesame}}\n", "an alias refers to no anchor"},
		{"a.yaml", "all: {vars: {bmc_password: x,sesame}}\n", "quote a value that holds a comma"},
		{"a.yaml", "a: &a [*a]\n", "contains it"},
		{"a.yaml", bomb, "expands to more than"},
		{"a.yaml", chain, "nested more than 32 deep"},
		{"a.json", strings.Repeat("[", 40) + strings.Repeat("]", 40), "nested more than 32 deep"},
		{"a.json", strings.Repeat("[", 20_000), "nested more than 32 deep"},
		{"hosts", "$ANSIBLE_VAULT;1.1;AES256\n", "the file is encrypted"},
		{"hosts", "[g]\nh ipmi_password=my sesame\n", "hosts:2: a variable is malformed"},
		{"hosts", "[g]\nh ipmi_password='sesame\n", "hosts:2: a quote isn't closed"},
		{"hosts", "[g]\nipmi_password=sesame\n", "hosts:2: a line has no host"},
		{"hosts", "[g]\nh[0:999][0:999999999]\n", "hosts:2: there are more than 100000 servers"},
		{"hosts", "[g]\nh[3:1]\n", "a range runs backwards"},
		{"hosts", "[g]\nh[1-3]\n", "a bad range"},
		{"hosts", "[a]\nh\n[a:children]\nb\n[b:children]\na\n", "groups contain each other"},
	} {
		_, err := convert(true, c.name, c.text)
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), "sesame")
		}
	}
	_, err := Convert([]File{{"endless", rand.NewChaCha8([32]byte{})}}, false)
	assert.ErrorContains(t, err, "larger than 64 MiB")
}

var hostile = []string{
	`a"b`, `a'b`, `a\b`, "$(touch x)", "`id`", "a\nnodes: []", "\x1b]0;x\a\x1b[2J", "a\u202eb",
	"a\u0085b", "a\u2028b", "{command: id}", "*a", "&a", "!a", "a #b",
	"a: b", "- a", "[1-9]", "~", "null", "No", "0123", "0x1f", "1e3", "1:30", "2001-01-01", "<<", "=", "%s", "é", "a,b",
}

// obeyable finds what a terminal would act on.
func obeyable(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
}

func TestHostileTextStaysText(t *testing.T) {
	for _, text := range hostile {
		var sheet strings.Builder
		require.NoError(t, csv.NewWriter(&sheet).WriteAll([][]string{
			{"name", "bmc", "bmc_password", "bmc_user", "rack", "role", "ip", "mac", "disk", "labels", "boot mode", "ssh user", "x" + text},
			{"n" + text, "b", text, text, text, text, text, text, text, text + "=" + text, text, text, text},
		}))
		quoted, err := json.Marshal(text)
		require.NoError(t, err)
		escaped := strings.ReplaceAll(string(quoted), "\u0085", `\u0085`)
		vars := strings.ReplaceAll(`{"all": {"children": {T: {"hosts": {"n": {"bmc": "b", "bmc_password": T, "bmc_user": T, "rack": T, "role": T, T: T}}}}}}`, "T", escaped)

		for name, file := range map[string]string{"a.csv": sheet.String(), "a.json": vars} {
			result, err := convert(true, name, file)
			require.NoError(t, err, text)
			assert.False(t, obeyable(result.YAML+result.Notes.Error()), text)
			inv, notes := load(t, name, file)
			require.Len(t, inv.Nodes, 1)
			n := inv.Nodes[0]
			assert.Equal(t, text, password(t, n))
			if obeyable(text) || strings.Contains(text, "\n") {
				assert.Contains(t, notes, "rack is not valid", text)
				continue
			}
			assert.Equal(t, []string{text, text, text}, []string{n.BMC.User, n.Rack, n.Labels["role"]})
			var doc struct{ Nodes []struct{ Rack yaml.Node } }
			require.NoError(t, yaml.Unmarshal([]byte(result.YAML), &doc))
			assert.Equal(t, "!!str", doc.Nodes[0].Rack.Tag, text)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, text := range fixtures(f) {
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, keepSecrets bool) {
		result, err := convert(keepSecrets, StandardInput, text)
		if err != nil {
			require.IsType(t, inventory.Problems{}, err)
			require.False(t, obeyable(err.Error()), err)
			require.NotContains(t, err.Error(), "would not be a valid inventory")
			return
		}
		require.False(t, obeyable(result.YAML+result.Notes.Error()))
		inv, err := inventory.Parse("inventory.yaml", []byte(result.YAML))
		require.NoError(t, err)
		require.Len(t, inv.Nodes, result.Nodes)
	})
}
