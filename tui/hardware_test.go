package tui

import (
	"testing"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestAnAlertShowsBesideTheState(t *testing.T) {
	f := newFake(t, smallRack)
	var h *fleet.Hardware
	for _, value := range []float64{61.5, 97} {
		h = h.Next(fleet.Hardware{
			At: time.Now(), Product: fleet.Product{Vendor: "Acme", Model: "R1", Serial: "S1"},
			Sensors: []fleet.Sensor{{Name: "CPU Temp", Value: &value, Unit: "C", Severity: fleet.SeverityCritical}},
			Events:  []fleet.BMCEvent{{Source: "PSU 2", Message: "input lost", Severity: fleet.SeverityCritical}},
		})
	}
	f.fail("w01", "the disk is full")
	for _, name := range []string{"cp2", "w01"} {
		f.set(name, func(n *fleet.Node) { n.Hardware = h })
	}
	o := sitDown(t, f)
	o.sees("cp2 ● ready on - ▲ alert: CPU Temp: 97 C", "w01 ✗ error on - ▲ alert · the disk is full")
	o.types("/alert" + enter + enter)
	o.sees("State ● ready", "Alert ▲ CPU Temp: 97 C", "Model Acme R1, serial S1")
	o.types("G")
	o.sees("✗ CPU Temp 97 C ▁▇", "✗ no time PSU 2: input lost")
}
