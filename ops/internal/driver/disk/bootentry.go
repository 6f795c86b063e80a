package disk

import (
	"context"
	"maps"
	"strconv"

	"github.com/rackhand/rackhand/ops/fleet"
)

// AddBootEntry has UEFI firmware try the disk that the image was written to before any other, and removes
// the entries of earlier installs. It does nothing on a machine that booted by BIOS.
func AddBootEntry(ctx context.Context, h Host, img *Image, disk fleet.Disk) error {
	d, err := open(ctx, h, disk)
	if err != nil {
		return err
	}
	env := maps.Clone(d.env)
	env["RH_PARTITION"] = strconv.Itoa(img.layout.efi)
	_, err = h.Output(ctx, script("describe", "open", "efi", "efi-add"), env)
	return err
}

// RemoveBootEntries removes the entries that AddBootEntry made.
func RemoveBootEntries(ctx context.Context, h Host) error {
	_, err := h.Output(ctx, script("efi"), nil)
	return err
}
