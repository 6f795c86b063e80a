package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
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

// heldBack is why a power command was not sent.
type heldBack struct{ error }

func (h heldBack) Unwrap() error { return h.error }

// switchPower reads, sends once and polls, since a BMC answers before anything has changed.
// It reports false if the power is not as wanted in time.
func (w *worker) switchPower(ctx context.Context, action bmc.Action, want fleet.Power) (bool, error) {
	if power, err := w.bmc().Power(ctx); err != nil || power == want {
		return err == nil, err
	}
	before := w.beforeStop
	if want == fleet.PowerOn {
		before = w.stagger
	}
	if err := before(ctx); err != nil {
		return false, heldBack{err}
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
		if power, last = w.bmc().Power(ctx); fault.KindOf(last) == fault.Transient {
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
		return fault.Errorf(fault.Transient, "its BMC took the command, but it is not %s after %s", want, w.node.Timeouts.Power)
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
		if _, err := w.ownHost().Scan(ctx); fault.KindOf(err) != fault.Transient {
			return true, err // a host key shows that it is on, whether or not we can log in
		}
		w.say("needs a hand: please power it on")
		return false, nil
	})
	if err == nil && !up {
		return fault.Errorf(fault.Transient, "it has no BMC, and nobody powered it on within %s", w.node.Timeouts.Boot)
	}
	return err
}

func (w *worker) powerDown(ctx context.Context) (err error) {
	switch {
	case w.node.BMC == nil:
		err = w.shutDownOverSSH(ctx)
	case w.step.Action == plan.ActPowerSoft || w.step.Action == plan.ActRestart:
		err = w.shutDown(ctx)
	default:
		err = w.mustSwitch(ctx, bmc.Off, fleet.PowerOff)
	}
	if err == nil {
		w.up, w.systemRuns, w.record.Installer = false, false, nil
	}
	w.host().Drop()
	return err
}

// shutDown presses the power button, and cuts the power if that doesn't work and the guards still allow it.
func (w *worker) shutDown(ctx context.Context) error {
	done, err := w.switchPower(ctx, bmc.Soft, fleet.PowerOff)
	_, refused := errors.AsType[heldBack](err)
	why := fmt.Sprintf("it ignored the shutdown for %s", w.node.Timeouts.Power)
	switch {
	case done || refused || ctx.Err() != nil:
		return err
	case w.cutOff():
		return errCutOff // its silence is no reason to cut the power
	case err != nil:
		why = fmt.Sprintf("the shutdown failed (%v)", err)
	}
	w.say(why + "; cutting the power")
	err = w.mustSwitch(ctx, bmc.Off, fleet.PowerOff)
	if _, refused := errors.AsType[heldBack](err); !refused {
		return err
	}
	if w.record.Hold(fleet.HoldOff) != nil {
		return fmt.Errorf("%s, and its power was not cut: %w. To call it off: rackhand power on %s", why, err, w.name)
	}
	return fmt.Errorf("%s, and its power was not cut: %w", why, err)
}

func (w *worker) powerCycle(ctx context.Context) error {
	if w.node.BMC == nil {
		return w.cycleOverSSH(ctx)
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
		if len(w.step.Binding.Clusters) > 0 {
			host, _ := w.Observer.Facts(ctx, w.node) // without a boot ID, only seeing it down proves the cycle
			w.restarting.bootID = host.BootID
		}
		if err := w.beforeStop(ctx); err != nil {
			return err
		}
		if err := w.bmc().SetPower(ctx, bmc.Cycle); err != nil {
			return err
		}
		w.cycled = true
	}
	w.freeSlot()
	w.host().Drop()
	if err := w.awaitCycled(ctx); err != nil {
		return err
	}
	done, err := w.awaitPower(ctx, fleet.PowerOn)
	if err == nil && !done {
		return fault.Errorf(fault.Transient, "it is still off %s after the power cycle", w.node.Timeouts.Power)
	}
	return err
}

// awaitCycled holds the cluster's lock until a voter is seen to have gone down. A BMC may take its time,
// and the next run would otherwise count the voter as healthy.
func (w *worker) awaitCycled(ctx context.Context) error {
	clusters := slices.DeleteFunc(slices.Clone(w.step.Binding.Clusters), func(name string) bool { return w.Inventory.Clusters[name] == nil })
	if len(clusters) == 0 {
		return nil
	}
	seen, err := poll(ctx, w.node.Timeouts.Power, func() (bool, error) {
		if !slices.ContainsFunc(clusters, func(name string) bool { return w.memberCheck(ctx, name).OK }) {
			return true, ctx.Err()
		}
		host, err := w.Observer.Facts(ctx, w.node)
		before := w.restarting.bootID
		return err == nil && before != "" && host.BootID != before, nil
	})
	if err == nil && !seen {
		return fault.Errorf(fault.Transient, "its BMC took the command, but it is still running after %s", w.node.Timeouts.Power)
	}
	return err
}

func (w *worker) setBoot(ctx context.Context) error {
	return w.bmc().SetBoot(ctx, bmc.Device(w.step.Binding.Subject))
}

func (w *worker) identify(ctx context.Context) error {
	return w.bmc().Identify(ctx, w.step.Binding.Subject == "on")
}
