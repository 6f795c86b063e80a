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
	o.sees("cp2 ▲ ready on - alert: CPU Temp: 97 C", "w01 ✗ error on - the disk is full · alert: CPU")
	o.types("/alert" + enter + enter)
	o.sees("State ▲ ready", "Alert ▲ CPU Temp: 97 C", "Model Acme R1, serial S1")
	o.types("G")
	o.sees("✗ CPU Temp 97 C ▁▇", "✗ no time PSU 2: input lost")
}

func TestTheOddMachineComesFirst(t *testing.T) {
	f := newFake(t, smallRack)
	f.facts, f.bios = map[string]fleet.Facts{}, map[string]fleet.BIOS{}
	fit := func(name, model, version, threads string) {
		f.facts[name] = fleet.Facts{Vendor: "Acme", Model: model, Firmware: []fleet.Firmware{{Name: "BIOS", Version: version}}}
		if threads != "" {
			f.bios[name] = fleet.BIOS{Attributes: map[string]string{"LogicalProc": threads, "ServiceTag": name}}
		}
	}
	fit("cp1", "A1", "1.0", "Off")
	fit("cp2", "A1", "1.0", "Off")
	fit("w01", "R2", "2.19", "On")
	fit("w02", "R2", "2.19", "") // IPMI tells no settings, which is no difference
	fit("w03", "R2", "2.19", "On")
	fit("w04", "R2", "2.17", "Off")
	o := sitDown(t, f)
	o.types("4")
	o.sees("Acme R2 4 nodes, 1 odd › ● w04 BIOS firmware 2.17 2.19 (3 nodes) LogicalProc Off On (2 nodes) ● w01 like the others",
		"Acme A1 2 nodes, none odd", "● cp3 not read: its BMC is silent", "Firmware BIOS 2.17")
	o.types("b")
	o.sees("BIOS w04", "Odd LogicalProc: Off, where 2 others have On", "LogicalProc Off ServiceTag w04")
	o.types(esc + "j :")
	o.sees("Actions for w01")

	f.set("w04", func(*fleet.Node) { fit("w04", "R2", "2.19", "On") })
	o.types(esc + "\x12")
	o.sees("Acme R2 4 nodes, none odd")
	o.types("F")
	o.sees("Facts w01", "Model Acme R2")
}

func TestALargeFleetsHardwareIsReadOnlyOnRequest(t *testing.T) {
	o := sitDown(t, newFake(t, `nodes: [{name: "n[001-600]"}]`))
	o.types("4X")
	o.sees("Reading 600 nodes takes a while", "teardown: no node is chosen")
	o.types("/n00" + enter)
	o.sees("9 nodes, not compared")
	o.types(esc)
	o.sees("591 not read")
}
