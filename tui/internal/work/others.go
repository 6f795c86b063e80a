package work

import (
	"os"
	"slices"
	"strings"
	"time"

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
	c.wg.Go(func() {
		text := "That run had ended already."
		if found, err := c.engine.Cancel(c.work, run); err != nil {
			text = "cancel: " + err.Error()
		} else if found {
			return
		}
		c.change(func(s *State) { s.Notice = fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: text} })
	})
}
