package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// An order is a way to sort the table. Nodes that are equal in it stay in the inventory's order.
type order struct {
	column string // empty for the inventory's own
	key    func(nodeRow) sortKey
}

// A sortKey goes by its text, and then by its number. It is worked out once for each node, as some take a while.
type sortKey struct {
	text   string
	number float64
}

var orders = []order{
	{},
	{"state", func(s nodeRow) sortKey { return sortKey{number: float64(page.Urgency(s.Node))} }},
	{"node", func(s nodeRow) sortKey { return sortKey{text: s.Name} }},
	{"power", func(s nodeRow) sortKey { return sortKey{text: string(s.Seen.Power)} }},
	{"member", func(s nodeRow) sortKey { return sortKey{text: string(s.Membership)} }},
	{"rack", func(s nodeRow) sortKey { return sortKey{text: s.def.Rack} }},
	{"group", func(s nodeRow) sortKey { return sortKey{text: s.def.Group} }},
	{"address", func(s nodeRow) sortKey { return sortKey{text: s.def.Address} }},
	{"for", func(s nodeRow) sortKey { return sortKey{number: -float64(s.stay().Since.UnixMicro())} }},
	{"temp", func(s nodeRow) sortKey { return sortKey{number: -celsius(s)} }},
	{"watts", func(s nodeRow) sortKey { return sortKey{number: -watts(s)} }},
	{"model", func(s nodeRow) sortKey { return sortKey{text: overview.Model(s.Node)} }},
	{"serial", func(s nodeRow) sortKey { return sortKey{text: overview.Serial(s.Node)} }},
	{"kernel", func(s nodeRow) sortKey { return sortKey{text: s.Seen.Host.Kernel} }},
	{"slot", func(s nodeRow) sortKey { return sortKey{s.def.Rack, float64(s.def.Slot)} }},
	{"bmc", func(s nodeRow) sortKey { return sortKey{text: page.BMCHost(s.def)} }},
}

// sort gives the nodes' places in the inventory, in this order.
func (o order) sort(s work.State) []int {
	places := make([]int, len(s.Snapshot.Nodes))
	for i := range places {
		places[i] = i
	}
	if o.key == nil {
		return places
	}
	keys := make([]sortKey, len(places))
	for i := range keys {
		keys[i] = o.key(rowOf(s, i))
	}
	slices.SortFunc(places, func(i, j int) int {
		return cmp.Or(natural(keys[i].text, keys[j].text), cmp.Compare(keys[i].number, keys[j].number), i-j)
	})
	return places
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

// digits counts those that the text begins with.
func digits(text string) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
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
