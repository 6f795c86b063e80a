package disk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// List returns the whole disks that a system could be written to. It changes nothing.
func List(ctx context.Context, h Host) ([]fleet.Disk, error) {
	out, err := h.Output(ctx, script("describe", "list"), nil)
	if err != nil {
		return nil, fmt.Errorf("list the disks: %w", err)
	}
	return parseList(out)
}

func parseList(out string) ([]fleet.Disk, error) {
	var found []blockDevice
	links := map[string][]string{}
	for line := range strings.Lines(out) {
		switch name, value := fact(line); {
		case name == "link":
			target, link, _ := strings.Cut(value, " ")
			links[target] = append(links[target], link)
		case name == "disk":
			found = append(found, blockDevice{name: value})
		case len(found) > 0:
			found[len(found)-1][name] = value
		}
	}
	var disks []fleet.Disk
	for _, f := range found {
		// If this disk were skipped, another could look like the only disk, and wiping all disks would miss this one.
		if _, err := strconv.ParseInt(f["size"], 10, 64); err != nil && f.isReal() {
			return nil, fault.Errorf(fault.Transient,
				"can't read the size of /dev/%s; check that disk, and try again", f["disk"])
		}
		if d := f.disk(); f.isReal() && d.Size > 0 {
			d.Paths = links[f["disk"]]
			disks = append(disks, d)
		}
	}
	makeIDsUnique(disks)
	return disks, nil
}

// makeIDsUnique gives new IDs to disks that share one, so that a pin or a confirmation for one disk can't apply to
// another.
func makeIDsUnique(disks []fleet.Disk) {
	found := slices.Clone(disks)
	for i, d := range found {
		others := slices.Delete(slices.Clone(found), i, i+1)
		switch {
		case d.ID() == "" || !slices.ContainsFunc(others, func(o fleet.Disk) bool { return o.ID() == d.ID() }):
		case d.WWN != "" && !slices.ContainsFunc(others, func(o fleet.Disk) bool { return o.WWN == d.WWN }):
			disks[i].Key = d.WWN
		case len(d.Paths) > 0:
			disks[i].Key = d.Paths[0]
		default:
			disks[i].Key = d.Device
		}
	}
}

// blockDevice is what sysfs and udev say of a block device.
type blockDevice map[string]string

var (
	notADisk     = lazy.Regexp(`^(loop|ram|zram|sr|fd|dm-|md|nbd|mtdblock|mmcblk\d+(boot|rpmb))\d*$`)
	virtualMedia = lazy.Regexp(`(?i)virtual|idrac|\bilo\b|vkvm|vmedia|file-stor|openbmc|lcdrive|secupd`)
	udevEscape   = lazy.Regexp(`\\x[0-9a-f]{2}`)
)

func (f blockDevice) isReal() bool {
	const scsiOptical = "5"
	// RAID cards and hypervisors call their disks virtual too, but those are fixed.
	plugged := f["removable"] == "1" || strings.Contains(f["bus"], "/usb")
	media := plugged && virtualMedia().MatchString(f["device/vendor"]+" "+f["device/model"])
	return !notADisk().MatchString(f["disk"]) && f["ro"] != "1" && f["hidden"] != "1" &&
		f["device/type"] != scsiOptical && !media
}

// disk prefers the kernel's word on identity, which is the same with and without udev.
func (f blockDevice) disk() fleet.Disk {
	sectors, _ := strconv.ParseInt(f["size"], 10, 64)
	return fleet.Disk{
		Device:     "/dev/" + f["disk"],
		Serial:     cmp.Or(f["serial"], f["device/serial"], f["vpd"], f["E:ID_SCSI_SERIAL"], f["E:ID_SERIAL_SHORT"]),
		WWN:        cmp.Or(wwn(f["wwid"]), wwn(f["device/wwid"]), f["E:ID_WWN_WITH_EXTENSION"]),
		Model:      cmp.Or(unescape(f["E:ID_MODEL_ENC"]), f["device/model"]), // the kernel cuts it at 16 letters
		Size:       sectors * 512,                                            // whatever the disk's own sector size
		Rotational: f["queue/rotational"] == "1",
	}
}

// wwn spells a wwid as lsblk does. Its other kinds are made up from the model and the serial.
func wwn(id string) string {
	if digits, ok := strings.CutPrefix(id, "naa."); ok {
		return "0x" + digits
	}
	if strings.HasPrefix(id, "eui.") || strings.HasPrefix(id, "uuid.") {
		return id
	}
	return ""
}

func unescape(text string) string {
	return strings.TrimSpace(fleet.Clean(udevEscape().ReplaceAllStringFunc(text, func(code string) string {
		b, _ := strconv.ParseUint(code[2:], 16, 8)
		return string([]byte{byte(b)})
	})))
}
