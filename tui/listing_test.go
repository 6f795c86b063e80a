package tui

import (
	"runtime"
	"testing"
	"weak"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestASnapshotComesSortedAndFiltered(t *testing.T) {
	f, m := openUnseen(t, 50)
	pressUnseen(m, "o/state=error\r")
	f.fail("r000-07", "broken")
	listing := m.runner.State().Listing
	require.Equal(t, m.nodes.query, listing.By)
	assert.Equal(t, []int{6, 0, 1}, listing.Order[:3])

	m.Update(stateChanged{})
	assert.Same(t, &listing.Order[0], &m.nodes.listing.Order[0], "the console doesn't sort it again")
	assert.Equal(t, []string{"r000-07"}, m.nodes.matching())
}

func TestAListingForAnEarlierFilterIsNotShown(t *testing.T) {
	f, m := openUnseen(t, 50)
	pressUnseen(m, "/r000-1")
	f.set("r000-01", func(n *fleet.Node) { n.Seen.Power = fleet.PowerOff })
	m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("2")})
	assert.Equal(t, []string{"r000-12"}, m.nodes.matching())
	assert.Equal(t, "r000-12", m.cursor())
}

func TestNoViewKeepsAnOldSnapshotInMemory(t *testing.T) {
	f, m := openUnseen(t, 100)
	var shown []weak.Pointer[fleet.Snapshot]
	for _, keys := range []string{"2", "3", "1", "/r001\r"} {
		pressUnseen(m, keys)
		shown = append(shown, weak.Make(m.state.Snapshot))
		f.set("r000-01", func(*fleet.Node) {})
		m.Update(stateChanged{})
	}
	runtime.GC()
	for i, snap := range shown {
		assert.True(t, snap.Value() == nil, "snapshot %d is kept", i)
	}
	runtime.KeepAlive(m)
}
