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
func (runner *Runner) CancelOther(run string) {
	runner.do(func(engine Engine) {
		if found, err := engine.Cancel(runner.work, run); err != nil {
			runner.notice("cancel: " + err.Error())
		} else if !found {
			runner.notice("That run had ended already.")
		}
	})
}
