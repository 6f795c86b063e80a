package tui

import (
	"testing"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

func (f *fakeEngine) measure(name string, celsius, watts float64) {
	f.set(name, func(n *fleet.Node) {
		n.Seen.Host.Kernel = "6.1.0-18-amd64"
		n.Hardware = &fleet.Hardware{
			Product: fleet.Product{Vendor: "Acme", Model: "PowerBox R640", Serial: "SN-" + name},
			Sensors: []fleet.Sensor{
				{Name: "Inlet", Unit: "C", Value: new(21.0)}, {Name: "CPU", Unit: "C", Value: &celsius},
				{Name: "PS1 Input", Unit: "W", Value: new(watts / 2)}, {Name: "PS2 Input", Unit: "W", Value: new(watts / 2)},
				{Name: "PS1 Output", Unit: "W", Value: new(watts / 3)}, {Name: "CPU Power", Unit: "W", Value: new(40.0)},
			},
		}
	})
}

func TestAtEightyColumnsTheCauseIsCutLast(t *testing.T) {
	f := newFake(t, smallRack)
	f.fail("w01", "install packages: exit 100: no space left on device")
	f.fail("w02", "install the packages that the monitoring needs: exit 100: no space left on device")
	f.fail("w03", "SSH 192.0.2.13:22: the login of root was rejected. If it needs a key, set ssh.key in the inventory")
	f.set("w01", func(n *fleet.Node) {
		n.Record.Note, n.Seen.At = &fleet.Note{Text: "ask Ana"}, time.Now().Add(-3*time.Hour)
	})
	sitDown(t, f).sees(
		"w01 ✗ error install packages: exit 100: no space left on device",
		"w02 ✗ error install the packages that the…: no space left on device",
		"w03 ✗ error on - SSH: the login of root was rejected w04 ● ready on -")
}

func TestAWideWindowShowsTheHardware(t *testing.T) {
	f := newLoneFake(t, smallRack)
	f.measure("cp1", 48, 200)
	f.measure("cp2", 71, 200)
	f.set("cp2", func(n *fleet.Node) {
		n.Record.Holds = []fleet.Hold{{Kind: fleet.HoldDrain, When: time.Now().Add(-73 * time.Hour)}}
	})
	o := sitDown(t, f)
	o.resizes(160, 50)
	o.sees("RACK FOR TEMP MODEL SERIAL KERNEL", "cp2 ■ held on - a1 3d 71 C PowerBox R640 SN-cp2 6.1.0-18-amd64",
		"cp1 ● ready on - a1 - 48 C") // nothing says how long it was ready before the console opened
	f.cutPower("cp1")
	o.sees("cp1 ▲ unhealthy off - a1 <1m")
}

func TestChoosingColumns(t *testing.T) {
	f := newFake(t, smallRack)
	f.measure("cp1", 48, 200)
	f.measure("w02", 71, 300)
	o := sitDown(t, f, columnsVariable+"=temp,serial")
	o.sees("STATE TEMP SERIAL STEP", "cp1 ● ready 48 C SN-cp1")
	o.types("ooo")
	o.sees("TEMP↓ SERIAL STEP OR REASON w02")
	o.types(":columns" + enter + "wa" + tab)
	o.sees(":columns temp serial watts")
	o.types(enter)
	o.sees("w02 ● ready 71 C SN-w02 300 W")
	o.types(":columns colour")
	o.sees(`there is no column "colour"`)
	o.types(eraseLine + "columns model kernel bmc" + enter)
	o.sees("The window has no room for: bmc")
	o.types(":columns auto" + enter)
	o.sees("STATE POWER MEMBER STEP")
}

func TestANodeHasOneGlyphInEveryView(t *testing.T) {
	f := newClustered(t)
	f.facts = map[string]fleet.Facts{}
	f.set("cp2", func(n *fleet.Node) { n.Hardware = &fleet.Hardware{Alerts: []string{"Fan 1: stopped"}} })
	o := sitDown(t, f)
	o.sees("cp2 ▲ ready")
	o.types("2")
	o.sees("│ ▲ cp2")
	o.types("3")
	o.sees("▲ cp2 voter voter")
	o.types("4")
	o.sees("▲ cp2 not read")
	o.types("j" + enter)
	o.sees("State ▲ ready")
}

const slotted = `
defaults: {bmc: {user: admin, password: secret}}
nodes:
  - {name: "a[1-2]", bmc: "198.51.100.[1-2]", rack: r1, slot: "[1-2]"}
  - {name: top, bmc: 198.51.100.3, rack: r1, slot: 5}
  - {name: "b[1-2]", bmc: "198.51.100.[4-5]", rack: r2, slot: 2}
  - {name: spare, bmc: 198.51.100.6, rack: r2}
`

func TestRacksStandAsTheyDoInTheRoom(t *testing.T) {
	f := newFake(t, slotted)
	f.set("top", func(n *fleet.Node) {
		n.Record.Phase, n.Seen.BMC.Problem = fleet.PhaseNew, silence // its state doesn't tell
	})
	o := sitDown(t, f)
	o.types("2")
	o.sees("▲ 1 ┐", "│ 5 ▲ top BMC ✗ │ │ 5 │ │ 4 │ │ 4 │ │ 3 │ │ 3 │ │ 2 ● a2 │ │ 2 ● b1 │ │ 2 │ │ 2 ● b2 │ "+
		"│ 1› ● a1 │ │ 1 │ │ │ │ ● spare │")
	o.types("kk")
	o.sees("› ▲ top")
}

func TestColouringTheRacks(t *testing.T) {
	f := newFake(t, slotted)
	f.measure("a1", 48, 400)
	f.measure("a2", 85, 900)
	f.set("b1", func(n *fleet.Node) { n.Want.Steps, n.Want.Titles = []string{"new"}, []string{"a new step"} })
	o := sitDown(t, f)
	o.types("2t")
	o.sees("By temperature", "▇ 80 C or more", "─ 85 C ┐", "a1 48 C", "a2 85 C", "top ?")
	o.types("t")
	o.sees("By power", "─ 1.3 kW ┐", "a2 900 W")
	o.types("1:colour d" + tab + enter)
	o.sees("By drift", "─ 1 drift ┐", "b1 drift")
}
