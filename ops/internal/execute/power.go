package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/remote"
	"github.com/rackhand/rackhand/ops/plan"
)

func (w *worker) bmc() bmc.Controller { return w.Drivers.BMC(w.node) }

// stagger spaces changes of power, to spare the breakers.
func (w *worker) stagger(ctx context.Context) error {
	w.powerMu.Lock()
	wait := max(0, time.Until(w.nextPower))
	w.nextPower = time.Now().Add(wait + w.Plan.Request.Stagger)
	w.powerMu.Unlock()
	return sleep(ctx, wait)
}

// switchPower reads, sends once and polls, since a BMC answers before anything has changed.
// It reports false if the power is not as wanted in time.
func (w *worker) switchPower(ctx context.Context, action bmc.Action, want fleet.Power) (bool, error) {
	if power, err := w.bmc().Power(ctx); err != nil || power == want {
		return err == nil, err
	}
	if err := w.stagger(ctx); err != nil {
		return false, err
	}
	if err := w.bmc().SetPower(ctx, action); err != nil {
		return false, err
	}
	w.freeSlot()
	return w.awaitPower(ctx, want)
}

func (w *worker) awaitPower(ctx context.Context, want fleet.Power) (bool, error) {
	var last error
	done, err := poll(ctx, w.node.Timeouts.Power, func() (bool, error) {
		var power fleet.Power
		// Some BMCs drop off the network for a moment when the power changes.
		if power, last = w.bmc().Power(ctx); fault.KindOf(last) == fault.Passing {
			return false, nil
		}
		return last == nil && power == want, last
	})
	if !done && err == nil {
		err = last
	}
	return done, err
}

func (w *worker) mustSwitch(ctx context.Context, action bmc.Action, want fleet.Power) error {
	done, err := w.switchPower(ctx, action, want)
	if err == nil && !done {
		return fault.Errorf(fault.Passing, "its BMC took the command, but it is not %s after %s", want, w.node.Timeouts.Power)
	}
	return err
}

func (w *worker) powerOn(ctx context.Context) (err error) {
	if w.node.BMC != nil {
		err = w.mustSwitch(ctx, bmc.On, fleet.PowerOn)
	} else {
		err = w.awaitHand(ctx)
	}
	if err == nil {
		w.up = true
		w.lift(fleet.HoldOff)
	}
	return err
}

func (w *worker) awaitHand(ctx context.Context) error {
	w.freeSlot()
	w.visible = true
	up, err := poll(ctx, w.node.Timeouts.Boot, func() (bool, error) {
		if _, err := w.Observer.Facts(ctx, w.node); fault.KindOf(err) != fault.Passing {
			return true, nil // even a refused login shows that it is on
		}
		w.say("needs a hand: please power it on")
		return false, nil
	})
	if err == nil && !up {
		return fault.Errorf(fault.Passing, "it has no BMC, and nobody powered it on within %s", w.node.Timeouts.Boot)
	}
	return err
}

func (w *worker) powerDown(ctx context.Context) (err error) {
	switch {
	case w.node.BMC == nil:
		err = w.overSSH(ctx, "poweroff", w.node.Timeouts.Power, func(_ fleet.Host, err error) bool { return fault.KindOf(err) == fault.Passing })
	case w.step.Action == plan.ActPowerSoft || w.step.Action == plan.ActRestart:
		done, softErr := w.switchPower(ctx, bmc.Soft, fleet.PowerOff)
		switch {
		case done:
			w.up = false
			return nil
		case ctx.Err() != nil:
			return softErr
		case w.cutOff():
			return errCutOff // its silence is no reason to cut the power
		case softErr != nil:
			w.say(fmt.Sprintf("the shutdown failed (%v); cutting the power", softErr))
		default:
			w.say(fmt.Sprintf("it ignored the shutdown for %s; cutting the power", w.node.Timeouts.Power))
		}
		fallthrough
	default:
		err = w.mustSwitch(ctx, bmc.Off, fleet.PowerOff)
	}
	if err == nil {
		w.up, w.record.Installer = false, nil
	}
	w.host().Drop()
	return err
}

func (w *worker) powerCycle(ctx context.Context) error {
	if w.node.BMC == nil {
		// The old sshd may answer for a while, so only a new boot ID proves the reboot.
		before := w.seen().Seen.Host.BootID
		return w.overSSH(ctx, "reboot", w.node.Timeouts.Boot, func(h fleet.Host, err error) bool { return err == nil && h.BootID != before })
	}
	if !w.cycled {
		power, err := w.bmc().Power(ctx)
		if err != nil {
			return err
		}
		if power == fleet.PowerOff {
			w.started = true
		}
		if w.started {
			return w.mustSwitch(ctx, bmc.On, fleet.PowerOn) // a cycle need not start a machine that is off
		}
		if err := w.stagger(ctx); err != nil {
			return err
		}
		if err := w.bmc().SetPower(ctx, bmc.Cycle); err != nil {
			return err
		}
		w.cycled = true
	}
	w.freeSlot()
	w.host().Drop()
	w.awaitSeenDown(ctx)
	done, err := w.awaitPower(ctx, fleet.PowerOn)
	if err == nil && !done {
		return fault.Errorf(fault.Passing, "it is still off %s after the power cycle", w.node.Timeouts.Power)
	}
	return err
}

// overSSH runs poweroff or reboot on a node that has no BMC, and waits for the proof.
func (w *worker) overSSH(ctx context.Context, program string, limit time.Duration, proved func(fleet.Host, error) bool) error {
	if !w.cycled {
		if err := w.stagger(ctx); err != nil {
			return err
		}
		if w.cutOff() {
			return errCutOff
		}
		if err := w.tell(ctx, w.host(), program); err != nil {
			return err
		}
		w.cycled = program == "reboot"
	}
	w.freeSlot()
	done, err := poll(ctx, limit, func() (bool, error) {
		done := proved(w.Observer.Facts(ctx, w.node))
		if w.cutOff() {
			return false, errCutOff // silence proves nothing then
		}
		return done, nil
	})
	if err == nil && !done {
		return fault.Errorf(fault.Passing, "no sign of the %s after %s", program, limit)
	}
	return err
}

// tell runs a script that ends the system that it runs in.
func (w *worker) tell(ctx context.Context, host *remote.Host, script string) error {
	err := w.within(ctx, w.node.Timeouts.SSH, func(ctx context.Context) error { return host.Run(ctx, remote.Command{Script: script}) })
	if exit, ok := errors.AsType[*remote.ExitError](err); ok && exit.Status < 128 {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil // anything else is the line dropping, as it should
}

func (w *worker) setBoot(ctx context.Context) error {
	return w.bmc().SetBoot(ctx, bmc.Device(w.step.Binding.Subject))
}

func (w *worker) identify(ctx context.Context) error {
	return w.bmc().Identify(ctx, w.step.Binding.Subject == "on")
}
