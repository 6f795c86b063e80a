package ipmi

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	controls = map[bmc.Action]byte{bmc.Off: 0, bmc.On: 1, bmc.Cycle: 2, bmc.Soft: 5}
	// IPMI has one device for all network boots, so the firmware's own order decides between PXE and HTTP.
	bootDevices = map[bmc.Device]byte{bmc.PXE: 0x04, bmc.HTTP: 0x04, bmc.Disk: 0x08, bmc.Setup: 0x18}
	// supermicro holds the enterprise numbers that its boards report.
	supermicro = []uint32{10876, 47488}
)

const (
	optionTimer, keepOnTimeout = 3, 0x08
	optionFlags                = 5
	flagValid, flagUEFI        = 0x80, 0x20
	supermicroUEFIDisk         = 0x24
)

// Power reads the power.
func (c *controller) Power(ctx context.Context) (fleet.Power, error) {
	power := fleet.PowerUnknown
	err := c.call(ctx, func(ctx context.Context) (err error) {
		power, err = c.power(ctx)
		return err
	})
	return power, err
}

func (c *controller) power(ctx context.Context) (fleet.Power, error) {
	reply, err := c.do(ctx, chassisStatus)
	switch {
	case err != nil:
		return fleet.PowerUnknown, err
	case len(reply) == 0:
		return fleet.PowerUnknown, fault.Errorf(fault.Transient, "BMC %s sent an empty power report", c.name)
	case reply[0]&1 != 0:
		return fleet.PowerOn, nil
	}
	return fleet.PowerOff, nil
}

// SetPower changes the power. A cycle starts a machine that is off, which not every BMC would do.
func (c *controller) SetPower(ctx context.Context, action bmc.Action) error {
	if _, ok := controls[action]; !ok {
		return fault.Errorf(fault.Permanent, "unknown power action %q", action)
	}
	return c.call(ctx, func(ctx context.Context) error {
		if action == bmc.On || action == bmc.Off {
			return c.switchPower(ctx, action)
		}
		// Reading the power also checks that the session is alive. That matters because a power cycle is sent only
		// once.
		power, err := c.power(ctx)
		switch {
		case err != nil:
			return err
		case action == bmc.Cycle && power == fleet.PowerOn:
			_, err = c.do(ctx, cyclePower, controls[action])
			return err
		case action == bmc.Cycle:
			return c.switchPower(ctx, bmc.On)
		case power == fleet.PowerOff:
			return nil // on some boards, a press of the button would start it
		}
		return c.switchPower(ctx, action)
	})
}

// switchPower treats a refusal as success if the power is already in the wanted state.
func (c *controller) switchPower(ctx context.Context, action bmc.Action) error {
	_, err := c.do(ctx, changePower, controls[action])
	if refused(err) {
		if power, readErr := c.power(ctx); readErr == nil && (power == fleet.PowerOn) == (action == bmc.On) {
			return nil
		}
	}
	return err
}

// SetBoot chooses the device for the next boot only.
func (c *controller) SetBoot(ctx context.Context, device bmc.Device) error {
	selector, ok := bootDevices[device]
	if !ok {
		return fault.Errorf(fault.Permanent, "unknown boot device %q", device)
	}
	flags := byte(flagValid)
	if c.uefi {
		flags |= flagUEFI
	}
	return c.call(ctx, func(ctx context.Context) error {
		if c.uefi && device == bmc.Disk {
			id, err := c.do(ctx, deviceID)
			if err != nil && !notSupported(err) {
				return err
			}
			if len(id) >= 10 && slices.Contains(supermicro, le.Uint32(id[6:])&0xFFFFF) {
				selector = supermicroUEFIDisk
			}
		}
		// An override lapses after 60 s unless this timer is stopped, which not every BMC allows.
		if _, err := c.do(ctx, setBootOption, optionTimer, keepOnTimeout); err != nil && !refused(err) {
			return err
		}
		_, err := c.do(ctx, setBootOption, optionFlags, flags, selector, 0, 0, 0)
		return err
	})
}

// Identify switches the identify light. Where a BMC can't leave it on, it is lit for 255 s.
func (c *controller) Identify(ctx context.Context, on bool) error {
	var seconds, force byte
	if on {
		seconds, force = 255, 1
	}
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.do(ctx, setLamp, seconds, force)
		if refused(err) {
			_, err = c.do(ctx, setLamp, seconds)
		}
		return err
	})
}
