package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/examples/lab"
)

func TestABMCsCertificateIsPinnedAsAHostKeyIs(t *testing.T) {
	t.Parallel()
	const keys = "workflow: base, timeouts: {bmc: 20s}"
	l := newLab(t, counted, []lab.Node{
		{Name: "w1", Keys: keys, Redfish: true, On: true}, {Name: "old", Keys: keys},
		{Name: "b1", Keys: keys, Enclosure: "e"}, {Name: "b2", Keys: keys, Enclosure: "e"},
	})
	assert.Contains(t, l.run(0, "trust", "--bmc", "w1", "--yes"), "bmc.ca in the inventory decides")
	l.edit(", ca: bmc-ca.pem", "")
	assert.Contains(t, l.run(3, "apply", "w1", "--yes"), "rackhand trust --bmc w1")

	assert.Contains(t, l.run(0, "trust", "--bmc", "--all", "--plan"), "sha256:")
	l.run(3, "trust", "--bmc", "--all")
	l.run(3, "trust", "--bmc", "--all", "--yes", "--read-only")
	l.run(0, "trust", "--bmc", "--all", "--yes")
	assert.Zero(t, l.Stats("w1").Logins+l.Stats("w1").FailedLogins)
	assert.Contains(t, l.run(0, "trust", "--bmc", "w1", "--yes"), "already pinned")
	assert.Contains(t, l.run(0, "history", "w1"), "trust")
	assert.Equal(t, "new", l.status().node("w1").State)

	l.edit("name: b1", "name: b9")
	l.run(0, "adopt", "b9", "--yes")
	assert.Equal(t, "new", l.status().node("b9").State)
	l.run(0, "adopt", "w1", "--yes")
	l.edit("name: w1", "name: w9")
	l.run(0, "adopt", "w9", "--yes")
	assert.Equal(t, "ready", l.status().node("w9").State)
	l.run(0, "power", "status", "--all")

	l.fault("w1", "redfish-certificate", true)
	logins := l.Stats("w1").Logins
	assert.Regexp(t, "another certificate.*rackhand trust --bmc w9", l.run(3, "identify", "w9"))
	assert.Regexp(t, "(?s)REPLACE.*disruptive|disruptive.*REPLACE", l.run(3, "trust", "--bmc", "w9"))
	assert.Equal(t, logins, l.Stats("w1").Logins)
	jump := l.behindJump()
	l.run(0, "trust", "--bmc", "w9", "--yes")
	assert.NotZero(t, jump.Connections.Load())
	l.run(0, "identify", "w9")

	l.edit("user: admin", "user: admin, ca: bmc-ca.pem")
	assert.Contains(t, l.run(3, "identify", "w9"), "untrusted certificate", "the inventory's key counts before the pin")
}
