package inventory

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	f.Add(Starter("dc1"))
	f.Add([]byte(selectable))
	for _, c := range mistakes {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		inv, err := Parse("dc1.yaml", data)
		if err != nil {
			var ps Problems
			require.ErrorAs(t, err, &ps)
			require.True(t, slices.IsSortedFunc(ps, func(a, b Problem) int { return a.Line - b.Line }))
			for _, p := range ps {
				require.NotEmpty(t, p.Fix)
				require.False(t, hasControl(p.String()), "%q", p)
			}
			return
		}
		for _, n := range inv.Nodes[:min(len(inv.Nodes), 100)] {
			require.Same(t, n, inv.Node(n.Name))
			require.Nil(t, checkName(n.Name))
			_, err := json.Marshal(n)
			require.NoError(t, err)
		}
	})
}

func FuzzExpand(f *testing.F) {
	for _, text := range []string{"cp1 w[01-08,12]", "r[1-2]n[1-3],x", "[::1]", "w[[1]", "\xff,\u2003"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		names, err := Expand(text)
		if err != nil {
			require.False(t, hasControl(err.Error()))
			return
		}
		again, err := Expand(names...)
		require.NoError(t, err)
		require.Equal(t, names, again)
	})
}

func FuzzSelect(f *testing.F) {
	inv := parse(f, selectable)
	f.Add("cp[1-2] w1", "rack=a1")
	f.Add("w3", "state=ready")
	f.Add("", "=")
	f.Fuzz(func(t *testing.T, name, label string) {
		nodes, err := inv.Select(Selector{Names: []string{name}, Labels: []string{label}}, nil)
		if err != nil {
			require.Empty(t, nodes)
			return
		}
		named, err := Expand(name)
		require.NoError(t, err)
		for _, n := range nodes {
			require.Contains(t, named, n.Name)
		}
	})
}
