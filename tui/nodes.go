package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// nodeList is the table of nodes. The cursor and the marks are names, so no refresh can move them to another node.
type nodeList struct {
	cursor string
	marks  map[string]bool
	query
	reversed bool

	listing listing
	rows    []nodeRow
	shown   []bool   // by the node's place in the inventory
	at      int      // the cursor's row
	marked  []string // in the inventory's order; replaced, never edited
	hidden  []string // the marked nodes that have no row
	// matches counts the nodes that pass the filter, which the cursor's may not. version changes with shown.
	matches, version int
	columns          columnChoice
	// top is the first row on the screen, and fits is how many there is room for.
	top, fits int
}

func (l *nodeList) mode() mode { return inNodes }

// refresh keeps the cursor's row even if it has ceased to match, until the cursor leaves it.
// Keys wait for it at each snapshot, so it leaves looking into the nodes to the listing.
func (l *nodeList) refresh(m *model) {
	snap := m.state.Snapshot
	if snap == nil {
		return
	}
	l.listing.update(m, l.query)
	wasAt, cursor, shown := l.at, snap.Node(l.cursor), make([]bool, len(snap.Nodes))
	l.rows, l.matches = l.rows[:0], 0
	for _, i := range l.listing.Order {
		if l.listing.Matches[i] {
			l.matches++
		}
		shown[i] = l.listing.Matches[i] || snap.Nodes[i] == cursor
		if shown[i] {
			l.rows = append(l.rows, rowOf(m.state, i))
		}
	}
	clear(l.rows[len(l.rows):cap(l.rows)]) // or they would keep an old snapshot in memory
	if l.reversed {
		slices.Reverse(l.rows)
	}
	if !slices.Equal(shown, l.shown) {
		l.shown = shown
		l.version++
	}
	l.listMarks(m)
	l.at = max(slices.IndexFunc(l.rows, func(s nodeRow) bool { return s.Node == cursor }), 0)
	l.top = max(l.top+l.at-wasAt, 0) * min(l.top, 1) // the cursor keeps its line, unless the top is in sight
	l.cursor = ""
	if len(l.rows) > 0 {
		l.cursor = l.rows[l.at].Name
	}
}

func (l *nodeList) listMarks(m *model) {
	l.marked, l.hidden = nil, nil
	if len(l.marks) == 0 {
		return
	}
	for i, n := range m.inv.Nodes {
		if l.marks[n.Name] {
			l.marked = append(l.marked, n.Name)
			if !l.shown[i] {
				l.hidden = append(l.hidden, n.Name)
			}
		}
	}
}

// passes is false for a row that is there only because the cursor is on it.
func (l *nodeList) passes(s nodeRow) bool { return l.listing.Matches[s.index] }

func (l *nodeList) setFilter(m *model, filter string) {
	l.filter = strings.TrimSpace(filter)
	if l.cursor != "" && !parseFilter(filter).passes(l.rows[l.at]) {
		l.cursor = ""
	}
	if m.state.Snapshot != nil && m.inv.Node(l.filter) != nil { // w1 means w1, although w10 matches too
		l.cursor = l.filter
	}
	l.refresh(m)
}

func (l *nodeList) move(_ *model, by int) {
	if len(l.rows) > 0 {
		l.at = min(max(l.at+by, 0), len(l.rows)-1)
		l.cursor = l.rows[l.at].Name
	}
}

// point puts the cursor on a node that has a row.
func (l *nodeList) point(name string) {
	if i := slices.IndexFunc(l.rows, func(s nodeRow) bool { return s.Name == name }); i >= 0 {
		l.at, l.cursor = i, name
	}
}

func (l *nodeList) click(_ *model, _, y int) {
	if row := y - 2; row >= 0 && row < l.fits && l.top+row < len(l.rows) {
		l.point(l.rows[l.top+row].Name)
	}
}

// toggleMarks marks those of the rows that are meant or, if they all are marked, unmarks them.
func (l *nodeList) toggleMarks(m *model, meant func(nodeRow) bool) {
	mark := slices.ContainsFunc(l.rows, func(s nodeRow) bool { return meant(s) && !l.marks[s.Name] })
	for _, s := range l.rows {
		if meant(s) {
			l.marks[s.Name] = mark
		}
	}
	l.refresh(m)
}

