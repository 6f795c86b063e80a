package inventory_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

var foundOnW2 = map[string]inventory.Addition{
	"w2": {MAC: []string{"00:00:5e:00:53:02"}, Disk: inventory.DiskHints{Serial: "007"}, Serial: "S2"},
}

// loadToEdit writes files, as pairs of name and text, and loads the first.
func loadToEdit(t *testing.T, files ...string) *inventory.Inventory {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	inv, err := inventory.Load(filepath.Join(dir, files[0]))
	require.NoError(t, err)
	return inv
}

func TestAddKeepsTheRestOfTheText(t *testing.T) {
	// In what is wanted, MAC, DISK and HW stand for the three new keys.
	keys := strings.NewReplacer("MAC", `mac: ["00:00:5e:00:53:02"]`, "DISK", `disk: {serial: "007"}`,
		"HW", "hardware: {serial: S2}")
	for name, c := range map[string][2]string{
		"block": {
			"# größe\nnodes:\n  - name:   w2   # é\n    rack: 'a''1' # top\n\n  # next\n  - name: w3\n",
			"# größe\nnodes:\n  - name:   w2   # é\n    rack: 'a''1' # top\n    MAC\n    DISK\n    HW\n" +
				"\n  # next\n  - name: w3\n",
		},
		"no last line break": {"nodes:\n- name: w2", "nodes:\n- name: w2\n  MAC\n  DISK\n  HW"},
		"flow": {
			`nodes: [{name: w1}, {rack: "é}\"", name: w2, }] # c` + "\n",
			`nodes: [{name: w1}, {rack: "é}\"", name: w2, MAC, DISK, HW, }] # c` + "\n",
		},
		"empty values": {
			"nodes:\n  - name: w2\n    mac: [] # later\n    hardware: {}\n    disk:\n",
			"nodes:\n  - name: w2\n    MAC # later\n    HW\n    DISK\n",
		},
		"maps that are there": {
			"nodes:\n  - name: w2\n    disk: {min_size: 1G}\n    hardware:\n      bios: {A: b}\n",
			"nodes:\n  - name: w2\n    disk: {min_size: 1G, serial: \"007\"}\n    hardware:\n      bios: {A: b}\n" +
				"      serial: S2\n    MAC\n",
		},
		"a long text": {
			"nodes:\n  - name: w2\n    vars:\n      a: |\n        b\n        # c\n",
			"nodes:\n  - name: w2\n    vars:\n      a: |\n        b\n        # c\n    MAC\n    DISK\n    HW\n",
		},
		"JSON": {
			"{\"nodes\": [\n  {\n    \"name\": \"w2\"\n  }\n]}\n",
			"{\"nodes\": [\n  {\n    \"name\": \"w2\",\n    \"mac\": [\"00:00:5e:00:53:02\"],\n" +
				"    \"disk\": {\"serial\": \"007\"},\n    \"hardware\": {\"serial\": \"S2\"}\n  }\n]}\n",
		},
		"a range": {
			"nodes:\n  - {name: 'w[1-5]', bmc: '192.0.2.[8-12]'} # a1\n",
			"nodes:\n  - {name: w1, bmc: 192.0.2.8} # a1\n  - {name: w2, bmc: 192.0.2.9, MAC, DISK, HW} # a1\n" +
				"  - {name: \"w[3-5]\", bmc: \"192.0.2.[10-12]\"} # a1\n",
		},
		"a group's range": {
			"groups: {g: {slot: '[4-5]'}}\nnodes:\n  - name: w[1-2]\n    group: g\n",
			"groups: {g: {slot: '[4-5]'}}\nnodes:\n  - name: w1\n    group: g\n    slot: 4\n" +
				"  - name: w2\n    group: g\n    slot: 5\n    MAC\n    DISK\n    HW\n",
		},
		"an entry that others merge": {
			"nodes:\n  - &base\n    name: w2 # c\n  - {<<: *base, name: w3}\n",
			"nodes:\n  - <<: &base\n      name: w2 # c\n    MAC\n    DISK\n    HW\n  - {<<: *base, name: w3}\n",
		},
		"a merged map": {
			"nodes:\n  - &base {name: w1, disk: {min_size: 1G}}\n  - {<<: *base, name: w2}\n",
			"nodes:\n  - &base {name: w1, disk: {min_size: 1G}}\n" +
				"  - {<<: *base, name: w2, MAC, disk: {<<: {min_size: \"1G\"}, serial: \"007\"}, HW}\n",
		},
		"shared maps": {
			"nodes:\n  - {name: w1, disk: &d {model: x}}\n  - name: w2\n    disk: *d\n    hardware: &h\n" +
				"      bios: {A: b}\n  - {name: w3, hardware: *h}\n",
			"nodes:\n  - {name: w1, disk: &d {model: x}}\n  - name: w2\n    disk: {<<: *d, serial: \"007\"}\n" +
				"    hardware:\n      <<: &h\n        bios: {A: b}\n      serial: S2\n    MAC\n" +
				"  - {name: w3, hardware: *h}\n",
		},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			edit, err := loadToEdit(t, "inventory.yaml", saved(c[0])).Add(foundOnW2)
			if assert.NoError(t, err, name) {
				assert.Equal(t, saved(keys.Replace(c[1])), edit.Files[0].After, name)
			}
		}
	}
}

