package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

func TestTheBurnInExampleFailsOnWhatIsNewlyCritical(t *testing.T) {
	t.Parallel()
	_, task, found := strings.Cut(read(t, "../../../../examples/burn-in.yaml"), "\ntasks:")
	require.True(t, found)
	l := newLab(t, installing+"tasks:"+task, []lab.Node{blank("w1", "vars: {burn_seconds: 0}")})
	require.NoError(t, os.CopyFS(l.path("burn-in"), os.DirFS("../../../../examples/burn-in")))
	l.env = append(l.env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "RACKHAND_INVENTORY="+l.inventory)
	l.run(0, "apply", "--yes")
	disks := l.checksum(l.disk("w1", 1)) + l.checksum(l.disk("w1", 2))

	l.fault("w1", "psu-failed", true)
	l.run(0, "run", "burn-in", "w1", "--yes")
	assert.Equal(t, "ready", l.status().node("w1").State, "what was critical before doesn't count")
	assert.Equal(t, 2, strings.Count(l.run(0, "logs", "w1"), "read all of /dev/sd"))
	assert.Equal(t, disks, l.checksum(l.disk("w1", 1))+l.checksum(l.disk("w1", 2)))

	l.fault("w1", "bad-memory", true)
	assert.Contains(t, l.run(1, "run", "burn-in", "w1", "--yes"), "FAILURE")

	l.fault("w1", "bad-memory", false)
	l.fault("w1", "overheat", true)
	l.fault("w1", "memory-error", true)
	l.run(1, "retry", "w1", "--yes")
	reason := l.status().node("w1").Reason
	assert.Regexp(t, "critical since the burn-in began: event .*sensor CPU Temp", reason)
	assert.Regexp(t, "(?i)uncorrectable", reason)
	assert.NotContains(t, reason, "PSU")
}
