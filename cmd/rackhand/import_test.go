//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImport(t *testing.T) {
	s := newDesk(t)
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
	}
	write("host.yaml", "kind: BareMetalHost\nmetadata: {name: m1}\nspec: {online: true, bmc: {address: 198.51.100.1, credentialsName: login}}\n")
	piped := func(line string) *process {
		p := s.command(line)
		p.Stdin = strings.NewReader("kind: Secret\nmetadata: {name: login}\nstringData: {username: ops, password: sesame}\n")
		return p.start().exits(0)
	}

	p := piped("import host.yaml -")
	assert.Contains(t, p.out.String(), "user: ops, password: {env: BMC_PASSWORD}")
	assert.Contains(t, p.err.String(), "host.yaml: not carried over: spec.online")
	assert.NotContains(t, p.out.String()+p.err.String(), "sesame")
	assert.Equal(t, p.out.String(),
		decode[struct{ Inventory string }](t, piped("import --json host.yaml -").out.String()).Inventory)
	write("inventory.yaml", p.out.String())
	assert.Contains(t, s.run(0, "validate").out.String(), "1 node")

	p = piped("import --keep-secrets - host.yaml")
	assert.Contains(t, p.out.String(), `password: "sesame"`)
	assert.NotContains(t, p.err.String(), "sesame")

	write("own.csv", "Box,Where,Owner\nm2,198.51.100.2,ops\n")
	assert.Contains(t, s.run(0, "import own.csv --map Box=name --map Where=bmc.address --label Owner").out.String(),
		"- name: m2\n    bmc: 198.51.100.2\n    labels: {owner: ops}\n")

	for line, want := range map[string]string{
		"import":                "needs a file",
		"import own.csv":        "as in: --map Box=name --map Where=address",
		"import - -":            "named twice",
		"import gone.csv":       "gone.csv: can't be read: no such file",
		"import .":              "is a directory",
		"import inventory.yaml": "not recognised",
	} {
		p := s.run(4, line)
		assert.Contains(t, p.err.String(), want)
		assert.Empty(t, p.out.String())
	}
}
