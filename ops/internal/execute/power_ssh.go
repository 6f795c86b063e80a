package execute

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// An sshShutdown stops a node that has no BMC, by a command of its own system. The node's silence proves nothing
// unless that command is known to have started. The state keeps an outage of the jump host from repeating it.
type sshShutdown struct {
	sent   bool
	bootID string // of the system that is to end
}

// startedMarker is printed just before a command that ends the system, whose exit status may never arrive.
const startedMarker = "rackhand: starting"

// send runs a script that ends the system that it runs in. It succeeds only if the script was started.
func (d *sshShutdown) send(ctx context.Context, s *step, script string) error {
	if d.sent {
		return nil
	}
	if err := beforeStop(ctx, s); err != nil {
		return err
	}
	var started atomic.Bool
	command := ssh.Command{Script: "echo '" + startedMarker + "'; " + script, Output: func(line string, _ bool) {
		if line == startedMarker {
			started.Store(true)
		}
	}}
	err := s.within(ctx, s.node.Timeouts.SSH, "timeouts.ssh", func(ctx context.Context) error {
		return s.host().Run(ctx, command)
	})
	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	case exited && exit.Status < 128:
		return fmt.Errorf("%s: %w", script, err)
	case !started.Load():
		return fmt.Errorf("%s was not seen to start, so the machine may still be running: %w", script, err)
	}
	d.sent = true // any error is the connection dropping, as it should
	s.releaseSlot()
	return nil
}

func (d *sshShutdown) powerOff(ctx context.Context, s *step) error {
	noteStarted := func(started bool) error {
		return s.save(func(r *fleet.Record) {
			if h := r.Hold(s.Binding.Settles); h != nil {
				h.ShutDown = started
			}
		})
	}
	if err := d.send(ctx, s, "poweroff"); err != nil {
		return err
	}
	if err := noteStarted(true); err != nil {
		return err
	}
	limit := s.node.Timeouts.Power
	err := awaitProof(ctx, s, limit, func(_ fleet.Host, err error) bool { return transient(err) })
	if errors.Is(err, errTimedOut) {
		return errors.Join(transientf("no sign of the poweroff after %s (timeouts.power)", limit), noteStarted(false))
	}
	return err
}

// reboot waits for a new boot ID, since the old sshd may go on answering for a while.
func (d *sshShutdown) reboot(ctx context.Context, s *step) error {
	if d.bootID == "" && !d.sent {
		host, err := s.facts(ctx)
		if err != nil {
			return err
		}
		d.bootID = host.BootID
	}
	if err := d.send(ctx, s, "reboot"); err != nil {
		return err
	}
	limit := s.node.Timeouts.Boot
	err := awaitProof(ctx, s, limit, func(h fleet.Host, err error) bool { return err == nil && h.BootID != d.bootID })
	return onTimeout(err, transientf("no sign of the reboot after %s (timeouts.boot)", limit))
}

// awaitProof asks the host about itself until its answer, or the lack of one, proves that the command has worked.
func awaitProof(ctx context.Context, s *step, limit time.Duration, proves func(fleet.Host, error) bool) error {
	return poll(ctx, limit, func() (bool, error) {
		done := proves(s.observer.FactsOf(ctx, s.host()))
		if ctx.Err() == nil && s.link.broke() {
			return false, errDisconnected // silence proves nothing then
		}
		return done, ctx.Err()
	})
}
