// Package loop is the path of every planned change: observe, plan, and after the confirmation lock,
// plan again, execute.
// Asking for that confirmation is the caller's job.
package loop

import (
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/redact"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// Loop plans and runs requests on one inventory. It is safe for concurrent use.
type Loop struct {
	Inventory *inventory.Inventory
	Store     *store.Store
	Drivers   driver.Set
	Observer  *observe.Observer
	// Parallel is how many steps may run at once.
	Parallel int
	// Who and Where name the operator and this machine, for locks and the history.
	Who, Where string
	// Ended, if set, hears of each run that had something to do. It must not block.
	Ended func(*fleet.Summary)
}

// A Refusal says that nothing was changed, and why.
type Refusal struct {
	Reason string
	Nodes  []plan.Refusal // where the reason lies with nodes
}

func (r *Refusal) Error() string {
	lines := []string{r.Reason}
	for _, n := range r.Nodes {
		lines = append(lines, n.Node+": "+n.Reason)
	}
	return strings.Join(lines, "\n  ")
}

// Refused is the error for a plan that has refusals.
func Refused(p *plan.Plan) error {
	return &Refusal{Reason: "refused; nothing was changed", Nodes: p.Refusals}
}

// Stale is the error for a plan that no longer holds.
func Stale(why string) error {
	return &Refusal{Reason: "refused: the plan is stale, since " + why + "; plan again"}
}

// A BadRequest is wrong in itself, as when a name matches nothing.
type BadRequest struct{ Err error }

func (e *BadRequest) Error() string { return e.Err.Error() }

// Stamp has the fields that the history entries of one command share.
func (l *Loop) Stamp(run, command string) fleet.Entry {
	return fleet.Entry{Who: l.Who, Where: l.Where, Run: run, Command: command}
}

func (l *Loop) sanitize(text string) string {
	return redact.Redactor(l.Inventory.Redact).Sanitize(text)
}
