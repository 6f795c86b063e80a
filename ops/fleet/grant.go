package fleet

import (
	"net/netip"
	"time"
)

// Grant lets one node boot from the network once. It has all that another process needs to answer for it.
type Grant struct {
	// ID can't be guessed, and is part of the names of the node's boot files.
	ID string `json:"id"`
	// Host names the boot service: a machine, and where on it the service listens.
	Host string   `json:"host"`
	Node string   `json:"node"`
	MACs []string `json:"macs,omitempty"`
	// Discover gives the grant to the first machine that boots with a MAC that isn't in Except.
	Discover bool     `json:"discover,omitempty"`
	Except   []string `json:"except,omitempty"`
	// URL is where the process that made the grant serves its files.
	URL   string `json:"url"`
	Lease *Lease `json:"lease,omitempty"` // nil where the site gives out addresses
	// RelayKey is set for a node that boots through shim and GRUB. With it, the process that answers may fetch the
	// node's files from URL on its behalf.
	RelayKey string `json:"relay_key,omitempty"`
	// HTTP says that the node boots by UEFI HTTP boot, and not by PXE.
	HTTP bool `json:"http,omitempty"`
	// Spent says that the node has booted.
	Spent bool `json:"spent,omitempty"`

	Heard
}

// Lease is an address to give out by DHCP.
type Lease struct {
	Address netip.Prefix `json:"address"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	DNS     []netip.Addr `json:"dns,omitempty"`
}

// Heard is what the process that answers DHCP and TFTP has to tell a grant's owner.
type Heard struct {
	MAC      string `json:"mac,omitempty"`      // the latest to ask for a boot
	Firmware string `json:"firmware,omitempty"` // as its DHCP request said
	Fetched  bool   `json:"fetched,omitempty"`  // it fetched iPXE, or shim
	Running  bool   `json:"running,omitempty"`  // iPXE asked for its script, or shim fetched GRUB
	Trouble  string `json:"trouble,omitempty"`
	// Late is how long an answer to it took, if that was longer than firmware can be relied on to wait.
	Late time.Duration `json:"late,omitempty"`
	// Strangers asked for a boot, and held no grant.
	Strangers []string `json:"strangers,omitempty"`
}
