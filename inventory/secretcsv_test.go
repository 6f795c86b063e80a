package inventory

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sheetInventory = `
defaults:
  bmc: {password: {csv: sheet.csv, column: BMC password}, kg: {csv: sheet.csv, column: key}}
  ssh: {password: {csv: sheet.csv, column: key}}
workflows:
  base: {provision: [{run: x, env: {KEY: {csv: sheet.csv, column: key}}}]}
nodes:
  - {name: w1, bmc: 192.0.2.1, hardware: {serial: s1}}
  - {name: "w[2-3]", bmc: "192.0.2.[2-3]"}
`

func loadWithSheet(t *testing.T, sheet string) (inv *Inventory, path string) {
	path = filepath.Join(t.TempDir(), "sheet.csv")
	require.NoError(t, os.WriteFile(path, []byte(sheet), 0o600))
	inv, err := Parse(filepath.Join(filepath.Dir(path), "inventory.yaml"), []byte(sheetInventory))
	require.NoError(t, err)
	return inv, path
}

func TestEachNodeHasItsOwnCellOfASheet(t *testing.T) {
	inv, _ := loadWithSheet(t, "\ufeffDelivery 17\r\n\r\nSerial;Name;Rack;bmc_password;Key\r\n"+
		"S1;;w2;\"one;1\";key-one\r\nS2;W2;a;two-2;key-two\r\nS3;w3;a;three;key-three\r\nS9;;a;spare;key-nine\r\n")
	assert.Equal(t, "[secret] [secret] S1", inv.Redact("spare key-two S1"), "before any is needed")
	step := inv.Workflows["base"].Provision[0].Env.Secrets[0].Secret
	for name, want := range map[string][2]string{
		"w1": {"one;1", "key-one"}, "w2": {"two-2", "key-two"}, "w3": {"three", "key-three"},
	} {
		n := inv.Node(name)
		for i, secret := range []Secret{n.BMC.Password, n.BMC.Kg, n.SSH.Password, step.For(n)} {
			got, err := secret.Resolve(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want[min(i, 1)], got, name)
		}
	}
}

func TestASheetThatGivesNoSecretSaysWhy(t *testing.T) {
	const head = "Serial,Name,BMC password\n"
	for sheet, want := range map[string]string{
		head + "s2,w2,hunter22\n":                          "no row holds the name w1 or the serial s1",
		head + "s1,,hunter22\ns9,w1,hunter22\n":            "lines 2 and 3 both hold",
		head + "s1,w1,\n":                                  `the cell "BMC password" of w1, on line 2, is empty`,
		head + "s1,w1,1.23457E+11\n":                       "what a spreadsheet makes of",
		head + "s1,w1,#NAME?\n":                            "what a spreadsheet makes of",
		head + "s9,w9,s1\n":                                "no row holds",
		head + "s1,w1,hunter22,x\n":                        "line 2 has 4 cells, and not 3",
		head + "s1,w1,hunter22\"\n":                        "a quote on line 2",
		head + "Name,BMC password,Serial\nw1,hunter22,s\n": "line 2 is a second header",
		"Serial,Password\ns1,hunter22\n":                   `no column "BMC password"`,
		"Serial,BMC password,bmc-password\ns1,a,b\n":       "two columns",
		"PK\x03\x04":                                       "save the sheet as CSV",
	} {
		inv, path := loadWithSheet(t, sheet)
		_, err := inv.Node("w1").BMC.Password.Resolve(t.Context())
		require.ErrorContains(t, err, want)
		assert.Contains(t, err.Error(), path)
		assert.NotContains(t, err.Error(), "hunter22")
	}
}

func TestACorrectedSheetIsReadAgain(t *testing.T) {
	inv, path := loadWithSheet(t, "Name,BMC password\nw2,two-2\n")
	_, err := inv.Node("w3").BMC.Password.Resolve(t.Context())
	require.Error(t, err)
	require.NoError(t, os.WriteFile(path, []byte("Name,BMC password\nw3,three\n"), 0o600))
	assert.Eventually(t, func() bool {
		value, _ := inv.Node("w3").BMC.Password.Resolve(t.Context())
		return value == "three"
	}, time.Minute, 50*time.Millisecond)
	assert.Equal(t, "[secret]", inv.Redact("three"))
}

func TestOnlyANodesSecretComesFromASheet(t *testing.T) {
	for text, want := range map[string]string{
		"store: {csv: a, column: b}\nnodes: []":                            "store can't come from a sheet",
		"jump: {address: j, password: {csv: a, column: b}}\nnodes: []":     "password can't come from a sheet",
		"nodes: [{name: n, ssh: {password: {csv: a}}}]":                    "write {csv: FILE, column: NAME}",
		"nodes: [{name: n, ssh: {password: {csv: a, column: b, env: C}}}]": "write {csv: FILE, column: NAME}",
	} {
		_, err := Parse("inventory.yaml", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}
