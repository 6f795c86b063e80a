package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVarRanges(t *testing.T) {
	inv := parse(t, `
groups: {g: {vars: {ip: {range: "10.0.20.[31-32]"}, disks: "sd[1-2]"}}}
nodes:
  - {name: "a[1-2]", group: g, vars: {id: {range: "[09-10]"}}}
  - {name: text, group: g, vars: {ip: "x[1-3]"}}
  - {name: removed, group: g, vars: {ip: null}}
  - {name: cleared, group: g, vars: null}
`)
	for name, want := range map[string]map[string]string{
		"a1":      {"ip": "10.0.20.31", "id": "09", "disks": "sd[1-2]"},
		"a2":      {"ip": "10.0.20.32", "id": "10", "disks": "sd[1-2]"},
		"text":    {"ip": "x[1-3]", "disks": "sd[1-2]"},
		"removed": {"disks": "sd[1-2]"},
		"cleared": nil,
	} {
		assert.Equal(t, want, inv.Node(name).Vars, name)
	}
	for vars, want := range map[string]string{
		`ip: {range: "[1-3]"}`:          `var ip "[1-3]" gives 3 values, but name "a[1-2]" gives 2 nodes`,
		`ip: {range: "[2-1]"}`:          "runs backwards",
		`ip: {range: [1-2]}`:            "quote it",
		`ip: {rang: "[1-2]"}`:           "or write {range: ",
		`ip: {range: "[1-2]", step: 2}`: `unknown key "step"`,
		`1p: {range: "[1-2]"}`:          "not a valid environment name",
	} {
		ps := problems(t, `nodes: [{name: "a[1-2]", vars: {`+vars+`}}]`)
		assert.Len(t, ps, 1, vars)
		assert.Contains(t, ps.Error(), want)
	}
}
