package fleet

import (
	"fmt"
	"strings"
)

// Disk is a whole disk, as a running system sees it.
type Disk struct {
	// Device is such as /dev/sda. It may be another disk's after the next boot.
	Device     string   `json:"device"`
	Serial     string   `json:"serial,omitempty"`
	WWN        string   `json:"wwn,omitempty"`
	Model      string   `json:"model,omitempty"`
	Paths      []string `json:"paths,omitempty"` // its links in /dev/disk/by-path and by-id
	Size       int64    `json:"size"`            // bytes
	Rotational bool     `json:"rotational,omitempty"`
	// Key is its ID where another disk has the same one, as the namespaces of an NVMe drive do.
	Key string `json:"key,omitempty"`
}

// ID is what tells the disk from others across boots: its serial or, failing that, its WWN or a link.
// It is empty if the disk has none of those.
func (d Disk) ID() string {
	switch {
	case d.Key != "":
		return d.Key
	case d.Serial != "":
		return d.Serial
	case d.WWN != "":
		return d.WWN
	case len(d.Paths) > 0:
		return d.Paths[0]
	}
	return ""
}

func (d Disk) String() string {
	parts := []string{Bytes(d.Size)}
	if d.Model != "" {
		parts = append(parts, d.Model)
	}
	if d.Serial != "" {
		parts = append(parts, "serial "+d.Serial)
	}
	if id := d.ID(); id != d.Serial {
		parts = append(parts, id)
	}
	return d.Device + " (" + strings.Join(parts, ", ") + ")"
}

// Disks returns the pinned disks: none, one, or the two of a mirror.
func (r Record) Disks() []Disk {
	switch {
	case r.Disk == nil:
		return nil
	case r.Mirror == nil:
		return []Disk{*r.Disk}
	}
	return []Disk{*r.Disk, *r.Mirror}
}

// Bytes writes a size for people.
func Bytes(n int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	value, i := float64(n), 0
	for ; value >= 1024 && i < len(units)-1; i++ {
		value /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + units[i]
}

// Installer is an in-memory system that a node was booted into.
type Installer struct {
	Address string `json:"address"`
	HostKey string `json:"host_key"` // public, and good for this boot only
	MAC     string `json:"mac"`      // of the interface that booted
}

// Discovery is what a node turned out to have.
type Discovery struct {
	// MACs has the one that booted first.
	MACs     []string `json:"mac"`
	Disks    []Disk   `json:"disks"`
	Identity Identity `json:"identity"`
	// Verified says that the machine and its BMC agreed on that identity.
	Verified bool `json:"verified"`
	// ByBMC says that the BMC gave the lists, with no boot. A disk's Device is then the BMC's name for it.
	ByBMC bool `json:"by_bmc,omitempty"`
	// Gap is why the BMC's lists aren't enough. No disks are listed then.
	Gap string `json:"gap,omitempty"`
}
