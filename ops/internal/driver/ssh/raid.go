package ssh

import (
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

var (
	// An array's first line in /proc/mdstat is such as "md127 : active raid1 sdb3[1](F) sda3[0]".
	arrayLine = lazy.Regexp(`^(md\S+) : (.*)`)
	// Its second has how many disks it should have, and how many work: "[2/1] [U_]".
	missingDisks = lazy.Regexp(`\[(\d+)/(\d+)\] \[U*_[U_]*\]`)
	failedDisk   = lazy.Regexp(`(\S+)\[\d+\](?:\([A-Z]\))*\(F\)`)
	rebuilding   = lazy.Regexp(`\brecovery *=`)
)

// degradedArrays describes the software RAID arrays that lack a disk, from the lines of the facts that quote
// /proc/mdstat. The words hold no progress, so that they stay the same from one look to the next.
func degradedArrays(facts string) string {
	var found []string
	var name, members string
	var degraded bool
	for line := range strings.Lines(facts) {
		line, quoted := strings.CutPrefix(line, "mdstat ")
		if !quoted {
			continue
		}
		line = fleet.Clean(strings.TrimSpace(line))
		if array := arrayLine().FindStringSubmatch(line); array != nil {
			name, members, degraded = array[1], array[2], false
		} else if counts := missingDisks().FindStringSubmatch(line); counts != nil {
			text := fmt.Sprintf("RAID %s is degraded: it has %s of %s disks", name, counts[2], counts[1])
			for _, disk := range failedDisk().FindAllStringSubmatch(members, -1) {
				text += ", " + disk[1] + " has failed"
			}
			found, degraded = append(found, text), true
		} else if degraded && rebuilding().MatchString(line) {
			found[len(found)-1] += ", and is being rebuilt"
		}
	}
	return strings.Join(found, "; ")
}
