package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// The ways in which a drive can erase itself.
const (
	nvmeSanitize = "nvme-sanitize"
	nvmeFormat   = "nvme-format"
	ataSanitize  = "ata-sanitize"
	ataSecurity  = "ata-security"
)

func (d Disk) isNVMe() bool { return strings.HasPrefix(d.Erase, "nvme-") }
func (d Disk) isATA() bool  { return strings.HasPrefix(d.Erase, "ata-") }

// A sanitizeState has the numbers of NVMe's sanitize log.
type sanitizeState byte

const (
	neverSanitized sanitizeState = iota
	sanitized
	sanitizing
	sanitizeFailed
)

// A drive is the firmware behind one disk, or behind several NVMe namespaces. It remembers through a power cut.
type drive struct {
	host  *Host
	disks []Disk

	mu       sync.Mutex
	password string
	locked   bool
	sanitize sanitizeState
	erases   int
}

func (h *Host) makeDrives() error {
	h.drives = map[string]*drive{}
	for _, d := range h.config.Disks {
		owner := &drive{host: h}
		if d.NamespaceOf != "" {
			owner = h.drives[d.NamespaceOf]
		}
		switch {
		case !slices.Contains([]string{"", nvmeSanitize, nvmeFormat, ataSanitize, ataSecurity}, d.Erase):
			return fmt.Errorf("disk %s: no erase is called %q", d.Serial, d.Erase)
		case d.NamespaceOf != "" && (owner == nil || !d.isNVMe() || owner.disks[0].Erase != d.Erase):
			return fmt.Errorf("disk %s: a namespace must follow an NVMe disk with the same erase", d.Serial)
		}
		owner.disks, h.drives[d.Serial] = append(owner.disks, d), owner
	}
	return nil
}

// Erases counts the erase commands that a disk's drive has taken.
func (h *Host) Erases(serial string) int {
	d := h.drives[serial]
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.erases
}

// powerUp locks a drive that has a password.
func (d *drive) powerUp() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locked = d.password != ""
}

func (d *drive) has(fault string) bool {
	on, _ := d.host.fault(fault)
	return on
}

// takesIO is false of a drive that is locked, or that has begun a sanitize and not succeeded.
func (d *drive) takesIO() bool {
	state := d.sanitizeState()
	return state != sanitizing && state != sanitizeFailed && !d.isLocked()
}

func (d *drive) isLocked() bool {
	foreign := d.disks[0].isATA() && d.has("disk-password")
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.locked || foreign
}

func (d *drive) startSanitize() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sanitize = sanitizing
	d.erases++
}

// sanitizeState ends a sanitize when somebody next looks, unless it is stalled.
func (d *drive) sanitizeState() sanitizeState {
	stalls, fails, ignored := d.has("erase-stalls"), d.has("erase-fails"), d.has("erase-ignored")
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sanitize == sanitizing && !stalls {
		d.sanitize = sanitized
		if fails || !ignored && d.clear(d.disks) != nil {
			d.sanitize = sanitizeFailed
		}
	}
	return d.sanitize
}

// eraseNow is an erase whose command lasts as long as the work, and which a power cut ends.
func (d *drive) eraseNow(c *call, disks ...Disk) error {
	d.mu.Lock()
	d.erases++
	d.mu.Unlock()
	switch {
	case !c.system.await(c.process.ctx, "erase-stalls", false):
		return errKilled
	case d.has("erase-fails"):
		return errIO
	case d.has("erase-ignored"):
		return nil
	}
	return d.clear(disks)
}

var errIO = errors.New("Input/output error") //nolint:staticcheck // as the C library spells it

// clear leaves zeroes, but for noise at each disk's start: a drive that has changed its key reads as that.
func (d *drive) clear(disks []Disk) error {
	noise := make([]byte, piece)
	rand.Read(noise)
	for _, disk := range disks {
		file := d.host.DiskPath(disk.Serial)
		if err := errors.Join(os.WriteFile(file, noise, 0o600), os.Truncate(file, disk.Size)); err != nil {
			return err
		}
	}
	return nil
}
