package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCopyGoesToTheInMemorySystem(t *testing.T) {
	node := blank("w1")
	node.Blank = false // so the install stops before it writes, and the in-memory system stays up
	l := newInstall(t, node)
	l.run(1, "apply", "w1", "--yes")
	write(t, l.path("tool"), "a\x00b")
	l.run(0, "copy", l.path("tool"), "w1:/tmp/")
	l.run(0, "copy", "w1:/tmp/tool", l.path("fetched"))
	assert.Equal(t, "a\x00b", read(t, l.path("fetched/w1/tool")))

	l.SetPower("w1", false)
	l.SetPower("w1", true)
	assert.Eventually(t, func() bool { return l.command("exec", "w1", "--", "true").Run() == nil }, patience, patience/1000)
	assert.Contains(t, l.run(1, "copy", "w1:/tmp/tool", l.path("fetched")), "no such file", "it was not on the disk")
}