// Add compares every node before and after, so it is enough that it succeeds.
func TestAddSplitsEveryKindOfRange(t *testing.T) {
	inv := loadToEdit(t, "inventory.yaml", `
defaults: {bmc: {user: u, password: "p w"}, vars: {port: {range: "eth[1-24]"}}}
nodes:
  - name: r[1-2]w[01-10,12,15]
    address: 192.0.[2-4].[5-12]
    bmc: {address: "ipmi://[2001:db8::1]:[7001-7024]", cipher: 3}
    mac:
      - 00:00:5e:00:53:[0a-21] # first
    member: {name: "m[1-24]"}
    slot: "[1-24]"
`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		additions := map[string]inventory.Addition{}
		for i := range 1 + random.IntN(4) {
			additions[inv.Nodes[random.IntN(24)].Name] = inventory.Addition{Serial: fmt.Sprintf(`%d "a": #b`, i)}
		}
		edit, err := inv.Add(additions)
		require.NoError(t, err, additions)
		require.Len(t, edit.Files[0].Nodes, len(additions))
	}
}

func TestAddRefusesWhatItCannotDoExactly(t *testing.T) {
	for want, text := range map[string]string{
		"would also change disk of w2": "defaults: {disk: {model: x}}\nnodes: [{name: w2, disk: null}]\n",
		"would not be valid":           "nodes: [{name: w1, mac: '00:00:5e:00:53:02'}, {name: w2}]\n",
		"not in UTF-8":                 strings.Join(strings.Split("nodes: [{name: w2}]\n", ""), "\x00") + "\x00",
	} {
		_, err := loadToEdit(t, "inventory.yaml", text).Add(foundOnW2)
		assert.ErrorContains(t, err, want)
	}
}

func TestWriteReplacesTheIncludedFileThroughItsLink(t *testing.T) {
	const main = "include: [rack.yaml]\nnodes: [{name: w1}]\n"
	inv := loadToEdit(t, "inventory.yaml", main, "rack.yaml", "nodes: [{name: w2}]\n")
	link, file := filepath.Join(filepath.Dir(inv.Path), "rack.yaml"), filepath.Join(t.TempDir(), "real.yaml")
	require.NoError(t, os.Rename(link, file))
	require.NoError(t, os.Symlink(file, link))
	require.NoError(t, os.Chmod(file, 0o640))
	edit, err := inv.Add(foundOnW2)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(inv.Path, []byte(main+"# meanwhile\n"), 0o600))
	require.ErrorContains(t, edit.Write(), "has changed")
	_, err = inv.Add(foundOnW2)
	require.ErrorContains(t, err, "has changed")
	require.NoError(t, os.WriteFile(inv.Path, []byte(main), 0o600))
	require.NoError(t, edit.Write())

	after, err := inventory.Load(inv.Path)
	require.NoError(t, err)
	assert.Equal(t, "S2", after.Node("w2").Hardware.Serial)
	target, _ := os.Readlink(link)
	assert.Equal(t, file, target)
	files, _ := os.ReadDir(filepath.Dir(file))
	require.Len(t, files, 1)
	info, _ := files[0].Info()
	assert.Equal(t, os.FileMode(0o640), info.Mode())
}
