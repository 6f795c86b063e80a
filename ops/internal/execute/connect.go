package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// refusedLoginPause is longer than the 5 s that OpenSSH 9.8 and later hold against an address for each refused login.
// Penalties that add up to 15 s shut the address out.
const refusedLoginPause = 6 * time.Second

// connect waits for SSH, makes sure that this is our machine and fit for its workflow, and marks it.
type connect struct {
	*step
	noCheck
	noIntent
}

func (a connect) run(ctx context.Context) error {
	a.failureVisible = true
	firstBoot := a.isFirstBoot()
	if firstBoot {
		a.machine.serial.start(a.step)
	}
	host, err := a.awaitLogin(ctx, firstBoot)
	if err != nil {
		return err
	}
	a.machine.up, a.machine.systemRuns = true, true
	a.record.update(func(r *fleet.Record) { r.Installer = nil })
	if firstBoot {
		if err := a.within(ctx, a.node.Timeouts.Boot, "timeouts.boot", a.awaitCloudInit); err != nil {
			return fmt.Errorf("waiting for cloud-init: %w", err)
		}
	}
	a.machine.serial.stop() // the install is over
	if err := checkMachine(ctx, a.step, host, false); err != nil {
		return err
	}
	if err := a.checkRebooted(host); err != nil {
		return err
	}
	if short := observe.Shortages(a.node, host); len(short) > 0 && a.Binding.Doing == fleet.Provisioning {
		return transientf("%s", short[0].Reason)
	}
	if a.record.get().Phase == fleet.PhaseNew {
		return a.host().Pin() // it is only inspected
	}
	return markHost(ctx, a.step, host, false)
}

func (a connect) awaitLogin(ctx context.Context, firstBoot bool) (host fleet.Host, err error) {
	var last error
	limit := a.node.Timeouts.Boot
	err = poll(ctx, limit, func() (bool, error) {
		host, last = a.facts(ctx)
		switch {
		case transient(last):
			return false, nil
		case last != nil && firstBoot:
			// sshd may come up before cloud-init has given it its keys.
			a.ownHost().ResetAuth()
			return false, sleep(ctx, refusedLoginPause)
		}
		return true, last
	})
	return host, onTimeout(err,
		a.machine.serial.explain(fmt.Errorf("no SSH within %s (timeouts.boot): %w", limit, last)))
}

// isFirstBoot reports whether the node has just been booted from a disk that this run installed.
func (a connect) isFirstBoot() bool {
	record := a.record.get()
	done := record.Provision.Steps
	if record.Phase != fleet.PhaseProvisioning || len(done) == 0 || !a.node.Workflow.Installs() {
		return false
	}
	return slices.ContainsFunc(a.node.Workflow.Provision, func(def inventory.Step) bool {
		return def.Kind == inventory.StepBoot && def.Key == done[len(done)-1].Key
	})
}

// awaitCloudInit keeps the workflow from racing the first boot. How that went is for health checks to judge.
func (a connect) awaitCloudInit(ctx context.Context) error {
	const script = "if command -v cloud-init >/dev/null; then cloud-init status --wait >/dev/null 2>&1; fi; true"
	return a.host().Run(ctx, ssh.Command{Script: script})
}

// checkRebooted keeps a resumed rolling run from taking a host that was only silent for one that has rebooted.
func (a connect) checkRebooted(host fleet.Host) error {
	turn := a.record.get().Turn
	sameBoot := turn != nil && turn.Had && turn.Boot != "" && turn.Boot == host.BootID
	if !sameBoot || a.node.BMC != nil && !turn.OverSSH {
		return nil
	}
	a.record.update(func(r *fleet.Record) { r.Turn = &fleet.Turn{Verb: turn.Verb} })
	advice := "rackhand reboot --resume"
	if turn.OverSSH {
		advice += " --via ssh"
	}
	return transientf("it answers again, but has not rebooted. To reboot it: %s", advice)
}
