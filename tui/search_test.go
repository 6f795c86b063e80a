package tui

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

const up, down = "\x1b[A", "\x1b[B"

func TestFindingANodeByWhatIsOnItsLabel(t *testing.T) {
	f := newFake(t, smallRack+`  - {name: db, mac: "3c:ec:ef:a1:b2:07", bmc: "203.0.113.9"}`)
	f.set("w02", func(n *fleet.Node) { n.Record.Identity.Serial = "7XK2M33" })
	f.set("w03", func(n *fleet.Node) {
		n.Hardware = &fleet.Hardware{Product: fleet.Product{Vendor: "Acme", Model: "R640"}}
	})
	o := sitDown(t, f)
	for word, want := range map[string]string{
		"7xk2m": "w02 ● ready on - serial 7XK2M33", "r640": "w03 ● ready on - model Acme R640",
		"203.0.113.9": "db ● ready on - BMC 203.0.113.9", "B2:07": "db ● ready on - MAC 3c:ec:ef:a1:b2:07",
		"3C-EC-EF-A1-B2-07": "› db", "3cec.efa1.b207": "› db", "3CECEFA1B207": "› db",
	} {
		o.types("/" + word + enter)
		o.sees("/"+word+" (1 of 8)", want)
		o.types(esc + "g")
		o.sees("› cp1")
	}
	o.types("/a1" + enter) // a rack, although a MAC has it too
	o.sees("/a1 (3 of 8)")
}

func TestPlanAndApplyTakeWhatTheFilterShows(t *testing.T) {
	f := newFake(t, smallRack)
	f.fail("w02", "broken")
	f.fail("w03", "broken")
	o := sitDown(t, f)
	o.types("/error" + enter)
	o.sees("p plan 2 shown a apply 2 shown", "› w02")
	o.types("p")
	o.sees("Targets w[02-03] (2 nodes) Filter /error shows these, 2 of 7")
	o.types(esc + "g")
	f.set("w02", func(n *fleet.Node) { n.Record.Fault = nil }) // its row stays, for the cursor's sake
	o.sees("› w02 ● ready", "a apply 1 shown")
	o.types("a")
	o.sees("[y/N]")
	o.types("y")
	assert.Equal(t, []string{"w03"}, f.nextRun(t).plan.Request.Select.Names)

	o.types("/zz" + enter + "a")
	o.sees("apply: no node matches the filter")
	o.types(":apply --plan" + enter)
	o.sees("can't: no node matches the filter")
	requests, _, _ := f.calls()
	assert.Len(t, requests, 2)
}

func TestThePaletteCompletesNamesAndRemembers(t *testing.T) {
	o := sitDown(t, newFake(t, smallRack))
	o.types(":drain cp1,w" + tab)
	o.sees("tab w01 w02 w03 w04", ":drain cp1,w0 ")
	o.types("3 --plan" + enter)
	o.sees("Targets cp1,w03")
	o.types(esc + "xc" + tab + "2 -- uptime")
	o.sees(":exec cp2 -- uptime")
	o.types(enter)
	o.sees("$ uptime")
	o.types(esc + ":racks" + enter + ":" + up)
	o.sees(":racks")
	o.types(up + up + up)
	o.sees(":drain cp1,w03 --plan")
	o.types(down)
	o.sees(":exec cp2 -- uptime")
	o.types(esc + "1")
	o.sees("› cp1 ● ready")
	o.types("x" + up) // only commands
	o.sees(":exec cp2 -- uptime")
}

func TestHelpOpensOnTenThings(t *testing.T) {
	o := sitDown(t, newFake(t, smallRack))
	o.types("?")
	for _, thing := range firstThings {
		o.sees(thing.keys + " " + thing.does)
	}
	o.sees("✗ needs a person")
	o.types(pageDown)
	o.sees("X :teardown")
}
