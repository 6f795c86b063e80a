package store

import (
	"os"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/process"
)

// CheckHolder returns a *process.SuspendedError if a lock's holder is known to be suspended.
// That can be seen only on the holder's own machine. PostgreSQL frees the locks of any other in time.
func CheckHolder(h fleet.Holder) error {
	host, err := os.Hostname()
	if err == nil && strings.HasSuffix(h.Who, "@"+host) {
		return process.Check(h.PID)
	}
	return nil
}
