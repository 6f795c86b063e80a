package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// progressPeriod is how often a write reports. Each report is a save.
const progressPeriod = time.Second

// writeImage is the workflow step write_image. Its guard runs in each attempt, since it must read the disk.
type writeImage struct {
	workflowStep
	noCheck
}

func (k writeImage) preflight(ctx context.Context) error {
	if err := disk.CheckNetwork(k.node); err != nil {
		return err
	}
	if err := k.drivers.Disks.CheckImage(ctx, k.def.Image); err != nil || k.node.Disk.Mirror == nil {
		return err
	}
	return k.drivers.Disks.CheckMirrorImage(ctx, k.def.Image)
}

func (k writeImage) attempt(ctx context.Context, _ string) error { return k.timed(ctx, k.write) }

func (k writeImage) write(ctx context.Context) error {
	guard := diskGuard{k.workflowStep}
	image, err := k.drivers.Disks.OpenImage(ctx, k.def.Image, k.progress)
	if err != nil {
		return err
	}
	disks, err := k.drivers.Disks.List(ctx, k.host())
	if err != nil {
		return err
	}
	targets, err := guard.choose(disks)
	if err != nil {
		return err
	}
	if err := image.Fits(targets); err != nil {
		return err
	}
	if err := k.checkBond(ctx); err != nil {
		return err
	}
	seed, err := k.newSeed(ctx)
	if err != nil {
		return err
	}
	if err := guard.checkOldHalves(ctx, disks, targets); err != nil {
		return err
	}
	var keys []string
	for _, target := range targets {
		if err := guard.checkMayWrite(ctx, target); err != nil {
			return err
		}
		keys = append(keys, diskKey(target))
	}
	if err := k.save(func(r *fleet.Record) {
		pinDisks(r, targets)
		k.pass(r).Chose = fleet.Choice{}
	}); err != nil {
		return err
	}
	k.progress("writing " + describeDisks(targets))
	begin := func(proof string) error {
		return k.save(func(r *fleet.Record) {
			pass := k.pass(r)
			pass.Began, pass.BeganMirror = pair(keys)
			pass.Proof = proof
		})
	}
	hooks := disk.Hooks{Begin: begin, Progress: k.newMeter(), Note: k.progress}
	if err := image.Write(ctx, k.host(), targets, seed, hooks); err != nil {
		return err
	}
	err = image.AddBootEntry(ctx, k.host(), targets)
	if _, refused := errors.AsType[*ssh.ExitError](err); refused {
		// Most firmware finds the disk unaided, and the boot step accepts only the system with the new host key.
		k.progress("no UEFI boot entry was made, so the firmware may boot another disk: " + err.Error())
	} else if err != nil {
		return err
	}
	pinInstalledKey(k.step, seed.HostKey)
	return nil
}

// checkBond refuses a bond with a card that isn't there, for which cloud-init would set up no network at all.
func (k writeImage) checkBond(ctx context.Context) error {
	if k.node.Boot.Bond == "" || k.node.Network != "" {
		return nil
	}
	found, err := k.drivers.Disks.MACs(ctx, k.host())
	if err != nil {
		return err
	}
	for _, mac := range k.node.MAC {
		if !slices.Contains(found, mac) {
			return fmt.Errorf("its bond needs the card %s, and it has only %s; correct the node's mac",
				mac, strings.Join(found, ", "))
		}
	}
	return nil
}

func (k writeImage) newMeter() func(done, total int64) {
	began := time.Now()
	reported := began
	return func(done, total int64) {
		now := time.Now()
		if now.Sub(reported) < progressPeriod && done != total {
			return
		}
		reported = now
		rate := float64(done) / max(now.Sub(began).Seconds(), 0.001)
		k.progress(fmt.Sprintf("%d%% of %s, at %s/s", done*100/max(total, 1), fleet.Bytes(total),
			fleet.Bytes(int64(rate))))
	}
}

// newSeed makes what cloud-init needs for the first boot: the login, the host key and the network.
func (k writeImage) newSeed(ctx context.Context) (disk.Seed, error) {
	keys, err := k.ownHost().PublicKeys(ctx)
	if err != nil {
		return disk.Seed{}, err
	}
	input := disk.SeedInput{
		InstanceID: k.Node + "-" + NewID(), AuthorizedKeys: keys,
		BootMAC: k.record.get().Installer.MAC, Subnet: k.inv.Netboot.Subnet(k.node.Address),
	}
	if input.Subnet == nil {
		if input.Subnet, err = k.drivers.Disks.Lease(ctx, k.host(), k.node.Address); err != nil {
			return disk.Seed{}, err
		}
	}
	return disk.NewSeed(k.ownHost().Node(), input)
}
