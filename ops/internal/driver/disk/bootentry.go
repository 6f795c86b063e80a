package disk

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/ops/fleet"
)

// AddBootEntry has UEFI firmware try the disks that the image was written to before any other, and removes
// the entries of earlier installs. It does nothing on a machine that booted by BIOS.
func AddBootEntry(ctx context.Context, h Host, img *Image, disks ...fleet.Disk) error {
	// Each new entry goes first, so the last disk's is made first.
	for i, disk := range slices.Backward(disks) {
		d, err := open(ctx, h, disk)
		if err != nil {
			return err
		}
		env := maps.Clone(d.env)
		env["RH_PARTITION"] = strconv.Itoa(img.layout.efi)
		if i < len(disks)-1 {
			env["RH_KEEP"] = "yes"
		}
		if _, err = h.Output(ctx, script("describe", "open", "efi", "efi-add"), env); err != nil {
			return err
		}
	}
	return nil
}

// RemoveBootEntries removes the entries that AddBootEntry made.
func RemoveBootEntries(ctx context.Context, h Host) error {
	_, err := h.Output(ctx, script("efi"), nil)
	return err
}
