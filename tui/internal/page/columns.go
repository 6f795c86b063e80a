package page

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

type column struct {
	title string
	width int
	cell  func(Page, Row) string
}

// Columns is the table's layout: the node, its state, any others, and the cause. It changes only with the inventory,
// the window, or a longer model, serial or kernel than any before, so nothing shifts as nodes change.
type Columns []column

// Has reports whether the column of that title, in any case, is among them.
func (cs Columns) Has(title string) bool {
	return slices.ContainsFunc(cs, func(c column) bool { return strings.EqualFold(c.title, title) })
}

// Chosen names those that an operator may choose.
func (cs Columns) Chosen() (names []string) {
	for _, c := range cs[fixedColumns : len(cs)-1] {
		names = append(names, strings.ToLower(c.title))
	}
	return names
}

const (
	gutter = 3 // the cursor, the mark and a space
	gap    = "  "
	// fixedColumns are the node and its state.
	fixedColumns = 2
	// roomy is how much the cause keeps before a column that nobody chose may take any of it, and cramped before
	// any may.
	roomy, cramped = 44, 16
)

// ColumnNames are the columns that can be chosen, in the order in which a wider window adds them.
var ColumnNames = strings.Fields("power member rack for temp model serial kernel address group slot watts bmc")

// unasked is how many of ColumnNames may show without being chosen, and narrow how many do in any window.
const unasked, narrow = 10, 2

// Layout takes the chosen columns, as far as they fit. With chosen nil, it takes those that suit the width.
func Layout(inv *inventory.Inventory, seen overview.Widths, chosen []string, width int) Columns {
	names := inventoryColumn(inv, "NODE", width/3, func(n *inventory.Node) string { return n.Name })
	names.width = max(names.width, len(names.title))
	columns := Columns{names, {"STATE", 14, stateCell}}
	left := width - gutter - names.width - 14 - 2*len(gap)
	automatic := chosen == nil
	if automatic {
		chosen = ColumnNames[:unasked]
	}
	for i, name := range chosen {
		c, keep := namedColumn(inv, seen, name), cramped
		if automatic && c.width == 0 {
			continue
		}
		if automatic && i >= narrow {
			keep = roomy
		}
		c.width = max(c.width, len(c.title))
		if rest := left - c.width - len(gap); rest >= keep {
			columns, left = append(columns, c), rest
		}
	}
	return append(columns, column{title: "STEP OR REASON", width: left})
}

// namedColumn has no width if no node has anything to show there.
func namedColumn(inv *inventory.Inventory, seen overview.Widths, name string) column {
	title := strings.ToUpper(name)
	live := func(width int, text func(*fleet.Node) string) column {
		return column{title, width, func(_ Page, r Row) string { return fleet.Clean(text(r.Node)) }}
	}
	switch name {
	case "power":
		return column{title, 5, powerCell}
	case "member":
		return column{title, 7, memberCell}
	case "for":
		return column{title, 4, stayCell}
	case "temp":
		return column{title, seen.Temperature, temperatureCell}
	case "watts":
		return column{title, 6, wattsCell}
	case "model":
		return live(min(seen.Model, 22), overview.Model)
	case "serial":
		return live(min(seen.Serial, 20), overview.Serial)
	case "kernel":
		return live(min(seen.Kernel, 22), func(n *fleet.Node) string { return n.Seen.Host.Kernel })
	case "rack":
		return inventoryColumn(inv, title, 12, func(n *inventory.Node) string { return n.Rack })
	case "group":
		return inventoryColumn(inv, title, 12, func(n *inventory.Node) string { return n.Group })
	case "slot":
		return inventoryColumn(inv, title, 4, func(n *inventory.Node) string { return slotText(n.Slot) })
	case "bmc":
		return inventoryColumn(inv, title, 39, BMCHost)
	}
	return inventoryColumn(inv, title, 39, func(n *inventory.Node) string { return n.Address })
}

func inventoryColumn(inv *inventory.Inventory, title string, limit int, text func(*inventory.Node) string) column {
	c := column{title: title, cell: func(_ Page, r Row) string { return fleet.Clean(text(r.Def)) }}
	for _, n := range inv.Nodes {
		c.width = max(c.width, style.Width(text(n)))
	}
	c.width = min(c.width, limit)
	return c
}

// BMCHost is the host and port of a node's BMC, or "".
func BMCHost(n *inventory.Node) string {
	if n.BMC == nil {
		return ""
	}
	_, address, _ := strings.Cut(n.BMC.Address, "://")
	host, _, _ := strings.Cut(address, "/")
	return host
}

func slotText(slot int) string {
	if slot == 0 {
		return ""
	}
	return fmt.Sprint(slot)
}

func stateCell(p Page, r Row) string {
	glyph, glyphStyle := p.glyph(r.Node)
	state := overview.Shown(r.Node)
	_, textStyle := p.badge(state)
	return glyphStyle.Render(glyph) + " " + textStyle.Render(string(state))
}

// stayCell counts in minutes, so that an idle screen seldom changes.
func stayCell(p Page, r Row) string {
	switch d := p.Now.Sub(r.Stay.Since); {
	case r.Stay.AtLeast && d < time.Minute:
		return p.Faint.Render("-")
	case r.Stay.AtLeast:
		return p.Faint.Render(">" + style.Roughly(d))
	case d < time.Minute:
		return "<1m"
	default:
		return style.Roughly(d)
	}
}

func temperatureCell(p Page, r Row) string {
	celsius, severity, known := overview.Temperature(r.Node)
	switch {
	case !known:
		return ""
	case severity == fleet.SeverityCritical:
		return p.Bad.Render(rounded(celsius, "C"))
	case severity == fleet.SeverityWarning:
		return p.Warn.Render(rounded(celsius, "C"))
	}
	return rounded(celsius, "C")
}

func wattsCell(_ Page, r Row) string {
	if watts, known := overview.Watts(r.Node); known {
		return rounded(watts, "W")
	}
	return ""
}

func rounded(value float64, unit string) string { return fmt.Sprintf("%.0f %s", value, unit) }
