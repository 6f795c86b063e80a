package tui

import (
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKeyHasItsOwnRunes(t *testing.T) {
	shared := []rune{' '}
	keys := split(tea.KeyMsg{Type: tea.KeySpace, Runes: shared}, false)
	require.Len(t, keys, 1)
	keys[0].Runes[0] = 'x'
	assert.Equal(t, []rune{' '}, shared)
}
