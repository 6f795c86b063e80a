package execute

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A node with no BMC is stopped by a command of its own system. Its silence proves nothing
// unless that command is known to have started.

// startedMarker is printed just before a command that ends the system, whose exit status may never arrive.
const startedMarker = "rackhand: starting"

// tell runs a script that ends the system that it runs in. It succeeds only if the script was started.
func (w *worker) tell(ctx context.Context, host *ssh.Host, script string) error {
	var started atomic.Bool
	command := ssh.Command{Script: "echo '" + startedMarker + "'; " + script, Output: func(line string, _ bool) {
		if line == startedMarker {
			started.Store(true)
		}
	}}
	err := w.within(ctx, w.node.Timeouts.SSH, func(ctx context.Context) error { return host.Run(ctx, command) })
	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case exited && exit.Status < 128:
		return fmt.Errorf("%s: %w", script, err)
	case started.Load():
		return nil // the connection dropped, as it should
	}
	return fmt.Errorf("%s was not seen to start, so the machine may still be running: %w", script, err)
}

func (w *worker) sendOverSSH(ctx context.Context, script string) error {
	if w.cycled {
		return nil
	}
	if err := w.beforeStop(ctx); err != nil {
		return err
	}
	if err := w.tell(ctx, w.host(), script); err != nil {
		return err
	}
	w.cycled = true
	w.freeSlot()
	return nil
}

// awaitHost asks the host about itself until its answer, or the lack of one, proves the command.
func (w *worker) awaitHost(ctx context.Context, what string, limit time.Duration, proved func(fleet.Host, error) bool) error {
	done, err := poll(ctx, limit, func() (bool, error) {
		done := proved(w.Observer.FactsOf(ctx, w.node, w.host()))
		if ctx.Err() == nil && w.cutOff() {
			return false, errCutOff // silence proves nothing then
		}
		return done, ctx.Err()
	})
	if err == nil && !done {
		return fault.Errorf(fault.Transient, "no sign of the %s after %s", what, limit)
	}
	return err
}

func isSilent(_ fleet.Host, err error) bool { return fault.KindOf(err) == fault.Transient }

func (w *worker) shutDownOverSSH(ctx context.Context) error {
	if err := w.sendOverSSH(ctx, "poweroff"); err != nil {
		return err
	}
	if err := w.noteShutDown(true); err != nil {
		return err
	}
	err := w.awaitHost(ctx, "poweroff", w.node.Timeouts.Power, isSilent)
	if err != nil && ctx.Err() == nil && !errors.Is(err, errCutOff) {
		return errors.Join(err, w.noteShutDown(false))
	}
	return err
}

func (w *worker) noteShutDown(started bool) error {
	w.locked(func() {
		for i := range w.record.Holds {
			if h := &w.record.Holds[i]; h.Kind == w.step.Binding.Settles {
				h.ShutDown = started
			}
		}
	})
	return w.saveRecord()
}

// rebootOverSSH ends the boot with that ID. The old sshd may answer for a while, so only a new ID proves the reboot.
func (w *worker) rebootOverSSH(ctx context.Context, bootID string) error {
	if err := w.sendOverSSH(ctx, "reboot"); err != nil {
		return err
	}
	return w.awaitHost(ctx, "reboot", w.node.Timeouts.Boot, func(h fleet.Host, err error) bool { return err == nil && h.BootID != bootID })
}

func (w *worker) cycleOverSSH(ctx context.Context) error {
	if !w.cycled {
		host, err := w.Observer.Facts(ctx, w.node)
		if err != nil {
			return err
		}
		w.restarting.bootID = host.BootID
	}
	return w.rebootOverSSH(ctx, w.restarting.bootID)
}

// checkRebooted keeps a resumed rolling run from taking a host that was only silent for one that has rebooted.
func (w *worker) checkRebooted(host fleet.Host) error {
	turn := w.record.Turn
	if w.node.BMC != nil || turn == nil || !turn.Had || turn.Boot == "" || turn.Boot != host.BootID {
		return nil
	}
	w.locked(func() { turn.Had, turn.Told, turn.Boot = false, false, "" })
	return fault.Errorf(fault.Transient, "it answers again, but has not rebooted. To reboot it: rackhand reboot --resume")
}
