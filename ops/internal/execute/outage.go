package execute

import (
	"context"
	"errors"

	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// maxOutages is how often one step is taken up again, so that a link that keeps breaking can't hold a run for ever.
const maxOutages = 10

var errCutOff = fault.Errorf(fault.Transient, "the connection to the jump host keeps breaking")

// overLink runs part of a step, and again if it failed for want of the jump host.
func (w *worker) overLink(ctx context.Context, part func(*worker, context.Context) error) (err error) {
	link := w.Drivers.Link
	for outages := 0; ; outages++ {
		if status := link.Status(); status != nil && (!status.Up || outages > 0) {
			w.say("waiting for jump host " + status.Name)
		}
		if w.linkMark, err = link.Await(w.halted, jump.Patience); err != nil {
			return fault.As(fault.Transient, err) // whatever it is, it is not the node's
		}
		if outages > 0 {
			w.say("the jump host is back; going on")
		}
		err = part(w, ctx)
		_, answered := errors.AsType[*ssh.ExitError](err)
		if fault.KindOf(err) != fault.Transient || answered || outages == maxOutages || !w.cutOff() {
			return err
		}
	}
}

// cutOff reports whether the link has been down since this part of the step was last taken up.
func (w *worker) cutOff() bool { return !w.Drivers.Link.Held(w.halted, w.linkMark) }

// guard runs a step's check. One that passed is not believed if the link broke meanwhile: some take silence for a yes.
func (w *worker) guard(check func(*worker, context.Context) error) error {
	return w.overLink(w.halted, func(w *worker, ctx context.Context) error {
		err := check(w, ctx)
		if err == nil && w.cutOff() {
			return errCutOff
		}
		return err
	})
}
