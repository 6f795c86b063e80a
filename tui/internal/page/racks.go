package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Floor is where each rack and node is drawn. It depends on the inventory and the window alone, so
// nothing shifts as nodes change. Where all fits, racks are boxes of named nodes; otherwise a node is one glyph.
type Floor struct {
	// Spots are in the inventory's order.
	Spots []Spot
	// Height is how many lines the whole takes, and CellWidth how many cells a node.
	Height, CellWidth int

	racks   []*rack
	lines   [][]*rack // the racks on each line, from the left
	boxed   bool
	label   int // the width of a rack's name
	columns int
}

// Spot is a node's place on the floor.
type Spot struct{ X, Y int }

type rack struct {
	name    string
	nodes   []int // places in the inventory
	x, y    int
	rows    int
	counted *fleet.Snapshot
	trouble int
	tone    tone
}

// tallyWidth has room for a rack's count of nodes in trouble.
const tallyWidth = 7

// LayFloor places the racks side by side, in the order in which the inventory names them.
func LayFloor(inv *inventory.Inventory, width, height int) *Floor {
	f := &Floor{Spots: make([]Spot, len(inv.Nodes))}
	byName, most, names := map[string]*rack{}, 1, 0
	for i, n := range inv.Nodes {
		r := byName[n.Rack]
		if r == nil {
			r = &rack{name: cmp.Or(fleet.Clean(n.Rack), "no rack")}
			byName[n.Rack], f.racks = r, append(f.racks, r)
		}
		r.nodes = append(r.nodes, i)
		most, names, f.label = max(most, len(r.nodes)), max(names, style.Width(n.Name)),
			max(f.label, min(style.Width(r.name), 16))
	}
	f.boxed, f.CellWidth = true, max(names+style.Width("› ●  off "), f.label+tallyWidth+4)
	for f.columns = 1; f.columns*f.CellWidth+3 <= width; f.columns++ {
		f.place(width)
		if f.Height <= height {
			return f
		}
	}
	f.boxed, f.CellWidth, f.columns = false, 1, max(min(most, width-f.label-tallyWidth-4), 1)
	f.place(width)
	return f
}

func (f *Floor) place(width int) {
	blockWidth, left, top := f.label+f.columns+tallyWidth+3, f.label+1, 0
	if f.boxed {
		blockWidth, left, top = f.columns*f.CellWidth+3, 1, 1
	}
	f.lines = nil
	for band := range slices.Chunk(f.racks, max(width/blockWidth, 1)) {
		rows := 0
		for _, r := range band {
			rows = max(rows, (len(r.nodes)+f.columns-1)/f.columns)
		}
		for i, r := range band {
			r.x, r.y, r.rows = 1+i*blockWidth, len(f.lines), rows
			for j, node := range r.nodes {
				column, row := j%f.columns, j/f.columns
				if f.boxed { // down, as in a rack
					column, row = j/rows, j%rows
				}
				f.Spots[node] = Spot{r.x + left + column*f.CellWidth, r.y + top + row}
			}
		}
		f.lines = append(f.lines, slices.Repeat([][]*rack{band}, rows+2*top)...)
	}
	f.Height = len(f.lines)
}

// Cell is how the operator has singled a node out.
type Cell struct{ Cursor, Marked, Hidden bool }

// Floor draws some of the floor's lines.
func (p Page) Floor(f *Floor, first, count int, cell func(node int) Cell) []string {
	var lines []string
	for y := first; y < min(first+count, f.Height); y++ {
		var line strings.Builder
		for _, r := range f.lines[y] {
			r.count(p.Snapshot)
			if f.boxed {
				line.WriteString(" " + p.boxLine(f, r, y-r.y, cell))
			} else {
				line.WriteString(" " + p.stripLine(f, r, y-r.y, cell))
			}
		}
		lines = append(lines, line.String())
	}
	return lines
}

func (r *rack) count(snap *fleet.Snapshot) {
	if r.counted == snap {
		return
	}
	r.counted, r.trouble, r.tone = snap, 0, idle
	for _, i := range r.nodes {
		if t := trouble(snap.Nodes[i]); t > idle {
			r.trouble, r.tone = r.trouble+1, max(r.tone, t)
		}
	}
	if r.trouble > 1 && r.trouble == len(r.nodes) { // as when its power has failed
		r.tone = bad
	}
}

