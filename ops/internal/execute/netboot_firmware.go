package execute

import (
	"context"
	"errors"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
)

// networkDevice is the boot device with which the node asks the network what to boot.
func networkDevice(n *inventory.Node) bmc.Device {
	if n.Boot.Via == inventory.ViaHTTP {
		return bmc.HTTP
	}
	return bmc.PXE
}

// checkFirmware keeps a machine from being switched off for a network boot that its BMC says won't work.
func checkFirmware(ctx context.Context, s *step) error {
	checker, can := s.bmc().(bmc.NetbootChecker)
	switch {
	case !can:
	case s.node.Boot.Via == inventory.ViaHTTP:
		return checker.CheckHTTPBoot(ctx)
	case netboot.NeedsSecureBootOff(s.inv.Netboot, s.node):
		// A BMC that can't say is no reason not to try: if the boot then fails, its diagnosis names Secure Boot.
		if on, _ := checker.SecureBootOn(ctx); on {
			return errors.New("its BMC says that Secure Boot is on, which refuses iPXE. " +
				"Give the node boot: {secure: true}")
		}
	}
	return nil
}
