package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// goneFor is how long a BMC must be silent to count as restarting, and not as having lost a packet.
// Real ones are away for half a minute or more.
const goneFor = 2 * time.Second

// resetInBand has the host's own tools restart the BMC. Their driver is often not loaded.
const resetInBand = `PATH=$PATH:/usr/sbin:/sbin:/usr/local/sbin
if command -v modprobe >/dev/null; then modprobe -qa ipmi_si ipmi_devintf || true; fi
if command -v ipmitool >/dev/null; then ipmitool mc reset cold
elif command -v bmc-device >/dev/null; then bmc-device --cold-reset
else echo 'the host has neither ipmitool nor bmc-device; install ipmitool' >&2; exit 127; fi`

// resetBMC restarts the BMC. Its state keeps an outage of the jump host from repeating that.
type resetBMC struct {
	*step
	noIntent
	sent, gone bool
}

func (a *resetBMC) inBand() bool { return a.Binding.Subject == "in-band" }

func (a *resetBMC) check(ctx context.Context) error {
	if !a.inBand() {
		return checkBMC(ctx, a.step)
	}
	host, err := a.facts(ctx)
	if err != nil {
		return err
	}
	return checkMachine(ctx, a.step, host, false)
}

func (a *resetBMC) run(ctx context.Context) error {
	restarter, ok := a.bmc().(bmc.Restarter)
	if !ok {
		return errors.New("its BMC's driver can't restart it")
	}
	if !a.sent {
		if err := a.send(ctx, restarter); err != nil {
			return err
		}
		a.sent = true
	}
	a.releaseSlot()
	if !a.gone {
		if err := a.awaitGone(ctx, restarter); err != nil {
			return err
		}
		a.gone = true
	}
	return a.awaitBack(ctx, restarter)
}

func (a *resetBMC) send(ctx context.Context, restarter bmc.Restarter) error {
	if !a.inBand() {
		return restarter.Restart(ctx)
	}
	// A BMC that is silent already has only to come back, and may do so before the tool has ended.
	err := a.awaitSilence(ctx, restarter, 0)
	silent := err == nil
	err = a.within(ctx, a.node.Timeouts.Power, "timeouts.power", func(ctx context.Context) error {
		return a.host().Run(ctx, a.command(resetInBand, nil))
	})
	if err != nil {
		return fmt.Errorf("restarting the BMC from the host: %w", err)
	}
	a.gone = silent
	return nil
}

func (a *resetBMC) awaitGone(ctx context.Context, restarter bmc.Restarter) error {
	a.progress("waiting for the BMC to go")
	limit := a.node.Timeouts.Power
	err := a.awaitSilence(ctx, restarter, limit)
	return onTimeout(err, fmt.Errorf(
		"its BMC was told to restart, but went on answering for %s (timeouts.power), so it has not", limit))
}

// awaitSilence returns errTimedOut unless the BMC begins, within limit, a silence that lasts.
func (a *resetBMC) awaitSilence(ctx context.Context, restarter bmc.Restarter, limit time.Duration) error {
	return poll(ctx, limit, func() (bool, error) {
		for began := time.Now(); !restarter.Answers(ctx); {
			if err := sleep(ctx, goneFor/10); err != nil {
				return false, err
			}
			if a.link.broke() {
				return false, errDisconnected // silence proves nothing then
			}
			if time.Since(began) >= goneFor && !restarter.Answers(ctx) {
				return true, ctx.Err()
			}
		}
		return false, nil
	})
}

// awaitBack needs a login, since a BMC answers well before it is of any use.
func (a *resetBMC) awaitBack(ctx context.Context, restarter bmc.Restarter) error {
	a.progress("the BMC has gone; waiting for it to come back")
	a.bmc().ResetAuth()
	last, limit := errors.New("it doesn't answer"), a.node.Timeouts.Boot
	err := poll(ctx, limit, func() (bool, error) {
		if !restarter.Answers(ctx) {
			return false, nil
		}
		if _, last = a.bmc().Power(ctx); last == nil {
			last = checkBMC(ctx, a.step)
		}
		if last != nil && fault.KindOf(last) == fault.Transient {
			return false, nil
		}
		return true, last
	})
	if errors.Is(err, errTimedOut) {
		return fmt.Errorf("its BMC is not back after %s (timeouts.boot): %w", limit, last)
	}
	return err
}
