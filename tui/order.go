package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/page"
)

// An order is a way to sort the table. Nodes that are equal in it stay in the inventory's order.
type order struct {
	column  string // empty for the inventory's own
	compare func(a, b nodeRow) int
}

var orders = []order{
	{},
	{"state", func(a, b nodeRow) int { return page.Urgency(a.Node) - page.Urgency(b.Node) }},
	{"node", func(a, b nodeRow) int { return natural(a.Name, b.Name) }},
	{"power", func(a, b nodeRow) int { return cmp.Compare(a.Seen.Power, b.Seen.Power) }},
	{"member", func(a, b nodeRow) int { return cmp.Compare(a.Membership, b.Membership) }},
	{"rack", func(a, b nodeRow) int { return natural(a.def.Rack, b.def.Rack) }},
	{"group", func(a, b nodeRow) int { return natural(a.def.Group, b.def.Group) }},
	{"address", func(a, b nodeRow) int { return natural(a.def.Address, b.def.Address) }},
	{"for", func(a, b nodeRow) int { return b.stay().Since.Compare(a.stay().Since) }},
	{"temp", func(a, b nodeRow) int { return cmp.Compare(celsius(b), celsius(a)) }},
	{"watts", func(a, b nodeRow) int { return cmp.Compare(watts(b), watts(a)) }},
	{"model", func(a, b nodeRow) int { return natural(overview.Model(a.Node), overview.Model(b.Node)) }},
	{"serial", func(a, b nodeRow) int { return natural(overview.Serial(a.Node), overview.Serial(b.Node)) }},
	{"kernel", func(a, b nodeRow) int { return natural(a.Seen.Host.Kernel, b.Seen.Host.Kernel) }},
	{"slot", func(a, b nodeRow) int { return cmp.Or(natural(a.def.Rack, b.def.Rack), a.def.Slot-b.def.Slot) }},
	{"bmc", func(a, b nodeRow) int { return natural(page.BMCHost(a.def), page.BMCHost(b.def)) }},
}

func celsius(s nodeRow) float64 {
	value, _, _ := overview.Temperature(s.Node)
	return value
}

func watts(s nodeRow) float64 {
	value, _ := overview.Watts(s.Node)
	return value
}

// natural compares runs of digits by their value, so that w2 comes before w10.
func natural(a, b string) int {
	digits := func(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
	for a != "" && b != "" {
		i, j := digits(a), digits(b)
		if i == 0 || j == 0 {
			if a[0] != b[0] {
				return cmp.Compare(a[0], b[0])
			}
			a, b = a[1:], b[1:]
			continue
		}
		x, y := strings.TrimLeft(a[:i], "0"), strings.TrimLeft(b[:j], "0")
		if c := cmp.Or(len(x)-len(y), cmp.Compare(x, y)); c != 0 {
			return c
		}
		a, b = a[i:], b[j:]
	}
	return len(a) - len(b)
}

// nextOrder sorts by the next column that is on the screen.
func (l *nodeList) nextOrder(m *model) {
	for l.order = (l.order + 1) % len(orders); l.order > 0 && !l.columns.layOut(m).Has(orders[l.order].column); {
		l.order = (l.order + 1) % len(orders)
	}
	l.reversed = false
	l.refresh(m)
}

func (l *nodeList) reverse(m *model) {
	l.reversed = !l.reversed
	l.refresh(m)
}

func (l *nodeList) sort() {
	if compare := orders[l.order].compare; compare != nil {
		slices.SortStableFunc(l.rows, compare)
	}
	if l.reversed {
		slices.Reverse(l.rows)
	}
}
