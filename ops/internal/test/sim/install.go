package sim

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
)

const writeTime = 3 * time.Second

type bootService struct{ p *Process }

func (bootService) Check(*inventory.Node, *inventory.Profile, bool) error { return nil }

func (b bootService) Admit(ctx context.Context, waiting func(string)) (*netboot.Ticket, error) {
	return b.p.Boots.Admit(ctx, waiting)
}

// Grant is for the machine that the operator means, since the inventory's MACs are always right.
func (b bootService) Grant(ctx context.Context, r netboot.Request) (driver.Grant, error) {
	g := &grant{m: b.p.meant[r.Node.Name], booted: make(chan fleet.Installer, 1)}
	err := b.p.ask(ctx, "netboot "+r.Node.Name, func() error {
		g.m.grant = g
		return nil
	})
	return g, err
}

type grant struct {
	m      *Machine
	booted chan fleet.Installer
}

func (g *grant) take() {
	g.m.grant = nil
	g.booted <- fleet.Installer{Address: g.m.Address, HostKey: g.m.bootID(), MAC: "02:00:00:00:00:01"}
}

func (g *grant) Booted(ctx context.Context) (fleet.Installer, error) {
	select {
	case installer := <-g.booted:
		return installer, nil
	case <-ctx.Done():
		return fleet.Installer{}, ctx.Err()
	}
}

func (g *grant) Installed(context.Context) (string, error) {
	return "", errors.New("the simulation has no distribution's installer")
}

func (g *grant) Diagnosis() string { return "no boot request was heard" }

func (g *grant) Close() {
	g.m.w.mu.Lock()
	defer g.m.w.mu.Unlock()
	if g.m.grant == g {
		g.m.grant = nil
	}
}

// disks gives each machine one disk. It is also the one image that there is.
type disks struct{ p *Process }

func (disks) List(ctx context.Context, h driver.Host) (list []fleet.Disk, err error) {
	err = h.(host).ask(ctx, func(m *Machine) error {
		list = []fleet.Disk{{Device: "/dev/sda", Serial: strings.Replace(m.Serial, "SN-", "S", 1), Size: 1 << 40}}
		return nil
	})
	return list, err
}

func (disks) MACs(ctx context.Context, h driver.Host) ([]string, error) { return nil, h.Connect(ctx) }

func (disks) Lease(ctx context.Context, h driver.Host, _ string) (*inventory.Subnet, error) {
	return nil, h.Connect(ctx)
}

// Blank is true of a part of an image, whose partition table is written last.
func (disks) Blank(ctx context.Context, h driver.Host, _ fleet.Disk) (blank bool, err error) {
	err = h.(host).ask(ctx, func(m *Machine) error {
		blank = m.disk == Blank || m.disk == partImage
		return nil
	})
	return blank, err
}

func (d disks) Wipe(ctx context.Context, h driver.Host, _ fleet.Disk) error {
	return h.(host).change(ctx, func(m *Machine) error {
		d.p.judge(h.(host).node.Name, m, "wipe").erase()
		m.SetDisk(Blank)
		return nil
	})
}

// Erase takes time, in which rackhand may be killed or the power cut.
func (d disks) Erase(
	ctx context.Context, h driver.Host, drive disk.Drive, state fleet.EraseState, hooks disk.EraseHooks,
) (fleet.EraseState, error) {
	state.Method, state.Seed = "overwrite", "seed"
	err := hooks.Save(state)
	if err == nil {
		err = sleep(ctx, writeTime)
	}
	if err == nil {
		err = d.Wipe(ctx, h, drive[0])
	}
	state.Done = err == nil
	return state, err
}

func (disks) SettleErase(ctx context.Context, h driver.Host, _ disk.Drive, _ func(string)) error {
	return h.Connect(ctx)
}

func (disks) RemoveBootEntries(ctx context.Context, h driver.Host) error { return h.Connect(ctx) }

func (disks) AddBootEntry(ctx context.Context, h driver.Host, _ []fleet.Disk) error {
	return h.Connect(ctx)
}

func (disks) CheckImage(context.Context, *inventory.Image) error { return nil }

func (disks) CheckMirrorImage(context.Context, *inventory.Image) error { return nil }

func (d disks) OpenImage(context.Context, *inventory.Image, func(string)) (driver.Image, error) {
	return d, nil
}

func (disks) Fits([]fleet.Disk) error { return nil }

func (disks) HoldsOnly(ctx context.Context, h driver.Host, _ fleet.Disk, proof string) (own bool, err error) {
	err = h.(host).ask(ctx, func(m *Machine) error {
		own = m.disk == Blank || m.HasUnfinishedInstall() && m.proof == proof
		return nil
	})
	return own, err
}

func (d disks) Write(ctx context.Context, h driver.Host, to []fleet.Disk, seed disk.Seed, hooks disk.Hooks) error {
	fill := func(content Content) func(*Machine) error {
		return func(m *Machine) error {
			if content == partImage && m.disk != Blank || content == wholeImage && m.disk != partImage {
				return errors.New("another writer has taken over the disk")
			}
			m.disk, m.proof, m.hostKey = content, seed.HostKey, seed.HostKey
			return nil
		}
	}
	if err := d.Wipe(ctx, h, to[0]); err != nil {
		return err
	}
	if err := hooks.Begin(seed.HostKey); err != nil {
		return err
	}
	if err := h.(host).change(ctx, fill(partImage)); err != nil {
		return err
	}
	if err := sleep(ctx, writeTime); err != nil {
		return err
	}
	return h.(host).change(ctx, fill(wholeImage))
}
