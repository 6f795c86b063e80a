package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// A powerPacer spaces changes of power, to spare the breakers.
type powerPacer struct {
	gap  time.Duration
	mu   sync.Mutex
	next time.Time
}

func (p *powerPacer) wait(ctx context.Context) error {
	p.mu.Lock()
	wait := max(0, time.Until(p.next))
	p.next = time.Now().Add(wait + p.gap)
	p.mu.Unlock()
	return sleep(ctx, wait)
}

// power switches a machine through its BMC. Every command that stops the machine passes beforeStop.
type power struct{ *step }

// A notSentError is why a guard kept a power command from being sent.
type notSentError struct{ error }

func (e notSentError) Unwrap() error { return e.error }

func (p power) on(ctx context.Context) error {
	return onTimeout(p.set(ctx, bmc.On, fleet.PowerOn), p.unchanged(fleet.PowerOn))
}

func (p power) cut(ctx context.Context) error {
	return onTimeout(p.set(ctx, bmc.Off, fleet.PowerOff), p.unchanged(fleet.PowerOff))
}

func (p power) unchanged(want fleet.Power) error {
	return transientf("its BMC took the command, but it is not %s after %s (timeouts.power)",
		want, p.node.Timeouts.Power)
}

// set reads, sends once and polls, since a BMC answers before anything has changed.
func (p power) set(ctx context.Context, action bmc.Action, want fleet.Power) error {
	state, err := p.bmc().Power(ctx)
	if err != nil || state == want {
		return err
	}
	if want == fleet.PowerOn {
		err = p.pacer.wait(ctx)
	} else {
		err = beforeStop(ctx, p.step)
	}
	if err != nil {
		return notSentError{err}
	}
	if err := p.bmc().SetPower(ctx, action); err != nil {
		return err
	}
	p.releaseSlot()
	return p.await(ctx, want)
}

// await returns errTimedOut only if the BMC answers, and the power is not as wanted.
func (p power) await(ctx context.Context, want fleet.Power) error {
	var last error
	err := poll(ctx, p.node.Timeouts.Power, func() (bool, error) {
		var state fleet.Power
		state, last = p.bmc().Power(ctx)
		if transient(last) {
			return false, nil // some BMCs drop off the network for a moment when the power changes
		}
		return state == want, last
	})
	return onTimeout(err, cmp.Or(last, errTimedOut))
}

// shutDown presses the power button, and cuts the power if that doesn't work and the guards still allow it.
func (p power) shutDown(ctx context.Context) error {
	err := p.set(ctx, bmc.Soft, fleet.PowerOff)
	_, notSent := errors.AsType[notSentError](err)
	why := fmt.Sprintf("it ignored the shutdown for %s", p.node.Timeouts.Power)
	switch {
	case err == nil || notSent || ctx.Err() != nil:
		return err
	case p.link.broke():
		return errDisconnected // its silence is no reason to cut the power
	case !errors.Is(err, errTimedOut):
		why = fmt.Sprintf("the shutdown failed (%v)", err)
	}
	// A workflow that begins with a boot has yet to mark the host, so another store may have built it meanwhile.
	if p.Binding.Doing == fleet.Provisioning {
		if host, err := p.facts(ctx); err == nil && host.Mark != "" && host.Mark != p.snapshot.StoreID {
			return markedByAnother(p.step)
		}
	}
	p.progress(why + "; cutting the power")
	err = p.cut(ctx)
	if _, notSent := errors.AsType[notSentError](err); !notSent {
		return err
	}
	if p.record.get().Hold(fleet.HoldOff) != nil {
		return fmt.Errorf("%s, and its power was not cut: %w. To call it off: rackhand power on %s", why, err, p.Node)
	}
	return fmt.Errorf("%s, and its power was not cut: %w", why, err)
}

// restartFrom goes off, sets the boot device and goes on, since a boot override lapses within a minute.
// whileOff is called in between.
func (p power) restartFrom(ctx context.Context, device bmc.Device, whileOff func() error) error {
	if err := p.checkBoot(ctx); err != nil {
		return err
	}
	stop := p.cut // firmware and in-memory systems have nothing to lose
	if p.machine.systemRuns || device == bmc.Disk && !p.Binding.InMemory {
		stop = p.shutDown
	}
	if err := stop(ctx); err != nil {
		return err
	}
	p.machine.up, p.machine.systemRuns = false, false
	p.ownHost().Drop()
	if err := whileOff(); err != nil {
		return err
	}
	return p.startFrom(ctx, device)
}

func (p power) startFrom(ctx context.Context, device bmc.Device) error {
	if err := p.bmc().SetBoot(ctx, device); err != nil {
		return err
	}
	p.machine.serial.newBoot()
	err := p.on(ctx)
	p.machine.up = err == nil
	return err
}

// checkBoot keeps a machine from being switched off for a boot override that it won't take.
func (p power) checkBoot(ctx context.Context) error {
	if p.node.BMC == nil {
		return nil
	}
	if checker, can := p.bmc().(bmc.BootChecker); can {
		return checker.CheckBoot(ctx)
	}
	return nil
}
