package driver

import (
	"context"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// These give the real drivers the form of this package's interfaces.

// SSHHosts is Hosts over SSH.
type SSHHosts struct{ Pool *ssh.Pool }

// Host implements Hosts.
func (s SSHHosts) Host(n *inventory.Node) Host { return s.Pool.Host(n) }

// Installer implements Hosts.
func (s SSHHosts) Installer(n *inventory.Node, address, hostKey string) Host {
	return s.Pool.Installer(n, address, hostKey)
}

// BootService is Netboot by DHCP, TFTP and HTTP.
type BootService struct{ *netboot.Service }

// Grant implements Netboot.
func (b BootService) Grant(ctx context.Context, r netboot.Request) (Grant, error) {
	grant, err := b.Service.Grant(ctx, r)
	if err != nil {
		return nil, err
	}
	return grant, nil
}

// MediaService is Media over HTTP.
type MediaService struct{ *netboot.Media }

// Publish implements Media.
func (m MediaService) Publish(ctx context.Context, r netboot.Request) (Disc, error) {
	disc, err := m.Media.Publish(ctx, r)
	if err != nil {
		return nil, err
	}
	return disc, nil
}

// NewShellDisks returns the Disks that work by shell commands on the host.
func NewShellDisks(images *disk.Images) Disks { return shellDisks{images} }

type shellDisks struct{ images *disk.Images }

func (shellDisks) List(ctx context.Context, h Host) ([]fleet.Disk, error) { return disk.List(ctx, h) }

func (shellDisks) MACs(ctx context.Context, h Host) ([]string, error) { return disk.MACs(ctx, h) }

func (shellDisks) Lease(ctx context.Context, h Host, address string) (*inventory.Subnet, error) {
	return disk.Lease(ctx, h, address)
}

func (shellDisks) Blank(ctx context.Context, h Host, d fleet.Disk) (bool, error) {
	return disk.Blank(ctx, h, d)
}

func (shellDisks) Wipe(ctx context.Context, h Host, d fleet.Disk) error { return disk.Wipe(ctx, h, d) }

func (shellDisks) Erase(
	ctx context.Context, h Host, d disk.Drive, state fleet.EraseState, hooks disk.EraseHooks,
) (fleet.EraseState, error) {
	return disk.Erase(ctx, h, d, state, hooks)
}

func (shellDisks) SettleErase(ctx context.Context, h Host, d disk.Drive, progress func(string)) error {
	return disk.SettleErase(ctx, h, d, progress)
}

func (shellDisks) RemoveBootEntries(ctx context.Context, h Host) error {
	return disk.RemoveBootEntries(ctx, h)
}

func (s shellDisks) CheckImage(ctx context.Context, image *inventory.Image) error {
	return s.images.Check(ctx, image)
}

func (s shellDisks) CheckMirrorImage(ctx context.Context, image *inventory.Image) error {
	return s.images.CheckMirror(ctx, image)
}

func (s shellDisks) OpenImage(ctx context.Context, image *inventory.Image, progress func(string)) (Image, error) {
	opened, err := s.images.Open(ctx, image, progress)
	if err != nil {
		return nil, err
	}
	return imageFile{opened}, nil
}

type imageFile struct{ image *disk.Image }

func (f imageFile) Fits(disks []fleet.Disk) error {
	if len(disks) > 1 {
		return disk.FitsMirror(f.image, [2]fleet.Disk(disks))
	}
	return disk.Fits(f.image, disks[0])
}

func (f imageFile) HoldsOnly(ctx context.Context, h Host, d fleet.Disk, proof string) (bool, error) {
	return disk.HoldsOnly(ctx, h, d, f.image, proof)
}

func (f imageFile) Write(ctx context.Context, h Host, disks []fleet.Disk, seed disk.Seed, hooks disk.Hooks) error {
	if len(disks) > 1 {
		return disk.WriteMirror(ctx, h, f.image, [2]fleet.Disk(disks), seed, hooks)
	}
	return disk.Write(ctx, h, f.image, disks[0], seed, hooks)
}

func (f imageFile) AddBootEntry(ctx context.Context, h Host, disks []fleet.Disk) error {
	return disk.AddBootEntry(ctx, h, f.image, disks...)
}
