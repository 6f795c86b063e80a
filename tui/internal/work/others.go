package work

import (
	"os"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// others lists the runs of other processes.
func others(snap *fleet.Snapshot) []fleet.Claim {
	return slices.DeleteFunc(snap.Claims(), func(c fleet.Claim) bool {
		host, _ := os.Hostname()
		return c.PID == os.Getpid() && strings.HasSuffix(c.Who, "@"+host)
	})
}

// CancelOther asks another process's run to stop. Snapshots show when it has; a failure comes as a notice.
func (c *Crew) CancelOther(run string) {
	c.do(func(engine Engine) {
		if found, err := engine.Cancel(c.work, run); err != nil {
			c.notice("cancel: " + err.Error())
		} else if !found {
			c.notice("That run had ended already.")
		}
	})
}