func trouble(n *fleet.Node) tone {
	switch {
	case n.State == fleet.Error, n.Hardware != nil && len(n.Hardware.Alerts) > 0:
		return bad
	case n.State == fleet.Unhealthy, n.State == fleet.Interrupted, n.State == fleet.Unmanaged:
		return warning
	}
	return idle
}

func (p Page) rackName(r *rack, width int) (name, tally string) {
	if r.trouble == 0 {
		return p.Bold.Render(style.Cut(r.name, width)), ""
	}
	_, textStyle := p.tone(r.tone)
	count := fmt.Sprint(r.trouble)
	if r.trouble > 1 && r.trouble == len(r.nodes) {
		count = "all"
	}
	return textStyle.Bold(true).Render(style.Cut(r.name, width)), p.toned(r.tone, count)
}

func (p Page) boxLine(f *Floor, r *rack, y int, cell func(int) Cell) string {
	_, frame := p.tone(r.tone)
	inner := f.columns * f.CellWidth
	switch y {
	case 0:
		name, tally := p.rackName(r, f.label)
		if tally != "" {
			tally = " " + tally + " "
		}
		return frame.Render("┌") + " " + name + " " +
			frame.Render(strings.Repeat("─", max(inner-style.Width(name+tally)-2, 0))) + tally + frame.Render("┐")
	case r.rows + 1:
		return frame.Render("└" + strings.Repeat("─", inner) + "┘")
	}
	var cells string
	for i := y - 1; i < len(r.nodes); i += r.rows {
		cells += p.namedCell(p.Snapshot.Nodes[r.nodes[i]], cell(r.nodes[i]), f.CellWidth)
	}
	return frame.Render("│") + style.Fit(cells, inner) + frame.Render("│")
}

func (p Page) namedCell(n *fleet.Node, c Cell, width int) string {
	glyph, textStyle := p.glyph(n)
	lead, power := "  ", ""
	if c.Marked {
		lead = "✓ "
	} else if c.Cursor {
		lead = "› "
	}
	if n.Seen.Power == fleet.PowerOff {
		power = " off"
	}
	name := style.Fit(fleet.Clean(n.Name), width-len(power)-5)
	switch {
	case c.Cursor:
		return p.Reverse.Render(lead + glyph + " " + name + power + " ")
	case c.Hidden:
		return p.Faint.Render(lead + "  " + name + strings.Repeat(" ", len(power)+1))
	case trouble(n) > idle:
		name = textStyle.Render(name)
	}
	return p.Accent.Bold(true).Render(lead) + textStyle.Render(glyph) + " " + name + p.Faint.Render(power) + " "
}

func (p Page) stripLine(f *Floor, r *rack, y int, cell func(int) Cell) string {
	var name, tally string
	if y == 0 {
		name, tally = p.rackName(r, f.label)
	}
	nodes := r.nodes[min(y*f.columns, len(r.nodes)):min((y+1)*f.columns, len(r.nodes))]
	// Neighbours that look alike are styled as one, which keeps a screen of thousands small and quick.
	type likeness struct {
		Cell
		state fleet.State
		tone  tone
	}
	like := func(i int) likeness { n := p.Snapshot.Nodes[i]; return likeness{cell(i), Shown(n), trouble(n)} }
	var cells strings.Builder
	for rest := nodes; len(rest) > 0; {
		first, run := like(rest[0]), 1
		for run < len(rest) && like(rest[run]) == first {
			run++
		}
		glyph, textStyle := p.glyph(p.Snapshot.Nodes[rest[0]])
		if first.Marked {
			glyph = "✓"
		} else if first.Hidden {
			glyph = " "
		}
		cells.WriteString(textStyle.Reverse(first.Cursor).Render(strings.Repeat(glyph, run)))
		rest = rest[run:]
	}
	return style.Fit(name, f.label) + " " + cells.String() + strings.Repeat(" ",
		f.columns-len(nodes)+1) + style.Fit(tally, tallyWidth)
}
