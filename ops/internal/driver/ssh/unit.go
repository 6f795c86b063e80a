package ssh

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

// UnitState is how a systemd unit is doing.
type UnitState struct {
	Active    bool
	CrashLoop bool
	Summary   string // such as "active (running)"; it doesn't name the unit
}

const (
	// loopRestarts is how many restarts make a loop.
	loopRestarts = 3
	// steadyAfter is how long a unit that has looped must stay up to count as active.
	steadyAfter = 5 * time.Second
)

const unitScript = `systemctl show -p LoadState -p ActiveState -p SubState -p Result -p NRestarts -p ExecMainStatus ` +
	`-p ActiveEnterTimestampMonotonic -- "$rh_unit" && read -r rh_up rh_idle </proc/uptime && echo "Uptime=$rh_up"`

// Unit asks systemd about a unit.
func (h *Host) Unit(ctx context.Context, name string) (UnitState, error) {
	out, err := h.capture(ctx, request{asLogin: true, body: assign("rh_unit", name) + unitScript})
	if err != nil {
		return UnitState{}, fmt.Errorf("systemctl show %s: %w", name, err)
	}
	return unitState(fields(out, "=")), nil
}

func unitState(p map[string]string) UnitState {
	if p["LoadState"] == "not-found" && p["ActiveState"] != "active" {
		return UnitState{Summary: "no such unit"}
	}
	restarts, _ := strconv.Atoi(p["NRestarts"])
	s := UnitState{
		Active:  p["ActiveState"] == "active" || p["ActiveState"] == "reloading",
		Summary: p["ActiveState"] + " (" + p["SubState"] + ")",
	}
	switch {
	case s.Active:
		// A looping unit is up for a moment between crashes, and must not pass for healthy then.
		since, _ := strconv.ParseInt(p["ActiveEnterTimestampMonotonic"], 10, 64)
		uptime, err := time.ParseDuration(p["Uptime"] + "s")
		if err == nil && restarts >= loopRestarts && uptime-time.Duration(since)*time.Microsecond < steadyAfter {
			return UnitState{Summary: fmt.Sprintf("only just up after %d restarts", restarts)}
		}
		return s
	case p["Result"] == "oom-kill":
		return UnitState{CrashLoop: true, Summary: "killed for lack of memory"}
	case p["Result"] == "start-limit-hit":
		s = UnitState{CrashLoop: true, Summary: "crash loop: systemd gave up restarting it"}
	case restarts >= loopRestarts &&
		(p["SubState"] == "auto-restart" || p["SubState"] == "auto-restart-queued" || p["ActiveState"] == "failed"):
		s = UnitState{CrashLoop: true, Summary: fmt.Sprintf("crash loop: %d restarts", restarts)}
	}
	if status := p["ExecMainStatus"]; status != "" && status != "0" {
		s.Summary += ", last exit status " + status
	}
	return s
}
