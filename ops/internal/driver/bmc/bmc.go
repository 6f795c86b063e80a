// Package bmc says what rackhand asks of a management controller, whatever its protocol.
package bmc

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Action is a change of power.
type Action string

// The actions. Soft asks the operating system to shut down, which it may ignore.
const (
	On    Action = "on"
	Off   Action = "off"
	Soft  Action = "soft"
	Cycle Action = "cycle"
)

// Device is something to boot from.
type Device string

// The devices.
const (
	PXE   Device = "pxe"
	HTTP  Device = "http" // UEFI HTTP boot
	Disk  Device = "disk"
	Setup Device = "bios"
)

// Controller is one BMC. It is safe for concurrent use, logs in when first needed, and bounds each
// call (in Redfish, each request) by the node's BMC time-out.
// Its errors carry a fault.Kind. Once a login is rejected, every
// call returns that error and sends nothing, until ResetAuth.
type Controller interface {
	Monitor
	Power(ctx context.Context) (fleet.Power, error)
	// SetPower returns once the BMC has taken the command, which is before the change.
	// A Cycle is never carried out twice.
	SetPower(ctx context.Context, action Action) error
	// SetBoot chooses the device for the next boot only.
	SetBoot(ctx context.Context, device Device) error
	Identify(ctx context.Context, on bool) error
	// Identity returns the raw values; those that the BMC doesn't have are empty.
	Identity(ctx context.Context) (fleet.Identity, error)
	// ResetAuth allows one more login after a rejection, and ends any back-off.
	ResetAuth()
}

// Monitor is what a BMC knows of the machine's condition. Its calls are as a Controller's, except that
// the BMC time-out bounds each of their many requests and not the whole. Texts have been through fleet.Clean.
type Monitor interface {
	Product(ctx context.Context) (fleet.Product, error)
	// Sensors returns them in an order that is the same each time.
	Sensors(ctx context.Context) ([]fleet.Sensor, error)
	// Events returns the newest limit entries (0: all), oldest first.
	Events(ctx context.Context, limit int) ([]fleet.BMCEvent, error)
}

// NetbootChecker is a Controller that knows how the machine's firmware can boot from the network.
type NetbootChecker interface {
	// CheckHTTPBoot fails if the BMC says that it has no such boot device.
	CheckHTTPBoot(ctx context.Context) error
	// SecureBootOn reports whether the BMC says that the next boot will run only what is signed.
	SecureBootOn(ctx context.Context) (bool, error)
}

// BootChecker is a Controller that can tell, before a machine is switched off, that SetBoot would be refused.
type BootChecker interface {
	CheckBoot(ctx context.Context) error
}
