package redfish

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

type secureBoot struct {
	resource
	// SecureBootEnable is for the next boot, and SecureBootCurrentBoot is of the last.
	SecureBootEnable                      *bool
	SecureBootCurrentBoot, SecureBootMode string
}

// CheckHTTPBoot fails if the BMC lists its boot targets, and HTTP boot isn't one.
func (c *bootControl) CheckHTTPBoot(ctx context.Context) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	target, allowed := bootTargets[bmc.HTTP], s.boot().Allowed
	if len(allowed) > 0 && !slices.Contains(allowed, target) {
		return fault.Errorf(fault.Permanent, "BMC %s has no boot target %s, only %s. Switch HTTP boot on in the "+
			"machine's BIOS setup, or give the node another boot.via", c.name, target, some(allowed))
	}
	return nil
}

// SecureBootOn is false for a BMC that doesn't say.
func (c *bootControl) SecureBootOn(ctx context.Context) (bool, error) {
	s, err := c.system(ctx)
	if err != nil {
		return false, err
	}
	found, err := follow[secureBoot](ctx, c.client, s.SecureBoot)
	if len(found) == 0 {
		return false, err
	}
	switch state := found[0]; {
	case state.SecureBootMode == "SetupMode" || state.SecureBootMode == "AuditMode":
		return false, nil // it has no platform key, and so runs anything
	case state.SecureBootEnable != nil:
		return *state.SecureBootEnable, nil
	default:
		return state.SecureBootCurrentBoot == "Enabled", nil
	}
}
