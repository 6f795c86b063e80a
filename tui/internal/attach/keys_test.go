package attach

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheEscapeCountsOnlyAtTheStartOfALine(t *testing.T) {
	for _, c := range []struct {
		keys, sent string
		left       bool
	}{
		{"~.", "", true},
		{"ls\r~.rest", "ls\r", true},
		{"ls\n~.", "ls\n", true},
		{"cd ~.", "cd ~.", false},
		{"~~.", "~.", false},
		{"~/bin\r", "~/bin\r", false},
		{"~\r~.", "~\r", true},
		{"\x1b[5~.", "\x1b[5~.", false},
	} {
		sent, left := new(escape).filter([]byte(c.keys))
		assert.Equal(t, c.sent, string(sent), "%q", c.keys)
		assert.Equal(t, c.left, left, "%q", c.keys)
	}
	var e escape
	e.filter([]byte("~"))
	_, left := e.filter([]byte("."))
	assert.True(t, left, "the two keys come apart")
}
