package execute

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// powerOn switches the machine on or, with no BMC, waits until somebody has.
type powerOn struct {
	*step
	noCheck
	noIntent
}

func (a powerOn) run(ctx context.Context) error {
	switchOn := power{a.step}.on
	if a.node.BMC == nil {
		switchOn = a.awaitManualPowerOn
	}
	if err := switchOn(ctx); err != nil {
		return err
	}
	a.machine.up = true
	a.record.update(func(r *fleet.Record) { liftHolds(r, fleet.HoldOff) })
	return nil
}

func (a powerOn) awaitManualPowerOn(ctx context.Context) error {
	a.releaseSlot()
	a.failureVisible = true
	limit := a.node.Timeouts.Boot
	err := poll(ctx, limit, func() (bool, error) {
		if _, err := a.ownHost().Scan(ctx); !transient(err) {
			return true, err // a host key shows that it is on, whether or not we can log in
		}
		a.progress("it has no BMC: please power it on")
		return false, nil
	})
	return onTimeout(err, transientf("it has no BMC, and nobody powered it on within %s (timeouts.boot)", limit))
}

// powerDown switches the machine off. With no BMC, that is always a clean shutdown over SSH.
type powerDown struct {
	*step
	noIntent
	cleanly bool
	overSSH sshShutdown
}

func (a *powerDown) check(ctx context.Context) error { return checkMayStop(ctx, a.step) }

func (a *powerDown) run(ctx context.Context) (err error) {
	switch {
	case a.node.BMC == nil:
		err = a.overSSH.powerOff(ctx, a.step)
	case a.cleanly:
		err = power{a.step}.shutDown(ctx)
	default:
		err = power{a.step}.cut(ctx)
	}
	if err == nil {
		a.machine.up, a.machine.systemRuns = false, false
		a.record.update(func(r *fleet.Record) { r.Installer = nil })
	}
	a.host().Drop()
	return err
}

// powerCycle switches the machine off and on. Its state keeps an outage of the jump host from repeating that.
type powerCycle struct {
	*step
	noIntent
	overSSH sshShutdown
	// wasOff says that the machine was found off, so that switching it on is all of its cycle.
	wasOff, sent bool
	bootID       string // of the system that is to end, if known
}

func (a *powerCycle) check(ctx context.Context) error { return checkMayStop(ctx, a.step) }

func (a *powerCycle) run(ctx context.Context) error {
	if a.node.BMC == nil {
		return a.overSSH.reboot(ctx, a.step)
	}
	p := power{a.step}
	if !a.sent {
		state, err := a.bmc().Power(ctx)
		if err != nil {
			return err
		}
		a.wasOff = a.wasOff || state == fleet.PowerOff
		if a.wasOff {
			return p.on(ctx) // a BMC's own cycle need not start a machine that is off
		}
		if err := a.send(ctx); err != nil {
			return err
		}
	}
	a.releaseSlot()
	a.host().Drop()
	if err := a.awaitVoterDown(ctx); err != nil {
		return err
	}
	stillOff := transientf("it is still off %s after the power cycle (timeouts.power)", a.node.Timeouts.Power)
	return onTimeout(p.await(ctx, fleet.PowerOn), stillOff)
}

func (a *powerCycle) send(ctx context.Context) error {
	if len(a.Binding.Clusters) > 0 {
		host, _ := a.facts(ctx) // without a boot ID, only seeing it down proves the cycle
		a.bootID = host.BootID
	}
	if err := beforeStop(ctx, a.step); err != nil {
		return err
	}
	err := a.bmc().SetPower(ctx, bmc.Cycle)
	a.sent = err == nil
	return err
}

// awaitVoterDown holds the cluster's lock until a voter is seen to have gone down. A BMC may take its time,
// and the next run would otherwise count the voter as healthy.
func (a *powerCycle) awaitVoterDown(ctx context.Context) error {
	clusters := slices.DeleteFunc(slices.Clone(a.Binding.Clusters), func(name string) bool {
		return a.inv.Clusters[name] == nil
	})
	if len(clusters) == 0 {
		return nil
	}
	healthy := func(name string) bool { return membership{a.step, name}.health(ctx).OK }
	limit := a.node.Timeouts.Power
	err := poll(ctx, limit, func() (bool, error) {
		if !slices.ContainsFunc(clusters, healthy) {
			return true, ctx.Err()
		}
		host, err := a.facts(ctx)
		return err == nil && a.bootID != "" && host.BootID != a.bootID, nil
	})
	return onTimeout(err,
		transientf("its BMC took the command, but it is still running after %s (timeouts.power)", limit))
}

// setBootDevice chooses the device of the next boot.
type setBootDevice struct {
	*step
	noCheck
	noIntent
}

func (a setBootDevice) run(ctx context.Context) error {
	return a.bmc().SetBoot(ctx, bmc.Device(a.Binding.Subject))
}

// identify switches the chassis lamp.
type identify struct {
	*step
	noCheck
	noIntent
}

func (a identify) run(ctx context.Context) error {
	return a.bmc().Identify(ctx, a.Binding.Subject == "on")
}
