package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

func (w *worker) installerHost(i fleet.Installer) *ssh.Host {
	return w.Drivers.SSH.Installer(w.node, i.Address, i.HostKey)
}

// restartFrom goes off, sets the device and goes on, since a boot override lapses within a minute.
// between is called while the machine is off.
func (w *worker) restartFrom(ctx context.Context, device bmc.Device, between func() error) error {
	var err error
	if w.systemRuns || device == bmc.Disk && !w.step.Binding.InMemory {
		err = w.shutDown(ctx)
	} else {
		err = w.mustSwitch(ctx, bmc.Off, fleet.PowerOff) // firmware and in-memory systems have nothing to lose
	}
	if err != nil {
		return err
	}
	w.up, w.systemRuns = false, false
	w.ownHost().Drop()
	if err := between(); err != nil {
		return err
	}
	return w.startFrom(ctx, device)
}

func (w *worker) startFrom(ctx context.Context, device bmc.Device) error {
	if err := w.bmc().SetBoot(ctx, device); err != nil {
		return err
	}
	w.recorder.newBoot()
	err := w.mustSwitch(ctx, bmc.On, fleet.PowerOn)
	w.up = err == nil
	return err
}

// bootFromNetwork grants one boot and waits until the node has taken it. The caller closes the grant.
func (w *worker) bootFromNetwork(ctx context.Context, profile *inventory.Profile, discover bool) (*netboot.Grant, fleet.Installer, error) {
	keys, err := w.ownHost().PublicKeys(ctx)
	if err != nil {
		return nil, fleet.Installer{}, err
	}
	var grant *netboot.Grant
	open := func() (err error) {
		grant, err = w.Drivers.Netboot.Grant(ctx, netboot.Request{Node: w.node, Profile: profile, AuthorizedKeys: keys, Discover: discover, Progress: w.say})
		return err
	}
	if w.node.BMC != nil {
		err = w.restartFrom(ctx, bmc.PXE, open)
	} else if err = open(); err == nil {
		w.say("needs a hand: please boot it from the network")
	}
	var installer fleet.Installer
	if err == nil {
		w.freeSlot()
		bounded, cancel := context.WithTimeout(ctx, w.node.Timeouts.Boot)
		defer cancel()
		if installer, err = grant.Booted(bounded); err != nil && bounded.Err() != nil {
			err = w.notArrived(grant)
		}
	}
	if err != nil && grant != nil {
		grant.Close()
	}
	return grant, installer, err
}

func (w *worker) notArrived(grant *netboot.Grant) error {
	return w.recorder.explain(fault.Errorf(fault.Transient, "not booted within %s: %s", w.node.Timeouts.Boot, grant.Diagnosis()))
}

// awaitInstaller waits for the in-memory system's SSH server, until the boot's time is up.
func (w *worker) awaitInstaller(ctx context.Context, grant *netboot.Grant, installer fleet.Installer, began time.Time) (host fleet.Host, err error) {
	up, err := poll(ctx, w.node.Timeouts.Boot-time.Since(began), func() (bool, error) {
		var err error
		if host, err = w.Observer.FactsOf(ctx, w.node, w.installerHost(installer)); fault.KindOf(err) == fault.Transient {
			return false, nil
		}
		return true, err
	})
	if err == nil && !up {
		err = w.notArrived(grant)
	}
	return host, err
}

func (w *worker) netboot(ctx context.Context, step inventory.Step) error {
	began := time.Now()
	w.startRecording()
	w.locked(func() { w.record.Installer = nil })
	grant, installer, err := w.bootFromNetwork(ctx, step.Profile, false)
	if err != nil {
		return err
	}
	defer grant.Close()
	if step.Installs() {
		return w.awaitDistribution(ctx, grant, cmp.Or(step.Timeout, w.node.Timeouts.Step))
	}
	host, err := w.awaitInstaller(ctx, grant, installer, began)
	if err != nil {
		return err
	}
	// A wrong MAC boots another machine, whose disk must not be touched (R10).
	if err := w.checkMachine(ctx, host, true); err != nil {
		return err
	}
	if short := observe.Shortages(w.node, host); len(short) > 0 && !w.step.Binding.Teardown {
		return fault.Errorf(fault.Transient, "%s", short[0].Reason)
	}
	w.locked(func() { w.record.Installer = &installer })
	return nil
}

func (w *worker) awaitDistribution(ctx context.Context, grant *netboot.Grant, limit time.Duration) error {
	w.say("the installer is running")
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	hostKey, err := grant.Installed(bounded)
	if err != nil && bounded.Err() != nil {
		return w.recorder.explain(fmt.Errorf("the installer did not report back within %s: %s", limit, grant.Diagnosis()))
	}
	if err == nil {
		w.locked(func() { w.record.Disk = nil })
		w.pinHostKey(hostKey)
	}
	return err
}

// pinHostKey is the one place where a pinned key changes without trust.
func (w *worker) pinHostKey(key string) {
	w.locked(func() { w.record.HostKey = key })
	w.ownHost().Drop()
	if err := w.ownHost().Trust(key); err != nil {
		w.say("its host key is pinned in the store, but ssh won't know it: " + err.Error())
	}
}

