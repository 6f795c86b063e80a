package redfish

import (
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// controller is one system of a service. It only gathers the parts, none of which knows of another.
type controller struct {
	*machine
	powerControl
	bootControl
	biosControl
	mediaControl
	lightControl
	sensorReader
	logReader
	hardwareReader
	restarter
	accountOpener
}

// Callers find these by type assertion. If two parts had a method of one name, the controller would silently lack it.
var _ interface {
	bmc.AccountOpener
	bmc.BIOSManager
	bmc.BootChecker
	bmc.CertificateReader
	bmc.FirmwareLister
	bmc.LogClearer
	bmc.MediaDrive
	bmc.NetbootChecker
	bmc.PartLister
	bmc.Restarter
	bmc.Surveyor
} = (*controller)(nil)

func newController(s *service, node *inventory.Node, systemPath string) *controller {
	c := &client{service: s, password: node.BMC.Password, previous: node.BMC.PreviousPassword, timeouts: node.Timeouts}
	m := &machine{client: c, given: systemPath}
	return &controller{
		machine:        m,
		powerControl:   powerControl{m},
		bootControl:    bootControl{machine: m, uefi: node.Firmware == inventory.UEFI},
		biosControl:    biosControl{machine: m},
		mediaControl:   mediaControl{m},
		lightControl:   lightControl{m},
		sensorReader:   sensorReader{machine: m},
		logReader:      logReader{machine: m},
		hardwareReader: hardwareReader{m},
		restarter:      restarter{m},
		accountOpener:  accountOpener{m},
	}
}
