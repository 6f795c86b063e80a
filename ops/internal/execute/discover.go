package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// discover looks at a node from an in-memory system, and leaves its power as it found it.
type discover struct {
	*step
	noCheck
	noIntent
}

func (a discover) newBoot() *networkBoot {
	profile := a.inv.Netboot.Profiles[a.Binding.Subject]
	return &networkBoot{step: a.step, profile: profile, anyMAC: len(a.node.MAC) == 0}
}

func (a discover) preflight(ctx context.Context) error { return a.newBoot().preflight(ctx) }

func (a discover) run(ctx context.Context) (err error) {
	defer func() { err = cmp.Or(err, a.restorePower(context.WithoutCancel(ctx))) }()
	boot := a.newBoot()
	if err := boot.start(ctx); err != nil {
		return err
	}
	defer func() { err = boot.finish(ctx, err) }()
	facts, err := boot.awaitLogin(ctx)
	if err != nil {
		return err
	}
	bootMAC := boot.installer.MAC
	agree, differ := a.seen.Seen.Identity.Compare(facts.Identity)
	if differ && !agree {
		return fmt.Errorf(
			"its BMC is %s, but the machine that booted, with MAC %s, is %s; switch that one off, and try again",
			a.seen.Seen.Identity, bootMAC, facts.Identity)
	}
	host := a.installerHost(boot.installer)
	defer host.Drop()
	macs, macErr := a.drivers.Disks.MACs(ctx, host)
	disks, diskErr := a.drivers.Disks.List(ctx, host)
	if err := errors.Join(diskErr, macErr); err != nil {
		return err
	}
	others := slices.DeleteFunc(macs, func(mac string) bool { return mac == bootMAC })
	reportDiscovery(a.step, &fleet.Discovery{
		Identity: facts.Identity, Verified: agree, MACs: append([]string{bootMAC}, others...),
		Disks: append([]fleet.Disk{}, disks...),
	})
	return nil
}

func (a discover) restorePower(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.node.Timeouts.Power)
	defer cancel()
	p := power{a.step}
	if err := p.cut(ctx); err != nil || a.seen.Seen.Power != fleet.PowerOn {
		return err
	}
	return p.startFrom(ctx, bmc.Disk)
}

// survey passes on what the BMC listed when the plan was made, under the node's lock.
type survey struct {
	*step
	noCheck
	noIntent
}

func (a survey) run(context.Context) error {
	reportDiscovery(a.step, a.seen.Seen.Survey)
	return nil
}

func reportDiscovery(s *step, found *fleet.Discovery) {
	text := fmt.Sprintf("found MAC %s and %s", found.MACs[0], view.Count(len(found.Disks), "disk"))
	s.event(fleet.Event{Type: fleet.Discovered, Found: found, Text: text})
}