func (l *nodeList) markNode(m *model) {
	l.marks[l.cursor] = !l.marks[l.cursor]
	l.refresh(m)
}

func (l *nodeList) markShown(m *model) { l.toggleMarks(m, l.passes) }

func (l *nodeList) markRack(m *model) {
	rack := m.inv.Node(l.cursor).Rack
	l.toggleMarks(m, func(s nodeRow) bool { return s.def.Rack == rack && l.passes(s) })
}

// matching names the nodes that pass the filter, in the inventory's order.
func (l *nodeList) matching() (names []string) {
	for i, matches := range l.listing.Matches {
		if matches {
			names = append(names, l.listing.of.Nodes[i].Name)
		}
	}
	return names
}

func (l *nodeList) cell(name string) page.Cell {
	return page.Cell{Cursor: name == l.cursor, Marked: l.marks[name]}
}

// row is a node as the table draws it.
func (l *nodeList) row(m *model, s nodeRow) page.Row {
	return page.Row{
		Node: s.Node, Def: s.def, Stay: s.stay(), Cell: l.cell(s.Name), Found: found(l.filter, s, l.columns.layOut(m)),
	}
}

func (l *nodeList) back(m *model) {
	switch {
	case m.log.open:
		m.log.open = false
	case l.filter != "":
		l.setFilter(m, "")
	default:
		clear(l.marks)
		l.refresh(m)
	}
}

func (l *nodeList) draw(m *model, height int) []string {
	rows := len(l.rows)
	if m.showing(inFilter) || m.log.open { // so that the split stays put while a filter is typed, or a log is read
		rows = len(m.inv.Nodes)
	}
	tableRows := min(max(rows, 1)+2, height)
	if m.log.open {
		tableRows = min(tableRows, max(height/2, 4))
	}
	return append(style.Fill(l.table(m, tableRows), tableRows), below(m, tableRows, height-tableRows)...)
}

func (l *nodeList) table(m *model, height int) []string {
	l.fits = max(height-2, 1)
	l.top = max(min(l.top, l.at, len(l.rows)-l.fits), l.at-l.fits+1, 0)
	var rows []page.Row
	for _, s := range l.rows[l.top:min(l.top+l.fits, len(l.rows))] {
		rows = append(rows, l.row(m, s))
	}
	extent := textIf(len(rows) < len(l.rows), fmt.Sprintf("rows %d-%d of %d", l.top+1, l.top+len(rows), len(l.rows)))
	arrow := cmp.Or(textIf(l.reversed, "↑"), "↓")
	lines := append([]string{tabs(m, l.remarks(m, extent))},
		page.Table(m.page, l.columns.layOut(m), rows, orders[l.order].column, arrow)...)
	if len(rows) == 0 && m.state.Snapshot != nil {
		lines = append(lines, whyNoNodes(m))
	}
	return lines
}

func whyNoNodes(m *model) string {
	if len(m.inv.Nodes) == 0 {
		return "   The inventory has no nodes yet." + textIf(!m.readOnly, " Press e to edit it.")
	}
	return "   No node matches. Esc clears the filter."
}

// remarks says what is marked and filtered. The marks come first, since a narrow window loses the end.
func (l *nodeList) remarks(m *model, extent string) string {
	var remarks []string
	if len(l.marked) > 0 {
		remarks = append(remarks, m.page.Accent.Render(fmt.Sprintf("✓ %d marked", len(l.marked))))
	}
	if len(l.hidden) > 0 {
		remarks = append(remarks, m.page.Warn.Render(fmt.Sprintf("%d of them hidden", len(l.hidden))))
	}
	if l.filter != "" {
		remarks = append(remarks,
			m.page.Bold.Render("/"+style.Cut(fleet.Clean(l.filter), m.page.Width/4))+fmt.Sprintf(" (%d of %d)",
				len(l.rows), len(m.inv.Nodes)))
	}
	if extent != "" && (l.filter == "" || m.page.Width >= sideBySide) {
		remarks = append(remarks, extent)
	}
	return strings.Join(remarks, ", ")
}
