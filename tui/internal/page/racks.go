package page

import (
	"fmt"
	"strings"
	"weak"

	"github.com/charmbracelet/lipgloss"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Cell is how the operator has singled a node out.
type Cell struct{ Cursor, Marked, Hidden bool }

// Racks draws a floor.
type Racks struct {
	Page  Page
	Floor *Floor
	Tint  Tint
	// Cell is asked of a node by its place in the inventory.
	Cell func(node int) Cell
}

// A tally sums up a rack's nodes, in one snapshot and by one tint.
type tally struct {
	// of is weak, or each rack that has left the screen would keep a snapshot in memory.
	of        weak.Pointer[fleet.Snapshot]
	tint      Tint
	trouble   int
	tone      tone
	level     level
	sum, most float64
}

// Lines draws some of the floor's lines.
func (d Racks) Lines(first, count int) []string {
	var lines []string
	for y := first; y < min(first+count, d.Floor.Height); y++ {
		var line strings.Builder
		for _, r := range d.Floor.lines[y] {
			d.count(r)
			if d.Floor.boxed {
				line.WriteString(" " + d.boxLine(r, y-r.y))
			} else {
				line.WriteString(" " + d.stripLine(r, y-r.y))
			}
		}
		lines = append(lines, line.String())
	}
	return lines
}

func (d Racks) count(r *rack) {
	snap := d.Page.Snapshot
	t := tally{of: weak.Make(snap), tint: d.Tint}
	if r.tally.of == t.of && r.tally.tint == t.tint {
		return
	}
	for _, at := range r.cells {
		if at.node == empty {
			continue
		}
		n := snap.Nodes[at.node]
		if tone := trouble(n); tone > idle {
			t.trouble, t.tone = t.trouble+1, max(t.tone, tone)
		}
		level, value := d.Tint.measure(d.Page, n)
		t.level, t.sum, t.most = max(t.level, level), t.sum+value, max(t.most, value)
	}
	if t.trouble > 1 && t.trouble == r.size { // as when its power has failed
		t.tone = bad
	}
	r.tally = t
}

func (d Racks) heading(r *rack) (name, total string) {
	p, t := d.Page, r.tally
	name, nameStyle := style.Cut(r.name, d.Floor.label), p.Bold
	if t.trouble > 0 {
		_, nameStyle = p.tone(t.tone)
		total = p.toned(t.tone, fmt.Sprint(t.trouble))
	}
	if t.trouble > 1 && t.trouble == r.size {
		total = p.toned(t.tone, "all")
	}
	if d.Tint != ByState {
		total = style.Cut(d.Tint.total(t), tallyWidth)
	}
	return nameStyle.Bold(true).Render(name), total
}

func (d Racks) boxLine(r *rack, y int) string {
	_, frame := d.Page.tone(r.tally.tone)
	inner := d.Floor.columns * d.Floor.CellWidth
	switch y {
	case 0:
		name, total := d.heading(r)
		if total != "" {
			total = " " + total + " "
		}
		return frame.Render("┌") + " " + name + " " +
			frame.Render(strings.Repeat("─", max(inner-style.Width(name+total)-2, 0))) + total + frame.Render("┐")
	case r.rows + 1:
		return frame.Render("└" + strings.Repeat("─", inner) + "┘")
	}
	var cells string
	for i := y - 1; i < len(r.cells); i += r.rows {
		slot := d.Page.Faint.Render(fmt.Sprintf("%*s", d.Floor.slotWidth, slotText(r.cells[i].slot)))
		cells += style.Fit(slot+d.namedCell(r.cells[i].node), d.Floor.CellWidth)
	}
	return frame.Render("│") + style.Fit(cells, inner) + frame.Render("│")
}

func (d Racks) namedCell(node int) string {
	if node == empty {
		return ""
	}
	p, n, c := d.Page, d.Page.Snapshot.Nodes[node], d.Cell(node)
	glyph, glyphStyle := p.glyph(n)
	lead, tag, nameStyle, tagStyle := "  ", "", p.Plain, p.Faint
	if c.Marked {
		lead = "✓ "
	} else if c.Cursor {
		lead = "› "
	}
	if trouble(n) > idle {
		nameStyle = glyphStyle
	}
	switch {
	case d.Tint != ByState:
		level, value := d.Tint.measure(p, n)
		tag, nameStyle = d.Tint.tag(level, value), d.Tint.style(p, level)
		tagStyle = nameStyle
	case overview.BMCDown(n):
		tag, tagStyle = "BMC ✗", glyphStyle
	case n.Seen.Power == fleet.PowerOff:
		tag = "off"
	}
	tag = fmt.Sprintf(" %*s", tagWidth, style.Cut(tag, tagWidth))
	name := style.Fit(fleet.Clean(n.Name), d.Floor.CellWidth-d.Floor.slotWidth-tagWidth-6)
	switch {
	case c.Cursor:
		return p.Reverse.Render(lead + glyph + " " + name + tag + " ")
	case c.Hidden:
		return p.Faint.Render(lead + "  " + name)
	}
	return p.Accent.Bold(true).Render(lead) + glyphStyle.Render(glyph) + " " + nameStyle.Render(name) +
		tagStyle.Render(tag)
}

// A likeness is all that decides how a place in a strip looks.
type likeness struct {
	Cell
	state fleet.State
	tone  tone
	level level
}

func (d Racks) likeness(at place) likeness {
	if at.node == empty {
		return likeness{Cell: Cell{Hidden: true}}
	}
	n := d.Page.Snapshot.Nodes[at.node]
	level, _ := d.Tint.measure(d.Page, n)
	return likeness{d.Cell(at.node), overview.Shown(n), trouble(n), level}
}

// stripGlyph gives a tint's bar to all but the nodes in trouble.
func (d Racks) stripGlyph(at place, like likeness) (glyph string, textStyle lipgloss.Style) {
	if at.node == empty {
		return " ", d.Page.Plain
	}
	glyph, textStyle = d.Page.glyph(d.Page.Snapshot.Nodes[at.node])
	if d.Tint != ByState && like.tone == idle {
		glyph, textStyle = like.level.bar(), d.Tint.style(d.Page, like.level)
	}
	if like.Marked {
		glyph = "✓"
	} else if like.Hidden {
		glyph = " "
	}
	return glyph, textStyle.Reverse(like.Cursor)
}

func (d Racks) stripLine(r *rack, y int) string {
	var name, total string
	if y == 0 {
		name, total = d.heading(r)
	}
	columns := d.Floor.columns
	places := r.cells[min(y*columns, len(r.cells)):min((y+1)*columns, len(r.cells))]
	// Neighbours that look alike are styled as one, which keeps a screen of thousands small and quick.
	var cells strings.Builder
	for rest := places; len(rest) > 0; {
		first, run := d.likeness(rest[0]), 1
		for run < len(rest) && d.likeness(rest[run]) == first {
			run++
		}
		glyph, textStyle := d.stripGlyph(rest[0], first)
		cells.WriteString(textStyle.Render(strings.Repeat(glyph, run)))
		rest = rest[run:]
	}
	padding := strings.Repeat(" ", columns-len(places)+1)
	return style.Fit(name, d.Floor.label) + " " + cells.String() + padding + style.Fit(total, tallyWidth)
}
