package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// bootInstaller is the workflow step netboot.
type bootInstaller struct{ workflowStep }

func (k bootInstaller) preflight(ctx context.Context) error {
	return networkBoot{step: k.step, profile: k.def.Profile}.preflight(ctx)
}

func (k bootInstaller) check(ctx context.Context) error {
	if err := checkStillOff(ctx, k.step); err != nil {
		return err
	}
	if k.seen.Record.Phase != fleet.PhaseProvisioned {
		return nil // a pool's own configuration may list a node that was never in service
	}
	return checkOutOfPools(ctx, k.step)
}

func (k bootInstaller) attempt(ctx context.Context, _ string) (err error) {
	k.machine.serial.start(k.step)
	k.record.update(func(r *fleet.Record) { r.Installer = nil })
	boot := networkBoot{step: k.step, profile: k.def.Profile}
	if err := boot.start(ctx); err != nil {
		return err
	}
	defer func() { err = boot.finish(ctx, err) }()
	if k.def.Installs() {
		return k.awaitDistribution(ctx, boot.grant)
	}
	host, err := boot.awaitLogin(ctx)
	if err != nil {
		return err
	}
	// A wrong MAC boots another machine, whose disk must not be touched.
	if err := checkMachine(ctx, k.step, host, true); err != nil {
		return err
	}
	if short := observe.Shortages(k.node, host); len(short) > 0 && !k.Binding.Teardown {
		return transientf("%s", short[0].Reason)
	}
	k.record.update(func(r *fleet.Record) { r.Installer = &boot.installer })
	return nil
}

// awaitDistribution waits for a distribution's own installer, which rackhand can't log in to, to report back.
func (k bootInstaller) awaitDistribution(ctx context.Context, grant driver.Grant) error {
	k.progress("the installer is running")
	limit := cmp.Or(k.def.Timeout, k.node.Timeouts.Step)
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	hostKey, err := grant.Installed(bounded)
	if err != nil && bounded.Err() != nil {
		return k.machine.serial.explain(fmt.Errorf("the installer did not report back within %s (timeouts.step): %s",
			limit, grant.Diagnosis()))
	}
	if err == nil {
		k.record.update(func(r *fleet.Record) { pinDisks(r, nil) })
		pinInstalledKey(k.step, hostKey)
	}
	return err
}

// A networkBoot is one boot of a node from the network, or from virtual media.
type networkBoot struct {
	*step
	profile *inventory.Profile
	// anyMAC gives the boot to whichever unknown machine asks first.
	anyMAC bool

	// start sets the rest.
	began     time.Time
	grant     driver.Grant
	disc      driver.Disc // the grant, if the boot is from virtual media
	installer fleet.Installer
}

func (b networkBoot) preflight(ctx context.Context) error {
	request, err := b.request(ctx)
	if err != nil {
		return err
	}
	if b.seen.Seen.BMC.OK {
		if err := (power{b.step}).checkBoot(ctx); err != nil {
			return err
		}
		if err := checkFirmware(ctx, b.step); err != nil {
			return err
		}
	}
	if bootsFromMedia(b.node) {
		return media{b.step}.preflight(ctx, request)
	}
	return b.drivers.Netboot.Check(b.ownHost().Node(), b.profile, b.anyMAC)
}

func (b networkBoot) request(ctx context.Context) (netboot.Request, error) {
	keys, err := b.ownHost().PublicKeys(ctx)
	return netboot.Request{
		Node: b.ownHost().Node(), Profile: b.profile, AuthorizedKeys: keys, Discover: b.anyMAC, Progress: b.progress,
		Ticket: b.bootTicket,
	}, err
}

// start grants the boot, restarts the machine, and waits until it has taken the grant.
// If it succeeds, the caller must call finish.
func (b *networkBoot) start(ctx context.Context) (err error) {
	b.began = time.Now()
	if b.bootTicket != nil {
		b.bootTicket.Touch() // a slow BMC or shutdown must not keep others waiting
	}
	request, err := b.request(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = b.finish(ctx, err)
		}
	}()
	grant := func() (err error) {
		b.grant, err = b.drivers.Netboot.Grant(ctx, request)
		return err
	}
	switch {
	case bootsFromMedia(b.node):
		b.disc, err = media{b.step}.boot(ctx, request)
		b.grant = b.disc
	case b.node.BMC != nil:
		err = power{b.step}.restartFrom(ctx, networkDevice(b.node), grant)
	default:
		err = grant()
	}
	if err != nil {
		return err
	}
	if b.node.BMC == nil {
		b.progress("it has no BMC: please boot it from the network")
	}
	b.releaseSlot()
	bounded, cancel := context.WithTimeout(ctx, b.node.Timeouts.Boot)
	defer cancel()
	b.installer, err = b.grant.Booted(bounded)
	if err != nil && bounded.Err() != nil {
		return b.notBooted()
	}
	return err
}

// finish withdraws the grant, and returns the step's outcome.
func (b *networkBoot) finish(ctx context.Context, outcome error) error {
	if b.disc != nil {
		return media{b.step}.finish(ctx, b.disc, outcome)
	}
	if b.grant != nil {
		b.grant.Close()
	}
	return outcome
}

// awaitLogin waits for the in-memory system's SSH server, until the boot's time is up.
func (b *networkBoot) awaitLogin(ctx context.Context) (host fleet.Host, err error) {
	err = poll(ctx, b.node.Timeouts.Boot-time.Since(b.began), func() (_ bool, err error) {
		host, err = b.observer.FactsOf(ctx, b.installerHost(b.installer))
		switch {
		case err == nil || b.disc == nil:
		case b.disc.Lost():
			return true, transientf("the relay on the jump host ended before the machine had read its CD")
		case !transient(err) && ctx.Err() == nil:
			// The CD gives it its usual address, where its old system answers if it boots that instead.
			return true, fmt.Errorf("%w; %s", err, b.disc.Diagnosis())
		}
		if transient(err) {
			return false, nil
		}
		return true, err
	})
	if errors.Is(err, errTimedOut) {
		err = b.notBooted()
	}
	return host, err
}

func (b *networkBoot) notBooted() error {
	return b.machine.serial.explain(transientf("not booted within %s (timeouts.boot): %s",
		b.node.Timeouts.Boot, b.grant.Diagnosis()))
}
