package execute

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// rescue boots the in-memory system, and leaves the node there. It writes no disk, and keeps the pinned host key.
type rescue struct {
	*step
	noIntent
}

func (a rescue) newBoot() *networkBoot {
	return &networkBoot{step: a.step, profile: a.inv.Netboot.Profiles[a.Binding.Subject]}
}

func (a rescue) preflight(ctx context.Context) error { return a.newBoot().preflight(ctx) }

func (a rescue) check(ctx context.Context) error { return checkMayStop(ctx, a.step) }

func (a rescue) run(ctx context.Context) (err error) {
	if err := handOverLeadership(ctx, a.step); err != nil {
		return err
	}
	a.machine.serial.start(a.step)
	if a.seen.Seen.InInstaller {
		flushInstaller(ctx, a.step)
	} else {
		a.machine.systemRuns = true // a system whose SSH is dead may still be writing to its disks
	}
	boot := a.newBoot()
	if err := boot.start(ctx); err != nil {
		return err
	}
	defer func() { err = boot.finish(ctx, err) }()
	host, err := boot.awaitLogin(ctx)
	if err != nil {
		return err
	}
	// A wrong MAC boots another machine, which the operator must not take for this one.
	if err := checkMachine(ctx, a.step, host, true); err != nil {
		return err
	}
	a.record.update(func(r *fleet.Record) {
		r.Installer = &boot.installer
		// It is on now, but whatever it was powered off for still keeps it out of service.
		if off := r.Hold(fleet.HoldOff); off != nil && r.Hold(fleet.HoldDrain) == nil && r.Hold(fleet.HoldLeave) == nil {
			r.Holds = append(r.Holds, fleet.Hold{Kind: fleet.HoldDrain, Who: off.Who, When: off.When, Why: off.Why})
		}
		liftHolds(r, fleet.HoldOff)
	})
	return nil
}

// unmountDisks goes backwards, since a later mount may lie inside an earlier one. It names devices, since /proc/mounts
// escapes the spaces in a folder. What a shell or a chroot's mounts keep busy is clean once it is read-only.
const unmountDisks = `sync
sed -n '1!G;h;$p' /proc/mounts | while read -r device rest; do
case $device in /dev/*) umount "$device" || mount -o remount,ro "$device" ;; esac
done
sync`

// flushInstaller gets what was written from the in-memory system on to the disks. If the system is gone, so is its cache.
func flushInstaller(ctx context.Context, s *step) (answered bool) {
	installer := s.record.get().Installer
	if installer == nil {
		return false
	}
	host := s.installerHost(*installer)
	defer host.Drop()
	return s.within(ctx, s.node.Timeouts.Power, "timeouts.power", func(ctx context.Context) error {
		return host.Run(ctx, ssh.Command{Script: unmountDisks})
	}) == nil
}

// endRescue takes a machine from an in-memory system, or from a network boot that hung, to its own disk.
type endRescue struct {
	*step
	noCheck
	noIntent
}

func (a endRescue) run(ctx context.Context) error {
	forgetInstaller := func() error { return a.save(func(r *fleet.Record) { r.Installer = nil }) }
	if _, err := a.facts(ctx); err == nil {
		return forgetInstaller() // somebody has booted it since the plan was made
	}
	a.machine.serial.start(a.step)
	inMemory := flushInstaller(ctx, a.step)
	if a.node.BMC == nil {
		a.progress("it has no BMC: please boot it from its disk")
		return forgetInstaller()
	}
	// Anything but the in-memory system may be the node's own, half-way through its boot.
	a.Binding.InMemory, a.machine.systemRuns = inMemory, !inMemory
	return power{a.step}.restartFrom(ctx, bmc.Disk, forgetInstaller)
}
