package sim

import (
	"context"
	"maps"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// bios is a machine's settings. Every machine has the attributes Mode and Other.
type bios struct{ settings, pending map[string]string }

func newBIOS() bios {
	return bios{map[string]string{"Mode": "first", "Other": "first"}, map[string]string{}}
}

// StageBIOS stages a change as somebody else would. Call it inside Accident.
func (m *Machine) StageBIOS(name, value string) { m.pending[name] = value }

func (m *Machine) applyBIOS() {
	if !m.DropsBIOSChanges {
		maps.Copy(m.settings, m.pending)
	}
	clear(m.pending)
}

func (c controller) BIOS(ctx context.Context) (b fleet.BIOS, err error) {
	err = c.p.ask(ctx, c.key(), c.reach(func(m *Machine) {
		b = fleet.BIOS{Attributes: maps.Clone(m.settings), Pending: maps.Clone(m.pending)}
		maps.DeleteFunc(b.Pending, func(name, value string) bool { return m.settings[name] == value })
	}))
	return b, err
}

func (c controller) CheckBIOS(ctx context.Context, _ map[string]string) ([]string, error) {
	return nil, c.p.ask(ctx, c.key(), c.reach(func(*Machine) {}))
}

func (c controller) StageBIOS(ctx context.Context, changes map[string]string) error {
	return c.p.change(ctx, c.key(), c.reach(func(m *Machine) {
		j := c.p.judge(c.node.Name, m, "stage BIOS settings")
		if !j.consent.has(m, is(plan.ActApplyBIOS)) {
			j.fail("nobody confirmed that")
		}
		j.w.noteStart(m, "BIOS "+changes["Mode"])
		maps.Copy(m.pending, changes)
	}))
}

// judgeBIOS checks that a machine whose change is reported as done has the settings.
func (w *World) judgeBIOS(p *Process, name string, m *Machine) {
	want := p.loop.Inventory.Node(name).Hardware.BIOS
	if p.consent.has(m, is(plan.ActApplyBIOS)) && m.settings["Mode"] != want["Mode"] {
		w.violate("%s is reported as done, and its BIOS has %v", name, m.settings)
	}
}
