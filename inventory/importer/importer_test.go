package importer

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata/want")

func convert(keepSecrets bool, name, text string) (*Result, error) {
	return Convert([]File{{name, strings.NewReader(text)}}, keepSecrets)
}

// load imports with the secrets kept, and reads the result as rackhand would.
func load(t *testing.T, name, text string) (*inventory.Inventory, string) {
	t.Helper()
	result, err := convert(true, name, text)
	require.NoError(t, err)
	inv, err := inventory.Parse("inventory.yaml", []byte(result.YAML))
	require.NoError(t, err)
	return inv, result.Notes.Error()
}

func password(t *testing.T, n *inventory.Node) string {
	t.Helper()
	text, err := n.BMC.Password.Resolve(t.Context())
	require.NoError(t, err)
	return text
}

func fixtures(t testing.TB) map[string]string {
	paths, err := filepath.Glob("testdata/*.*")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	texts := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[filepath.Base(path)] = string(data)
	}
	return texts
}

// Every secret in the fixtures, but for that of the manual's example, has "sesame" in it.
func TestFormats(t *testing.T) {
	for name, text := range fixtures(t) {
		t.Run(name, func(t *testing.T) {
			result, err := convert(false, name, text)
			require.NoError(t, err)
			got, path := result.YAML+"\n"+result.Notes.Error()+"\n", "testdata/want/"+name+".txt"
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(want), got)
			assert.NotContains(t, got, "sesame")

			for variant, text := range map[string]string{
				"no name": text, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16LE(text),
			} {
				again, err := convert(false, StandardInput, text)
				require.NoError(t, err, variant)
				assert.Equal(t, result.YAML, again.YAML, variant)
			}
		})
	}
}

func utf16LE(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestKeptSecretsAreTheFilesOwn(t *testing.T) {
	texts := fixtures(t)
	for name, want := range map[string][]string{
		"sheet.csv":           {"0123", "0123"},
		"hardware.csv":        {`sesame,"1`, `sesame,"1`, "sesame-3"},
		"tinkerbell.yaml":     {"sesame-1", "sesame-1"},
		"metal3.yaml":         {"sesame-1", "", "sesame-1"},
		"install-config.yaml": {"sesame-1", "sesame-1"},
		"instackenv.json":     {"sesame-1", "sesame-2", ""},
		"bifrost.yaml":        {"$sesame$1", ""},
		"hosts.ini":           {"sesame-1", "", "sesame 3", ""},
		"hosts.yaml":          {"sesame{{1", ""},
	} {
		inv, notes := load(t, name, texts[name])
		var got []string
		for _, n := range inv.Nodes {
			if n.BMC != nil {
				got = append(got, password(t, n))
			}
		}
		assert.Equal(t, want, got, name)
		assert.NotContains(t, notes, "sesame", name)
	}
}

func TestFilesBelongTogetherInAnyOrder(t *testing.T) {
	text := fixtures(t)["tinkerbell.yaml"]
	want, err := convert(true, "all.yaml", text)
	require.NoError(t, err)
	docs := strings.SplitN(text, "---\n", 4)
	slices.Reverse(docs)
	var files []File
	for _, doc := range docs {
		files = append(files, File{"part.yaml", strings.NewReader(doc)})
	}
	got, err := Convert(files, true)
	require.NoError(t, err)
	assert.Equal(t, want.YAML, got.YAML)
}

func TestTheManualShowsWhatHappens(t *testing.T) {
	page, err := os.ReadFile("../../docs/import.md")
	require.NoError(t, err)
	text := fixtures(t)["sheet.csv"]
	result, err := convert(false, "servers.csv", text)
	require.NoError(t, err)
	assert.Contains(t, string(page), result.YAML)
	for line := range strings.Lines(text + result.Notes.Error()) {
		assert.Contains(t, string(page), line)
	}
}

func TestBMCAddresses(t *testing.T) {
	for given, want := range map[string]string{
		"b":                                    "ipmi://b:623",
		"2001:db8::1":                          "ipmi://[2001:db8::1]:623",
		"IPMI://b:6230":                        "ipmi://b:6230",
		"ipmi://ops:sesame@b":                  "ipmi://b:623",
		"ipmi://b:623?privilegelevel=OPERATOR": "ipmi://b:623",
		"libvirt://b:6233/":                    "ipmi://b:6233",
		"redfish://b:623":                      "redfish://b:623",
		"redfish+http://b:443":                 "redfish+http://b:443",
		"https://b/redfish/v1/Systems/1":       "redfish://b:443/redfish/v1/Systems/1",
		"https://b":                            "redfish://b:443",
		"ilo5-redfish://b":                     "redfish://b:443",
		"ilo5-virtualmedia+http://b":           "redfish+http://b:80",
		"idrac-redfish://b/redfish/v1/Systems/System.Embedded.1":               "redfish://b:443/redfish/v1/Systems/System.Embedded.1",
		"redfish-virtualmedia+https://[2001:db8::1]:8000/redfish/v1/Systems/a": "redfish://[2001:db8::1]:8000/redfish/v1/Systems/a",

		"idrac://b": "", "idrac+https://b": "", "ilo4://b": "", "ilo4-virtualmedia://b": "", "irmc://b": "",
		"ipmi+http://b": "", "ipmi://ops:12/sesame@b": "", "ipmi://ops:ses#ame@b": "", "b:0": "", "b[1-2]": "", "N/A": "",
	} {
		result, err := convert(false, "a.csv", "name,bmc\nn,"+given+"\n")
		require.NoError(t, err, given)
		assert.NotContains(t, result.YAML+result.Notes.Error(), "ses", given)
		inv, notes := load(t, "a.csv", "name,bmc\nn,"+given+"\n")
		if bmc := inv.Nodes[0].BMC; want == "" {
			assert.Nil(t, bmc, given)
			assert.Contains(t, notes, "a.csv:2: n: bmc.address", given)
		} else if assert.NotNil(t, bmc, given) {
			assert.Equal(t, want, bmc.Address, given)
		}
	}
}

func TestAnsibleRanges(t *testing.T) {
	inv, _ := load(t, "hosts", "[g]\nr[8:10]-[a:b]\nw[00:04:2]\n[2001:db8::1]:2222\n")
	var names []string
	for _, n := range inv.Nodes {
		names = append(names, n.Name)
	}
	assert.Equal(t, strings.Fields("r8-a r8-b r9-a r9-b r10-a r10-b w00 w02 w04 2001-db8-1"), names)
	assert.Equal(t, "2001:db8::1", inv.Nodes[9].Address)
	assert.Equal(t, 2222, inv.Nodes[9].SSH.Port)
}

func TestVariableFoldersAreMentioned(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "group_vars"), 0o700))
	_, notes := load(t, filepath.Join(dir, "hosts"), "[g]\nh1\n")
	assert.Contains(t, notes, "the folder group_vars beside it was not read")
}
