package observe

import (
	"context"
	"errors"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

func hasSettings(n *inventory.Node) bool { return len(n.Hardware.BIOS)+len(n.Hardware.Firmware) > 0 }

// BIOSOf is the node's BMC as something that has BIOS settings.
func (o *Observer) BIOSOf(n *inventory.Node) (bmc.BIOSManager, error) {
	if n.BMC != nil {
		if manager, can := o.drivers.BMC(n).(bmc.BIOSManager); can {
			return manager, nil
		}
	}
	return nil, errors.New("hardware.bios needs a Redfish BMC; give the node one, or set hardware: {bios: null} for it")
}

// readSettings asks only for what the inventory has a wish about. It returns nil if that is nothing.
func (o *Observer) readSettings(ctx context.Context, n *inventory.Node) *fleet.Settings {
	if !hasSettings(n) {
		return nil
	}
	s := &fleet.Settings{At: time.Now()}
	if len(n.Hardware.BIOS) > 0 {
		manager, err := o.BIOSOf(n)
		if err == nil {
			s.BIOS, err = manager.BIOS(ctx)
		}
		s.BIOSProblem = o.problem(err)
	}
	if len(n.Hardware.Firmware) > 0 {
		err := errors.New("hardware.firmware needs a BMC")
		if n.BMC != nil {
			if lister, can := o.drivers.BMC(n).(bmc.FirmwareLister); can {
				s.Firmware, err = lister.Firmware(ctx)
			}
		}
		s.FirmwareProblem = o.problem(err)
	}
	return s
}

// rememberSettings keeps them for a watch, which reads them far less often than the rest.
func (o *Observer) rememberSettings(name string, s *fleet.Settings) {
	o.mu.Lock()
	defer o.mu.Unlock()
	seen := o.seen[name]
	seen.Settings = s
	o.seen[name] = seen
}
