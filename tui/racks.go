package tui

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// racks is the picture of the fleet. It shares the table's cursor, marks and filter.
type racks struct {
	floor *page.Floor // nil until it is needed at this size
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
	i := slices.Index(m.inv.Nodes, m.inv.Node(m.nodes.cursor))
	if i < 0 {
		return page.Spot{}, false
	}
	return r.layOut(m).Spots[i], true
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
		return []string{m.tabs("")}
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
	lines := append([]string{m.tabs(l.remarks(m, extent))}, p.Floor(floor, r.top, r.fits, func(i int) page.Cell {
		name := m.inv.Nodes[i].Name
		return page.Cell{Cursor: name == l.cursor, Marked: l.marks[name], Hidden: !l.shown[i]}
	})...)
	row := []string{"", m.whyNoNodes()}
	if l.cursor != "" {
		s := l.rows[l.at]
		row = p.Table(l.columns, []page.Row{{Node: s.Node, Def: s.def, Marked: l.marks[s.Name]}}, "", "")
	}
	lines = slices.Concat(lines, []string{p.Rule("", "", p.Width)}, style.Fill(row, 2))
	return append(lines, m.below(len(lines), height-len(lines))...)
}
