package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARedfishNodeFromFirstContactToTeardown(t *testing.T) {
	node := blank("w1", "mac: null, disk: null, timeouts: {bmc: 20s}")
	node.Redfish, node.Disks = true, node.Disks[:1]
	l := newInstall(t, node)
	l.fault("w1", "redfish-certificate", true)
	refusal := l.run(3, "discover", "w1")
	l.edit("ca: bmc-ca.pem", "fingerprint: "+regexp.MustCompile(`sha256:\w+`).FindString(refusal))

	found := l.start("discover", "w1").exits(0).stdout.String()
	require.Contains(t, found, `mac: ["`+l.MAC("w1")+`"]`)
	require.Contains(t, found, `disk: {serial: "w1-1"}`)
	assert.Zero(t, l.starts("w1"))

	l.edit("mac: null", `mac: "`+l.MAC("w1")+`"`)
	l.run(0, "apply", "--yes")
	l.requireInstalled("w1", 2)
	assert.Contains(t, read(t, l.disk("w1", 1))[:mebibyte], gptMark)

	l.run(0, "teardown", "w1", "--confirm", "w1")
	assert.Equal(t, "retired", l.status().node("w1").State)
	assert.NotContains(t, read(t, l.disk("w1", 1))[:mebibyte], gptMark)
	assert.False(t, l.Powered("w1"))
	assert.Zero(t, l.Stats("w1").OpenSessions)
}

func TestDiscoverBootsWhereRedfishFallsShort(t *testing.T) {
	node := blank("w1", "mac: null, timeouts: {bmc: 20s}")
	node.Redfish = true
	l := newInstall(t, node)
	l.fault("w1", "redfish-raid", true)
	assert.Contains(t, l.run(3, "discover", "w1"), "behind RAID volumes; boot installer")
	assert.Contains(t, l.run(0, "discover", "w1", "--yes"), "# /dev/sd")
	assert.Equal(t, 1, l.starts("w1"))

	// Nothing boots through a jump host, so the MACs alone must do.
	jump := l.behindJump()
	found := l.run(0, "discover", "w1")
	assert.Contains(t, found, l.MAC("w1"))
	assert.Contains(t, found, "Its disks are unknown")
	assert.NotZero(t, jump.Connections.Load())
	assert.Equal(t, 1, l.starts("w1"))
	assert.Zero(t, l.Stats("w1").OpenSessions)
}
