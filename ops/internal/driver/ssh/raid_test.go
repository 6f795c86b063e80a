package ssh

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDegradedArrays(t *testing.T) {
	const syncing = `Personalities : [raid1] [raid0]
md0 : active raid0 sdc[0] sdd[1]
      2093056 blocks super 1.2 512k chunks
md1 : active raid1 sdb2[1] sda2[0]
      523264 blocks super 1.2 [2/2] [UU]
      [==>..................]  resync = 12.6% (66048/523264) finish=0.1min speed=66048K/sec
`
	const degraded = `md127 : active (auto-read-only) raid1 nvme1n1p3[1](W)(F) nvme0n1p3[0]
      3104768 blocks super 1.0 [2/1] [U_]
md2 : active raid5 sde[3] sdf[1] sdg[0]
      2093056 blocks super 1.2 level 5, 512k chunk, algorithm 2 [3/2] [UU_]
      [>....................]  recovery =  0.4% (4096/1046528) finish=4.2min speed=4096K/sec
`
	quoted := func(text string) string { return "cpus 2\nmdstat " + strings.ReplaceAll(text, "\n", "\nmdstat ") }
	assert.Empty(t, degradedArrays(quoted(syncing)))
	assert.Equal(t, "RAID md127 is degraded: it has 1 of 2 disks, nvme1n1p3 has failed; "+
		"RAID md2 is degraded: it has 2 of 3 disks, and is being rebuilt", degradedArrays(quoted(degraded+syncing)))
}
