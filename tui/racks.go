package tui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// racks is the picture of the fleet. It shares the table's cursor, marks and filter.
type racks struct {
	floor *page.Floor // nil until it is needed at this size
	tint  page.Tint
	// top is the floor's first line on the screen, and fits is how many there is room for.
	top, fits int
}

// underFloor is the tabs, a rule, and the cursor's row of the table with its titles.
const underFloor = 4

func (r *racks) mode() mode { return inRacks }

func (r *racks) layOut(m *model) *page.Floor {
	if r.floor == nil {
		r.floor = page.LayFloor(m.inv, m.page.Width, m.height-chrome-underFloor)
	}
	return r.floor
}

func (r *racks) spot(m *model) (_ page.Spot, ok bool) {
	if m.nodes.cursor == "" {
		return page.Spot{}, false
	}
	return r.layOut(m).Spots[m.nodes.rows[m.nodes.at].index], true
}

// seek puts the cursor on the shown node that costs least. One that costs less than nothing is ruled out.
func (r *racks) seek(m *model, cost func(dx, dy int) int) {
	from, ok := r.spot(m)
	if !ok {
		return
	}
	best, least := -1, 0
	for i, to := range r.floor.Spots {
		if c := cost(to.X-from.X, to.Y-from.Y); m.nodes.shown[i] && c >= 0 && (best < 0 || c < least) {
			best, least = i, c
		}
	}
	if best >= 0 {
		m.nodes.point(m.inv.Nodes[best].Name)
	}
}

func abs(n int) int { return max(n, -n) }

// move prefers a node straight above or below to a nearer one in another rack.
func (r *racks) move(m *model, by int) {
	if abs(by) == manyLines {
		m.nodes.move(m, by)
		return
	}
	r.seek(m, func(dx, dy int) int {
		if dy*by <= 0 {
			return -1
		}
		return abs(dy-by) + 2*abs(dx)
	})
}

func (r *racks) sideways(m *model, by int) {
	r.seek(m, func(dx, dy int) int {
		if dx*by <= 0 {
			return -1
		}
		return abs(dx) + 4*abs(dy)*r.floor.CellWidth
	})
}

func (r *racks) click(m *model, x, y int) {
	for i, spot := range r.layOut(m).Spots {
		if y <= r.fits && spot.Y == r.top+y-1 && x >= spot.X && x < spot.X+r.floor.CellWidth {
			m.nodes.point(m.inv.Nodes[i].Name)
		}
	}
}

func (r *racks) draw(m *model, height int) []string {
	floor, l, p := r.layOut(m), m.nodes, m.page
	if m.state.Snapshot == nil {
		return []string{tabs(m, "")}
	}
	r.fits = min(floor.Height, height-underFloor)
	if m.log.open {
		r.fits = min(r.fits, max(height/2-underFloor, 2))
	}
	if at, ok := r.spot(m); ok { // with a line to spare, for a rack's frame
		r.top = max(min(r.top, at.Y-1), at.Y-r.fits+2)
	}
	r.top = max(min(r.top, floor.Height-r.fits), 0)
	extent := textIf(r.fits < floor.Height, fmt.Sprintf("lines %d-%d of %d", r.top+1, r.top+r.fits, floor.Height))
	picture := page.Racks{Page: p, Floor: floor, Tint: r.tint, Cell: func(i int) page.Cell {
		cell := l.cell(m.inv.Nodes[i].Name)
		cell.Hidden = !l.shown[i]
		return cell
	}}
	row := []string{"", whyNoNodes(m)}
	if l.cursor != "" {
		chosen := l.row(m, l.rows[l.at])
		chosen.Cursor = false
		row = page.Table(p, l.columns.layOut(m), []page.Row{chosen}, "", "")
	}
	title := textIf(r.tint != page.ByState, "By "+page.TintNames[r.tint])
	lines := slices.Concat([]string{tabs(m, l.remarks(m, extent))}, picture.Lines(r.top, r.fits),
		[]string{p.Rule(title, r.tint.Legend(p), p.Width)}, style.Fill(row, 2))
	return append(lines, below(m, len(lines), height-len(lines))...)
}

func colourAction() action {
	return action{
		name: "colour", keys: keys("t"), modes: inRacks, hint: "colour",
		words:   func(*model) []string { return page.TintNames },
		help:    "colour the racks by temperature, power, drift or state",
		follows: "Enter takes the next. Or name one: " + strings.Join(page.TintNames, ", "),
		do:      func(m *model) { m.racks.tint = (m.racks.tint + 1) % page.Tint(len(page.TintNames)) },
		parse: func(m *model, text string) (func(), error) {
			i := slices.Index(page.TintNames, text)
			if i < 0 {
				return nil, errors.New("choose one of " + strings.Join(page.TintNames, ", "))
			}
			return func() {
				m.show(m.racks)
				m.racks.tint = page.Tint(i)
			}, nil
		},
	}
}
