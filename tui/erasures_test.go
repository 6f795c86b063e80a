package tui

import (
	"testing"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestThePaletteShowsErasures(t *testing.T) {
	f := newFake(t, smallRack)
	for _, e := range []fleet.Erasure{
		{Node: "cp1", Serial: "S1\x1b[2J", Size: 1 << 30, Method: "nvme-format", Verified: true},
		{Node: "cp1", Serial: "S2", Size: 1 << 30, Reason: "it is frozen"},
	} {
		f.history = append(f.history, fleet.Entry{Node: e.Node, Erasure: &e})
	}
	o := sitDown(t, f)
	o.sees("cp1 ● ready")
	o.types(":erasures" + enter)
	o.sees("Erasures cp1", "cp1: disk S1 (", "was erased by nvme-format, and verified", "is NOT erased: it is frozen")
}
