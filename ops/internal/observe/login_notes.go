package observe

import (
	"context"
	"errors"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// loginNotes carries a failed login from one process to the next. A driver tries a wrong password only once, but a
// program that cron starts each minute has a new driver each time, and would keep the account locked.
type loginNotes struct {
	inventory string
	// worked has the names of the nodes that this process has logged in to.
	worked sync.Map
}

// RememberRejections makes the observer keep and heed such notes. Call it before anything else.
func RememberRejections(o *Observer) { o.logins = &loginNotes{inventory: o.inv.Path} }

// power asks for the power state, which is always the first question and so the one that logs in. l may be nil.
func (l *loginNotes) power(ctx context.Context, n *inventory.Node, c bmc.Controller) (fleet.Power, error) {
	if l == nil {
		return c.Power(ctx)
	}
	note := func() rejection {
		return newRejection(ctx, "polling\x00"+l.inventory+"\x00"+accountName(n), n.BMC.Kg, n.BMC.Password)
	}
	_, worked := l.worked.Load(n.Name)
	if !worked {
		if at, found := note().recent(); found {
			return fleet.PowerUnknown, fault.Errorf(fault.Rejected,
				"its BMC didn't take this password at %s, so it is not tried again until %s",
				at.Format("15:04"), at.Add(rejectionLasts).Format("15:04"))
		}
	}
	power, err := c.Power(ctx)
	_, silent := errors.AsType[bmc.SilentLogin](err)
	switch {
	case err == nil:
		l.worked.Store(n.Name, true)
	case fault.KindOf(err) == fault.Rejected, silent && !worked:
		if _, found := note().recent(); !found {
			_ = note().save() // with no folder to keep it in, only this process holds back
		}
	}
	return power, err
}
