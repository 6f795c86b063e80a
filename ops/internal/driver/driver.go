// Package driver is what the observer and the executor know of the outside world: one interface for each way
// to reach it. The packages below this one speak the protocols, and hold no policy. The simulation has its own Set.
package driver

import (
	"context"
	"io"
	"io/fs"
	"net/netip"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// Set is the ways to reach an inventory's machines and services.
type Set struct {
	BMC      func(*inventory.Node) bmc.Controller
	SSH      Hosts
	Local    Local
	Netboot  Netboot
	Media    Media
	Disks    Disks
	Clusters map[string]cluster.Driver
	Pools    map[string]pool.Driver
	// OtherConsole gives the serial console of a node whose BMC's own protocol has none, or nil. It may be nil itself.
	OtherConsole func(*inventory.Node) bmc.Serial
	// Lookup resolves a host name as the other drivers would.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// Link is nil without a jump host.
	Link *jump.Link
}

// Console is the serial console of a node that has a BMC, or nil.
func (s Set) Console(n *inventory.Node) bmc.Serial {
	if serial, ok := s.BMC(n).(bmc.Serial); ok || s.OtherConsole == nil {
		return serial
	}
	return s.OtherConsole(n)
}

// Hosts hands out logins. It does no I/O.
type Hosts interface {
	// Host is the system on the node's disk.
	Host(n *inventory.Node) Host
	// Installer is an in-memory system of the node's, which must show that host key.
	Installer(n *inventory.Node, address, hostKey string) Host
}

// Host is one running system. ssh.Host says what each method does.
type Host interface {
	Node() *inventory.Node
	Proxy() ssh.Proxy
	Redirected() bool
	Check(ctx context.Context) error
	Connect(ctx context.Context) error
	Drop()
	ResetAuth()
	PublicKeys(ctx context.Context) ([]string, error)

	Scan(ctx context.Context) (ssh.HostKey, error)
	HasKeyOf(ctx context.Context, address string) bool
	Pin() error
	Trust(key string) error

	Facts(ctx context.Context) (fleet.Host, error)
	Mark(ctx context.Context, storeID string, take bool) (owner string, err error)
	Unit(ctx context.Context, name string) (ssh.UnitState, error)

	Run(ctx context.Context, c ssh.Command) error
	RunOnce(ctx context.Context, id string, c ssh.Command) error
	Output(ctx context.Context, script string, env map[string]string) (string, error)
	Upload(ctx context.Context, to string, mode fs.FileMode, r io.Reader) error
	UploadAs(ctx context.Context, owner, to string, mode fs.FileMode, r io.Reader) error
	Terminal(ctx context.Context, kind string, columns, rows int) (*ssh.Terminal, error)
}

// Local is this machine. local.Runner says what the method does.
type Local interface {
	RunOnce(ctx context.Context, node, id string, c ssh.Command) error
}

// Netboot boots machines from the network. netboot.Service says what each method does.
type Netboot interface {
	Check(n *inventory.Node, p *inventory.Profile, discover bool) error
	Admit(ctx context.Context, waiting func(why string)) (*netboot.Ticket, error)
	Grant(ctx context.Context, r netboot.Request) (Grant, error)
}

// Grant lets one machine boot once.
type Grant interface {
	Booted(ctx context.Context) (fleet.Installer, error)
	Installed(ctx context.Context) (hostKey string, err error)
	Diagnosis() string
	Close()
}

// Media serves the CDs from which BMCs boot their machines. netboot.Media says what each method does.
type Media interface {
	Check(ctx context.Context, r netboot.Request) error
	Publish(ctx context.Context, r netboot.Request) (Disc, error)
}

// Disc is a Grant in the form of a CD. netboot.Disc says what each method does.
type Disc interface {
	Grant
	URL() string
	Unfetched() string
	Lost() bool
}

// Disks works on a machine's disks from an in-memory system. Package disk says what each method does.
type Disks interface {
	List(ctx context.Context, h Host) ([]fleet.Disk, error)
	MACs(ctx context.Context, h Host) ([]string, error)
	Lease(ctx context.Context, h Host, address string) (*inventory.Subnet, error)
	Blank(ctx context.Context, h Host, d fleet.Disk) (bool, error)
	Wipe(ctx context.Context, h Host, d fleet.Disk) error
	Erase(
		ctx context.Context, h Host, d disk.Drive, state fleet.EraseState, hooks disk.EraseHooks,
	) (fleet.EraseState, error)
	SettleErase(ctx context.Context, h Host, d disk.Drive, progress func(string)) error
	// RemoveBootEntries removes the UEFI boot entries that AddBootEntry made.
	RemoveBootEntries(ctx context.Context, h Host) error
	CheckImage(ctx context.Context, image *inventory.Image) error
	CheckMirrorImage(ctx context.Context, image *inventory.Image) error
	OpenImage(ctx context.Context, image *inventory.Image, progress func(string)) (Image, error)
}

// Image is a system that can be written to a disk, or to the two of a mirror.
type Image interface {
	Fits(disks []fleet.Disk) error
	// HoldsOnly reports whether the disk holds nothing but what a Write that gave this proof put there.
	HoldsOnly(ctx context.Context, h Host, d fleet.Disk, proof string) (bool, error)
	Write(ctx context.Context, h Host, disks []fleet.Disk, seed disk.Seed, hooks disk.Hooks) error
	// AddBootEntry has UEFI firmware try the disks first. It does nothing on a machine that booted by BIOS.
	AddBootEntry(ctx context.Context, h Host, disks []fleet.Disk) error
}
