package bmc

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// BIOSManager is a Controller that can read and change BIOS settings. If the machine has none that its BMC
// knows of, every call fails with a permanent error. Texts have been through fleet.Clean.
type BIOSManager interface {
	BIOS(ctx context.Context) (fleet.BIOS, error)
	// CheckBIOS changes nothing. It fails for a name or a value that the machine doesn't have, and suggests the nearest,
	// and for an attribute that is read-only or holds a password. later are the names that may be right, but that
	// can't be set until other changes have been applied.
	CheckBIOS(ctx context.Context, changes map[string]string) (later []string, err error)
	// StageBIOS has the next boot apply the changes. It leaves others' pending changes and jobs as they are.
	// Its success doesn't prove that the changes will be applied.
	StageBIOS(ctx context.Context, changes map[string]string) error
}

// FirmwareLister is a Controller that knows firmware versions.
type FirmwareLister interface {
	// Firmware lists what runs, and no standby copy. Where the BMC tells them, the list has "BIOS" and "BMC",
	// whatever else the vendor calls those. Several components may have one name.
	Firmware(ctx context.Context) ([]fleet.Firmware, error)
}
