package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeFiles takes names and texts in turn.
func writeFiles(t *testing.T, namesAndTexts ...string) {
	t.Helper()
	for i := 0; i < len(namesAndTexts); i += 2 {
		require.NoError(t, os.MkdirAll(filepath.Dir(namesAndTexts[i]), 0o700))
		require.NoError(t, os.WriteFile(namesAndTexts[i], []byte(namesAndTexts[i+1]), 0o600))
	}
}

// inFolder goes to a new folder, whose name would be a bad pattern, and writes the files there.
func inFolder(t *testing.T, namesAndTexts ...string) {
	dir := filepath.Join(t.TempDir(), `site[1 *\`)
	require.NoError(t, os.Mkdir(dir, 0o700))
	t.Chdir(dir)
	writeFiles(t, namesAndTexts...)
}

func loadMain(t *testing.T) *Inventory {
	t.Helper()
	inv, err := Load("dc1.yaml")
	require.NoError(t, err)
	return inv
}

func mainProblems(t *testing.T) Problems {
	t.Helper()
	_, err := Load("dc1.yaml")
	var ps Problems
	require.ErrorAs(t, err, &ps)
	return ps
}

func TestIncludedFilesAreMerged(t *testing.T) {
	inFolder(t,
		"dc1.yaml", "include: [racks/z.yaml, 'racks/*', '*.yaml', 'sites/*/nodes.yaml']\n"+
			"defaults: {rack: r}\nworkflows:\nnodes: [{name: main, needs: a}]",
		"shared.yaml", "defaults: {labels: {site: east}}\ngroups: {g: {workflow: base}}\nworkflows: {base: {}}",
		"racks/b.yaml", "nodes: [{name: b, address: 192.0.2.2, group: g}]",
		"racks/a.yaml", "\ufeffnodes:\r\n- name: a\r\n",
		"racks/z.yaml", "nodes: [{name: z}]",
		"racks/a.yaml~", "{", "racks/.a.yaml.swp", "{", "racks/#a.yaml#", "{", "racks/a.yaml.orig", "{",
		"sites/east/nodes.yaml", "nodes: [{name: east}]", "sites/west/other", "{", "sites/README", "{")
	require.NoError(t, os.Symlink("a.yaml", "racks/link.yaml"))
	require.NoError(t, os.Symlink("nowhere", "racks/.#a.yaml"))
	inv := loadMain(t)
	assert.Equal(t, "main z a b east", names(inv.Nodes))
	b := inv.Node("b")
	assert.Equal(t, []string{"r", "east", "base"}, []string{b.Rack, b.Labels["site"], b.Workflow.Name})
	assert.Len(t, inv.Files(), 6)
}

func TestWhatTwoFilesGiveIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"nodes: [{name: w1}]":                           `duplicate name "w1"`,
		"groups: {x: {}}":                               `duplicate group "x"`,
		"workflows: {x: }":                              `duplicate workflow "x"`,
		"tasks: {x: {steps: [{run: a}]}}":               `duplicate task "x"`,
		"clusters: {x: {driver: etcd}}":                 `duplicate cluster "x"`,
		"pools: {x: {driver: hosts, file: f, name: x}}": `duplicate pool "x"`,
		"netboot: {profiles: {x: {kernel: k}}}":         `duplicate profile "x"`,
		"netboot: {interface: lo}":                      `duplicate key "interface" in netboot`,
		"defaults: {rack: a}":                           `duplicate key "rack" in defaults`,
		"name: dc1":                                     `duplicate key "name"`,
	} {
		inFolder(t, "dc1.yaml", "include: '[ab].yaml'\nnodes: []", "a.yaml", "\n"+text, "b.yaml", "\n\n"+text)
		assert.Contains(t, mainProblems(t).Error(), "b.yaml:3: "+want+", also at a.yaml:2; ")
	}
}

func TestProblemsNameTheIncludedFile(t *testing.T) {
	const main = "include: r/*.yaml\nnodes: [{name: w1, address: 192.0.2.1, bmc: 192.0.2.9}]\n"
	for text, want := range map[string]string{
		"nodes:\n- name: a\n  rakc: x":            `:3: unknown key "rakc"`,
		"nodes:\r- name: a\r  rakc: x":            `:3: unknown key "rakc"`,
		"\nnodse: []":                             `:2: unknown key "nodse"`,
		"nodes:\n- name: a\n- name: a":            `:3: duplicate name "a", also on line 2;`,
		"nodes:\n- name: a\n  rack: x\n  rack: y": `:4: duplicate key "rack"; it is also on line 3,`,
		"nodes:\n- {name: a, address: 192.0.2.1}": `:2: duplicate address "192.0.2.1": a has it, ` +
			"and so has w1 at dc1.yaml:2;",
		"nodes:\n- {name: a, needs: b}":                  `:2: unknown node "b"`,
		"nodes:\n- &a {name: a, rakc: x}\n- *a":          `:2: unknown key "rakc"`,
		"nodes:\n\t- name: a":                            ":2: a tab is used",
		"nodes:\n- name:\u00a0a\n  rack: x":              ":2: not valid YAML: the line has a no-break",
		"nodes: []\n---\nnodes: []":                      ":2: a second YAML document",
		"# nothing\n":                                    ":1: the included file is empty",
		"- name: a":                                      ":1: an included file must be a map",
		"\nnodes: {name: a}":                             ":2: nodes must be a list",
		"\ninclude: ../dc1.yaml":                         ":2: only the main file can include",
		"workflows:\n  x:\n    provision:\n    - use: y": `:4: unknown workflow "y"`,
	} {
		inFolder(t, "dc1.yaml", main, "r/0.yaml", "nodes: []\n", "r/a.yaml", text, "r/z.yaml", "nodes: []\n")
		assert.Contains(t, mainProblems(t).Error(), "r/a.yaml"+want)
	}

	inFolder(t, "dc1.yaml", main, "r/a.yaml", "defaults:\n  bmc: {password: {command: x}}\n"+
		"workflows:\n  x:\n    provision:\n    - run: reboot")
	inv := loadMain(t)
	assert.Equal(t, "the password command at r/a.yaml:2", inv.Node("w1").BMC.Password.Source())
	assert.Contains(t, inv.Warnings.Error(), "r/a.yaml:6: run restarts")

	inFolder(t, "dc1.yaml", "include: a.yaml", "a.yaml", "groups: {}")
	assert.Contains(t, mainProblems(t).Error(), "dc1.yaml:1: the inventory has no nodes")
}

func TestIncludesThatLeadNowhere(t *testing.T) {
	inFolder(t, "folder/sub/a.yaml", "nodes: []", "links/a.yaml", "nodes: []")
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	require.NoError(t, os.Symlink("gone", "links/b.yaml"))
	require.NoError(t, os.Symlink("gone", "folder/unmounted"))
	for include, want := range map[string]string{
		"gone.yaml":       "matches no file",
		"gone/*.yaml":     "matches no file",
		"folder/*.yml":    "matches no file",
		"*.yaml":          "matches only the main file",
		"folder":          "is a folder",
		"folder/s*":       "is a folder",
		"folder/*/*.yaml": "can't be read",
		"pipe":            "is a pipe",
		"links/*.yaml":    `"b.yaml", which can't be read`,
		"a[":              "not a valid pattern",
		"**/a.yaml":       "not supported",
		"":                "empty",
	} {
		writeFiles(t, "dc1.yaml", "nodes: [{name: a, group: unknown}]\ninclude: ['"+include+"']")
		ps := mainProblems(t)
		require.Len(t, ps, 1, include)
		assert.Equal(t, 2, ps[0].Line)
		assert.Contains(t, ps[0].Message, want, include)
	}
}

