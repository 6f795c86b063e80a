package execute

import (
	"context"
	"errors"

	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// maxOutages is how often one step is tried again, so that a link that keeps breaking can't hold a run for ever.
const maxOutages = 10

var errDisconnected = transientf("the connection to the jump host keeps breaking")

// A linkWatch tells a node's silence from an outage of the jump host. Without a jump host, it never sees one.
type linkWatch struct {
	link   *jump.Link
	halted context.Context
	mark   jump.Mark
}

// broke reports whether the link has been down since the present attempt began.
func (l *linkWatch) broke() bool { return !l.link.Held(l.halted, l.mark) }

// retry runs part of a step, and runs it again if it failed for want of the jump host.
func (l *linkWatch) retry(s *step, part func(context.Context) error) (err error) {
	for outages := 0; ; outages++ {
		if status := l.link.Status(); status != nil && (!status.Up || outages > 0) {
			s.progress("waiting for jump host " + status.Name)
		}
		if l.mark, err = l.link.Await(l.halted, jump.Patience); err != nil {
			return fault.As(fault.Transient, err) // whatever it is, it is not the node's fault
		}
		if outages > 0 {
			s.progress("the jump host is back; going on")
		}
		err = part(l.halted)
		_, answered := errors.AsType[*ssh.ExitError](err)
		if !transient(err) || answered || outages == maxOutages || !l.broke() {
			return err
		}
	}
}

// retryCheck is retry for a guard. One that passed is not believed if the link broke meanwhile.
func (l *linkWatch) retryCheck(s *step, check func(context.Context) error) error {
	return l.retry(s, func(ctx context.Context) error {
		err := check(ctx)
		if err == nil && l.broke() {
			return errDisconnected
		}
		return err
	})
}
