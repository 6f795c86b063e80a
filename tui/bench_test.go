package tui

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// BenchmarkKey times a key and its frame at their slowest, which is when a new snapshot has just come.
func BenchmarkKey(b *testing.B) {
	for _, scene := range []struct{ name, before, keys string }{
		{"table", "", "jk"}, {"mark", "", " "}, {"sorted", "oo", "jk"}, {"filtered", "/r\r", "jk"}, {"racks", "2", "jk"},
		{"all marked", "*", "jk"}, {"typing", "oo/", "r\b"}, {"clusters", "3", "jk"},
	} {
		for _, count := range []int{100, 10_000} {
			b.Run(fmt.Sprint(scene.name, "/", count), func(b *testing.B) {
				f, m := openUnseen(b, count)
				pressUnseen(m, scene.before)
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					b.StopTimer()
					f.set(f.nodes[0].Name, func(n *fleet.Node) { n.Seen.At = time.Now() })
					b.StartTimer()
					pressUnseen(m, string(scene.keys[i%len(scene.keys)]))
				}
			})
		}
	}
}

func pressUnseen(m *model, keys string) {
	for _, r := range keys {
		key := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}
		if special, ok := map[rune]tea.KeyType{'\r': tea.KeyEnter, ' ': tea.KeySpace, '\b': tea.KeyBackspace}[r]; ok {
			key.Type = special
		}
		m.Update(key)
		m.View()
	}
}

// openUnseen makes a console of 160x50 with no terminal.
func openUnseen(b testing.TB, count int) (*fakeEngine, *model) {
	var yaml strings.Builder
	yaml.WriteString("nodes:\n")
	for rack := range count / 50 {
		fmt.Fprintf(&yaml, "  - {name: \"r%03[1]d-[01-50]\", rack: r%03[1]d}\n", rack)
	}
	f := newLoneFake(b, yaml.String())
	cluster := &fleet.Cluster{Name: "main", ClusterView: fleet.ClusterView{Answered: true}}
	for i := range f.nodes {
		n := &f.nodes[i]
		n.Want.Cluster, n.Record.Seat = "main", &fleet.Seat{Cluster: "main", MemberID: n.Name}
		cluster.Members = append(cluster.Members,
			fleet.Member{Peer: fleet.Peer{ID: n.Name, Name: n.Name, Worker: i >= 3}, Healthy: true})
	}
	f.clusters = []*fleet.Cluster{cluster}
	ctx, cancel := context.WithCancel(b.Context())
	runner := work.Start(ctx, f, nil)
	b.Cleanup(func() { cancel(); runner.Finish() })
	require.Eventually(b, func() bool { return runner.State().Snapshot != nil }, patience, time.Millisecond)
	m := newModel(ctx, f, runner, terminal{getenv: func(name string) string { return textIf(name == "LANG", "C.UTF-8") }})
	m.Update(tea.WindowSizeMsg{Width: 160, Height: 50})
	return f, m
}