func (w *worker) bootFromDisk(ctx context.Context) error {
	w.startRecording()
	installer := w.record.Installer
	forget := func() error {
		w.record.Installer = nil
		return w.saveRecord()
	}
	switch {
	case w.followsDistribution():
		return w.awaitOwnReboot(ctx)
	case w.node.BMC == nil && w.step.Binding.InMemory:
		return w.leaveInstallerOverSSH(ctx, forget)
	case w.node.BMC == nil:
		return w.cycleOverSSH(ctx)
	case !w.step.Binding.InMemory:
		return w.restartFrom(ctx, bmc.Disk, forget)
	case installer == nil:
		// An earlier attempt got it out of the in-memory system, and its first boot must not be cut short.
		return w.startFrom(ctx, bmc.Disk)
	}
	// What earlier steps wrote must reach the disk. If the system is gone, so is its cache.
	_ = w.within(ctx, w.node.Timeouts.Power, func(ctx context.Context) error { return w.host().Run(ctx, ssh.Command{Script: "sync"}) })
	w.host().Drop()
	return w.restartFrom(ctx, bmc.Disk, forget)
}

// leaveInstallerOverSSH needs no proof of its own: the next step logs in to the installed system, by its key.
func (w *worker) leaveInstallerOverSSH(ctx context.Context, forget func() error) error {
	if w.record.Installer == nil {
		return nil
	}
	if _, err := w.Observer.FactsOf(ctx, w.node, w.host()); err != nil && ctx.Err() == nil && !w.cutOff() {
		w.say("needs a hand: please boot it from its disk")
		return forget()
	}
	if err := w.sendOverSSH(ctx, "sync; reboot"); err != nil {
		return err
	}
	gone := func(_ fleet.Host, err error) bool { return err != nil }
	if err := w.awaitHost(ctx, "reboot", w.node.Timeouts.Power, gone); err != nil {
		return err
	}
	return forget()
}

// before is the workflow step that comes before the present one, if any.
func (w *worker) before() (inventory.Step, bool) {
	steps := w.workflowSteps()
	i := slices.IndexFunc(steps, func(s inventory.Step) bool { return s.Key == w.step.Binding.Subject })
	if i <= 0 {
		return inventory.Step{}, false
	}
	return steps[i-1], true
}

func (w *worker) followsDistribution() bool {
	step, ok := w.before()
	return ok && step.Kind == inventory.StepNetboot && step.Installs()
}

// awaitOwnReboot lets a distribution's installer finish, since it reports back before it unmounts the disk.
func (w *worker) awaitOwnReboot(ctx context.Context) error {
	w.freeSlot()
	done, err := poll(ctx, w.node.Timeouts.Boot, func() (bool, error) {
		if w.node.BMC != nil {
			if power, _ := w.bmc().Power(ctx); power == fleet.PowerOff {
				return true, w.startFrom(ctx, bmc.Disk)
			}
		}
		_, err := w.Observer.Facts(ctx, w.node)
		return fault.KindOf(err) != fault.Transient, nil
	})
	if err == nil && !done {
		err = fault.Errorf(fault.Transient, "the installer reported back, but the new system doesn't answer after %s", w.node.Timeouts.Boot)
		return w.recorder.explain(err)
	}
	return err
}

// discover looks at a node from an in-memory system, and leaves its power as it found it.
func (w *worker) discover(ctx context.Context) (err error) {
	began, wasOn := time.Now(), w.seen().Seen.Power == fleet.PowerOn
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.node.Timeouts.Power)
		defer cancel()
		restore := w.mustSwitch(ctx, bmc.Off, fleet.PowerOff)
		if restore == nil && wasOn {
			restore = w.startFrom(ctx, bmc.Disk)
		}
		err = cmp.Or(err, restore)
	}()
	grant, installer, err := w.bootFromNetwork(ctx, w.Inventory.Netboot.Profiles[w.step.Binding.Subject], true)
	if err != nil {
		return err
	}
	defer grant.Close()
	facts, err := w.awaitInstaller(ctx, grant, installer, began)
	if err != nil {
		return err
	}
	found := &fleet.Discovery{Identity: facts.Identity}
	var differ bool
	if found.Verified, differ = w.seen().Seen.Identity.Compare(facts.Identity); differ && !found.Verified {
		return fmt.Errorf("its BMC is %s, but the machine that booted, with MAC %s, is %s; switch that one off, and try again",
			w.seen().Seen.Identity, installer.MAC, facts.Identity)
	}
	host := w.installerHost(installer)
	defer host.Drop()
	macs, macErr := disk.MACs(ctx, host)
	if found.Disks, err = disk.List(ctx, host); errors.Join(err, macErr) != nil {
		return errors.Join(err, macErr)
	}
	found.Disks = append([]fleet.Disk{}, found.Disks...)
	found.MACs = append([]string{installer.MAC}, slices.DeleteFunc(macs, func(mac string) bool { return mac == installer.MAC })...)
	w.announce(found)
	return nil
}

// survey passes on what the BMC listed when the plan was made, under the node's lock.
func (w *worker) survey(context.Context) error {
	w.announce(w.seen().Seen.Survey)
	return nil
}

func (w *worker) announce(found *fleet.Discovery) {
	w.emit(fleet.Event{
		Type: fleet.Discovered, Node: w.name, Step: w.step.ID, Action: string(w.step.Action), Found: found,
		Text: fmt.Sprintf("found MAC %s and %s", found.MACs[0], count(len(found.Disks), "disk")),
	})
}
