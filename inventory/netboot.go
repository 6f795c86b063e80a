package inventory

import (
	"net/netip"
	"slices"
)

// NetbootMode is how the network boot service lives with the site's DHCP server.
type NetbootMode string

// The modes.
const (
	NetbootProxy    NetbootMode = "proxy"    // beside it: boot information, and no addresses
	NetbootDHCP     NetbootMode = "dhcp"     // in its place
	NetbootExternal NetbootMode = "external" // it does all DHCP, and points at our TFTP and HTTP
)

// Netboot configures the network boot service.
type Netboot struct {
	// Interface is where broadcasts are heard. Listen is the address that nodes are sent to.
	// Each follows from the other. At least one is set, unless a node boots from virtual media.
	Interface string
	Listen    netip.Addr
	Mode      NetbootMode
	Ports     NetbootPorts
	// IPXE is a folder of iPXE binaries. Empty means the system's package.
	IPXE     string
	Subnets  []Subnet
	Profiles map[string]*Profile
}

// NetbootPorts are the service's ports. None is zero.
type NetbootPorts struct {
	DHCP, Proxy, TFTP, HTTP int
}

// Subnet is an IPv4 network that nodes are on.
type Subnet struct {
	CIDR    netip.Prefix
	Gateway netip.Addr // may be unset
	DNS     []netip.Addr
}

// Subnet returns the narrowest subnet that holds the address, or nil.
func (b *Netboot) Subnet(address string) *Subnet {
	ip, _ := netip.ParseAddr(address)
	var best *Subnet
	for i, s := range b.Subnets {
		if s.CIDR.Contains(ip) && (best == nil || s.CIDR.Bits() > best.CIDR.Bits()) {
			best = &b.Subnets[i]
		}
	}
	return best
}

// Profile is something to boot from the network.
type Profile struct {
	Name    string
	Kernel  string
	Initrd  []string
	Cmdline string // a template
	// Answer is the template of a preseed, kickstart or autoinstall file. With one, the profile is a
	// distribution's installer. Without, it is an in-memory Linux that rackhand logs in to.
	Answer string
}

// Image is a disk image to write.
type Image struct {
	// Source is an absolute path, or an http or https URL.
	Source string
	SHA256 string // of the file as it is, in lower case; may be empty for a path

	written string
}

// DiskHints choose one of a node's disks. All that are set must match.
type DiskHints struct {
	Serial     string `json:"serial,omitempty"`
	WWN        string `json:"wwn,omitempty"`
	Path       string `json:"path,omitempty"`
	Model      string `json:"model,omitempty"`
	MinSize    int64  `json:"min_size,omitempty"`
	MaxSize    int64  `json:"max_size,omitempty"`
	Rotational *bool  `json:"rotational,omitempty"`
	// Mirror chooses the two disks of a RAID 1 instead. The hints beside it hold for both, where one doesn't say
	// otherwise. Nodes share it, so it never changes.
	Mirror *[2]DiskHints `json:"mirror,omitempty"`
}

// BootVia is how a node reaches the system that a netboot step boots.
type BootVia string

// The ways.
const (
	ViaPXE   BootVia = "pxe"
	ViaHTTP  BootVia = "http"  // UEFI HTTP boot
	ViaMedia BootVia = "media" // a CD in the BMC's virtual drive
)

// Boot says how a node boots from the network, and how the switch carries that network.
// The zero value is PXE with Secure Boot off, on a plain port.
type Boot struct {
	// Via is empty where the inventory leaves it out, which means ViaPXE.
	Via BootVia `json:"via,omitempty"`
	// Secure says that the machine has Secure Boot on, and so runs only signed boot programs.
	Secure bool `json:"secure,omitempty"`
	// VLAN is the tag that the node must put on its frames.
	VLAN int `json:"vlan,omitempty"`
	// Bond is the Linux bonding mode that joins all the node's MACs, such as 802.3ad.
	Bond string `json:"bond,omitempty"`
}

// Installs reports whether the workflow puts an operating system on the node's disk.
func (w *Workflow) Installs() bool {
	return w != nil && slices.ContainsFunc(w.Provision, Step.Installs)
}

// Installs reports whether the step puts an operating system on the node's disk.
func (s Step) Installs() bool {
	return s.Kind == StepWriteImage || s.Kind == StepNetboot && s.Profile.Answer != ""
}