func TestHashAndChangedCoverIncludedFiles(t *testing.T) {
	assert.Equal(t, hashOf([]byte("nodes: []")), parse(t, "nodes: []").Hash)
	files := []string{"dc1.yaml", "include: r/*", "r/a", "nodes: [{name: a}]", "r/b", "nodes: [{name: b}]"}
	inFolder(t, files...)
	hash := loadMain(t).Hash
	for name, edit := range map[string]func(){
		"edited":  func() { writeFiles(t, "r/b", "nodes: [{name: c}]") },
		"added":   func() { writeFiles(t, "r/c", "nodes: []") },
		"removed": func() { require.NoError(t, os.Remove("r/b")) },
		"main":    func() { writeFiles(t, "dc1.yaml", "include: r/?") },
	} {
		inFolder(t, files...)
		inv := loadMain(t)
		assert.Equal(t, hash, inv.Hash, "the folder is no part of it")
		writeFiles(t, "r/a~", "{")
		assert.False(t, inv.Changed())
		edit()
		assert.True(t, inv.Changed(), name)
		assert.NotEqual(t, hash, loadMain(t).Hash, name)
	}
}

func TestMovingAWorkflowKeepsItsKeys(t *testing.T) {
	const workflow = `
workflows:
  base:
    provision:
      - upload: {from: motd, to: /etc/motd}
      - script: setup.sh
      - {local: make, env: {TOKEN: {command: pass token}, KEY: {file: key}}}
`
	keys := func() (keys []string) {
		for _, s := range loadMain(t).Workflows["base"].Provision {
			keys = append(keys, s.Key)
		}
		return keys
	}
	inFolder(t, "dc1.yaml", "nodes: []"+workflow)
	before := keys()
	require.Len(t, before, 3)
	writeFiles(t, "dc1.yaml", "nodes: []\ninclude: w/*.yaml", "w/base.yaml", "\n\n"+workflow)
	assert.Equal(t, before, keys())
}

func TestLimitsHoldForAllFilesTogether(t *testing.T) {
	var typos strings.Builder
	for i := range maxProblems * 2 / 3 {
		fmt.Fprintf(&typos, "- {name: @%d, x: y}\n", i)
	}
	manyNodes := "nodes:\n" + strings.Repeat("- a\n", 60_000) + "]"
	// A file that ends in a syntax error shows that it was refused before it was parsed.
	for want, text := range map[string]string{
		"b.yaml: with this file, the inventory is larger than 64 MiB": strings.Repeat("@", maxFileSize/2),
		"b.yaml: with this file, the inventory has more than 5000000": strings.Repeat(",", maxValues/3),
		"b.yaml:40002: there are more than 100000 nodes":              manyNodes,
		"b.yaml:1: there are more than 100000 nodes":                  `nodes: [{name: "@[1-60000]"}]`,
		"gave up after 10000 problems":                                "nodes:\n" + typos.String(),
		"b.yaml:2: aliases, ranges and merging expand": "@: [&a [" + strings.Repeat("x,", 3000) + "],\n" +
			strings.Repeat("*a,", 2000) + "]",
	} {
		inFolder(t, "dc1.yaml", "include: '?.yaml'",
			"a.yaml", strings.ReplaceAll(text, "@", "a"), "b.yaml", strings.ReplaceAll(text, "@", "b"))
		ps := mainProblems(t)
		assert.Contains(t, ps[len(ps)-1].String(), want)
	}
}
