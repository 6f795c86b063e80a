package execute

import (
	"context"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// bootDisk is the workflow step boot.
type bootDisk struct {
	workflowStep
	overSSH sshShutdown
}

func (k *bootDisk) check(ctx context.Context) error { return checkStillOff(ctx, k.step) }

func (k *bootDisk) attempt(ctx context.Context, _ string) error {
	k.machine.serial.start(k.step)
	p := power{k.step}
	switch {
	case k.followsDistribution():
		return k.awaitOwnReboot(ctx)
	case k.node.BMC == nil && k.Binding.InMemory:
		return k.leaveInstallerOverSSH(ctx)
	case k.node.BMC == nil:
		return k.overSSH.reboot(ctx, k.step)
	case !k.Binding.InMemory:
		return p.restartFrom(ctx, bmc.Disk, k.forgetInstaller)
	case k.record.get().Installer == nil:
		// An earlier attempt got it out of the in-memory system, and its first boot must not be cut short.
		return p.startFrom(ctx, bmc.Disk)
	}
	// What earlier steps wrote must reach the disk. If the system is gone, so is its cache.
	_ = k.within(ctx, k.node.Timeouts.Power, "timeouts.power", func(ctx context.Context) error {
		return k.host().Run(ctx, ssh.Command{Script: "sync"})
	})
	k.host().Drop()
	return p.restartFrom(ctx, bmc.Disk, k.forgetInstaller)
}

func (k *bootDisk) forgetInstaller() error {
	return k.save(func(r *fleet.Record) { r.Installer = nil })
}

// leaveInstallerOverSSH needs no proof of its own: the next step logs in to the installed system, by its key.
func (k *bootDisk) leaveInstallerOverSSH(ctx context.Context) error {
	if k.record.get().Installer == nil {
		return nil
	}
	if _, err := k.observer.FactsOf(ctx, k.host()); err != nil && ctx.Err() == nil && !k.link.broke() {
		k.progress("it has no BMC: please boot it from its disk")
		return k.forgetInstaller()
	}
	if err := k.overSSH.send(ctx, k.step, "sync; reboot"); err != nil {
		return err
	}
	gone := func(_ fleet.Host, err error) bool { return err != nil }
	if err := awaitProof(ctx, k.step, k.node.Timeouts.Power, gone); err != nil {
		return onTimeout(err, transientf("no sign of the reboot after %s (timeouts.power)", k.node.Timeouts.Power))
	}
	return k.forgetInstaller()
}

func (k *bootDisk) followsDistribution() bool {
	list := listOf(k.inv, k.Step)
	i := indexIn(list, k.Step)
	if i == 0 {
		return false
	}
	before := list[i-1]
	return before.Kind == inventory.StepNetboot && before.Installs()
}

// awaitOwnReboot lets a distribution's installer finish, since it reports back before it unmounts the disk.
func (k *bootDisk) awaitOwnReboot(ctx context.Context) error {
	k.releaseSlot()
	limit := k.node.Timeouts.Boot
	err := poll(ctx, limit, func() (bool, error) {
		if k.node.BMC != nil {
			if state, _ := k.bmc().Power(ctx); state == fleet.PowerOff {
				return true, power{k.step}.startFrom(ctx, bmc.Disk)
			}
		}
		_, err := k.facts(ctx)
		return !transient(err), nil
	})
	silent := transientf(
		"the installer reported back, but the new system doesn't answer after %s (timeouts.boot)", limit)
	return onTimeout(err, k.machine.serial.explain(silent))
}
