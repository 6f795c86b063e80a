package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// silenceProof is how long a host that was powered off gets to prove otherwise.
const silenceProof = 2 * time.Second

// restart is the reboot of a rolling run. Its state keeps an outage of the jump host from repeating any part.
type restart struct {
	*step
	noIntent
	overSSH    sshShutdown
	begun, off bool
	bootID     string // of the system that is to end, if known
	// keptRunning says that the system answered while the power was off.
	keptRunning bool
}

// withoutBMC reports whether the node is restarted by a command of its own system.
func (s *step) withoutBMC() bool { return s.node.BMC == nil || s.plan.Request.Via == "ssh" }

func (a *restart) check(ctx context.Context) error { return checkMayStop(ctx, a.step) }

func (a *restart) run(ctx context.Context) error {
	if a.seen.Seen.BMC.OK || !a.withoutBMC() {
		a.machine.serial.start(a.step) // until it can be logged in to again
	}
	if !a.begun {
		if err := a.begin(ctx); err != nil {
			return err
		}
	}
	if a.withoutBMC() {
		return a.rebootOverSSH(ctx)
	}
	if !a.off {
		if err := (&powerDown{step: a.step, cleanly: true}).run(ctx); err != nil {
			return err
		}
		a.off = true
		if err := a.save(func(r *fleet.Record) { noteTakenOut(a.step, r) }); err != nil {
			return err
		}
		a.keptRunning = a.bootID != "" && !a.fallsSilent(ctx)
	}
	a.machine.serial.newBoot()
	if err := (power{a.step}).on(ctx); err != nil {
		return err
	}
	a.machine.up = true
	if a.keptRunning {
		return fmt.Errorf(
			"the host at %s kept running while BMC %s was off, so that BMC is another machine's; correct the inventory",
			a.node.Address, a.seen.Want.BMC)
	}
	return nil
}

// begin saves which boot is to end, so that a later run can tell whether it has.
func (a *restart) begin(ctx context.Context) error {
	if err := handOverLeadership(ctx, a.step); err != nil {
		return err
	}
	// What the plan saw of the node may be hours old by this wave.
	if a.seen.Want.SSH {
		host, err := a.facts(ctx)
		if err != nil && (a.withoutBMC() || a.link.broke()) {
			return err
		}
		if a.withoutBMC() && host.BootID == "" {
			return errors.New("it has no boot ID, by which a restart could be proved")
		}
		a.bootID = host.BootID
	}
	a.begun = true
	return a.save(func(r *fleet.Record) {
		if turn := ownTurn(a.step, r); turn != nil {
			turn.Told, turn.Boot, turn.OverSSH = true, a.bootID, a.node.BMC != nil && a.withoutBMC()
		}
	})
}

func (a *restart) rebootOverSSH(ctx context.Context) error {
	a.overSSH.bootID = a.bootID
	err := a.overSSH.reboot(ctx, a.step)
	neverSent := !a.overSSH.sent && ctx.Err() == nil
	a.record.update(func(r *fleet.Record) {
		if err == nil {
			noteTakenOut(a.step, r)
		} else if turn := ownTurn(a.step, r); turn != nil && neverSent {
			turn.Told, turn.Boot = false, ""
		}
	})
	a.begun = !neverSent
	return err
}

// fallsSilent reports whether the system that was to end has stopped answering.
func (a *restart) fallsSilent(ctx context.Context) bool {
	defer a.host().Drop()
	err := poll(ctx, a.node.Timeouts.SSH, func() (bool, error) {
		bounded, cancel := context.WithTimeout(ctx, silenceProof)
		defer cancel()
		host, err := a.facts(bounded)
		return err != nil || host.BootID != a.bootID, nil
	})
	return err == nil
}
