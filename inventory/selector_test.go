package inventory

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "",
		"cp1 w[01-03,12]":    "cp1 w01 w02 w03 w12",
		"b,a, b\n\u00a0c,":   "b a c",
		"w[9-11] w[10, 2]":   "w9 w10 w11 w2",
		"r[1-2]n[098-100].x": "r1n098.x r1n099.x r1n100.x r2n098.x r2n099.x r2n100.x",
		"[0-1]":              "0 1",
	} {
		got, err := Expand(text)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(got, " "))
	}
	for text, want := range map[string]string{
		"w[1-2":                 "isn't closed",
		"w[]":                   "bad range",
		"w[1-]":                 "bad range",
		"w[a-c]":                "bad range",
		"w[1-08]":               "uneven zeros",
		"w[2-1]":                "backwards",
		"w[[1-2]]":              `holds "["`,
		"w*":                    `holds "*"`,
		"w[0-99999999999]":      "more than 100000",
		"a[1-60000] b[1-60000]": "more than 100000",
	} {
		_, err := Expand(text)
		assert.ErrorContains(t, err, want, text)
	}
}

const selectable = `
clusters: {main: {driver: etcd}}
groups: {control: {cluster: main, labels: {role: control}}}
nodes:
  - {name: "cp[1-2]", address: "192.0.2.[1-2]", group: control, rack: a1}
  - {name: "w[1-2]", rack: a1, labels: {role: worker, note: a=b}}
  - {name: w3, labels: {role: worker, rack: b2}}
`

func TestSelect(t *testing.T) {
	inv := parse(t, selectable)
	live := func(n *Node, key string) string {
		if key == "outdated" {
			return strconv.FormatBool(n.Name == "w1")
		}
		return map[bool]string{true: "error", false: "ready"}[n.Name == "cp2"]
	}
	for _, c := range []struct{ names, labels, want, err string }{
		{want: ""},
		{names: "w3 cp[1-2],w3", want: "cp1 cp2 w3"},
		{labels: "role=worker rack=a1", want: "w1 w2"},
		{labels: "rack=b2", want: "w3"},
		{labels: "rack=z9", want: ""},
		{labels: "note=a=b", want: "w1 w2"},
		{labels: "group=control", want: "cp1 cp2"},
		{names: "cp1 w1", labels: "cluster=main", want: "cp1"},
		{labels: "state=error", want: "cp2"},
		{labels: "outdated=yes", want: "w1"},
		{names: "cpp1 x y", err: `unknown node "cpp1" (and 2 more); did you mean "cp1"?`},
		{names: ",", err: "name is empty"},
		{labels: "role", err: "not KEY=VALUE"},
		{labels: "rack=", err: "not KEY=VALUE"},
		{labels: "rloe=worker", err: `did you mean "role"?`},
		{labels: "state=redy", err: `did you mean "ready"?`},
		{labels: "outdated=very", err: "true or false"},
	} {
		nodes, err := inv.Select(Selector{Names: strings.Fields(c.names), Labels: strings.Fields(c.labels)}, live)
		if c.err == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.err)
		}
		assert.Equal(t, c.want, names(nodes), c)
	}

	nodes, err := inv.Select(Selector{All: true}, nil)
	require.NoError(t, err)
	assert.Equal(t, inv.Nodes, nodes)

	sel := Selector{Labels: []string{"state=error", "role=control"}}
	nodes, err = inv.Select(sel, nil)
	require.NoError(t, err)
	assert.Equal(t, "cp1 cp2", names(nodes))
	assert.True(t, sel.Live())
	assert.False(t, Selector{Labels: []string{"role=state"}}.Live())
}
