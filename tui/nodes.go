package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
	"github.com/rackhand/rackhand/tui/internal/page"
)

// nodeList is the table of nodes. The cursor and the marks are names, so no refresh can move them to another node.
type nodeList struct {
	cursor string
	marks  map[string]bool
	filter string

	rows    []*fleet.Node
	at      int      // the cursor's row
	marked  []string // in the inventory's order; replaced, never edited
	hidden  []string // the marked nodes that have no row
	columns page.Columns
	// top is the first row on the screen, and fits is how many there is room for.
	top, fits int
}

func (l *nodeList) mode() mode { return inNodes }

// refresh keeps the cursor's row even if it has ceased to match, until the cursor leaves it.
func (l *nodeList) refresh(m *model) {
	if m.state.Snapshot == nil {
		return
	}
	words := strings.Fields(strings.ToLower(l.filter))
	l.rows, l.marked, l.hidden, l.at = l.rows[:0], nil, nil, 0
	for _, n := range m.state.Snapshot.Nodes {
		if n.Name == l.cursor {
			l.at = len(l.rows)
		}
		shown := n.Name == l.cursor || matches(m, n, words)
		if shown {
			l.rows = append(l.rows, n)
		}
		if l.marks[n.Name] {
			l.marked = append(l.marked, n.Name)
			if !shown {
				l.hidden = append(l.hidden, n.Name)
			}
		}
	}
	if l.cursor = ""; len(l.rows) > 0 {
		l.cursor = l.rows[l.at].Name
	}
}

func matches(m *model, n *fleet.Node, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(n.Name + " " + string(page.Shown(n)) + " " + m.inv.Node(n.Name).Rack + " " + n.Reason)
	if alert := n.Hardware.Alert(); alert != "" {
		text += " alert " + strings.ToLower(alert)
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (l *nodeList) setFilter(m *model, filter string) {
	l.filter = strings.TrimSpace(filter)
	if l.cursor != "" && !matches(m, l.rows[l.at], strings.Fields(strings.ToLower(filter))) {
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

func (l *nodeList) toggleMark(m *model) {
	l.marks[l.cursor] = !l.marks[l.cursor]
	l.refresh(m)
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

const (
	// previewRows is the least spare height in which the cursor's details are worth showing.
	previewRows = 16
	// sideBySide is the least width for details beside the log.
	sideBySide = 140
)

func (l *nodeList) draw(m *model, height int) []string {
	// The split goes by the whole inventory, so that it stays put while a filter is typed.
	tableRows := min(max(len(m.inv.Nodes), 1)+2, height)
	if m.log.open {
		tableRows = min(tableRows, max(height/2, 4))
	}
	return append(look.Fill(l.table(m, tableRows), tableRows), l.below(m, height-tableRows)...)
}

func (l *nodeList) table(m *model, height int) []string {
	l.fits = max(height-2, 1)
	l.top = max(min(l.top, l.at, len(l.rows)-l.fits), l.at-l.fits+1, 0)
	var rows []page.Row
	for _, n := range l.rows[l.top:min(l.top+l.fits, len(l.rows))] {
		rows = append(rows, page.Row{Node: n, Def: m.inv.Node(n.Name), Cursor: n.Name == l.cursor, Marked: l.marks[n.Name]})
	}
	title := "Nodes"
	var remarks []string
	if l.filter != "" {
		title += fmt.Sprintf(" /%s (%d of %d)", fleet.Clean(l.filter), len(l.rows), len(m.inv.Nodes))
	}
	if len(l.marked) > 0 {
		remarks = append(remarks, m.page.Accent.Render(fmt.Sprintf("✓ %d marked", len(l.marked))))
	}
	if len(l.hidden) > 0 {
		remarks = append(remarks, m.page.Warn.Render(fmt.Sprintf("%d of them hidden", len(l.hidden))))
	}
	if len(rows) < len(l.rows) {
		remarks = append(remarks, fmt.Sprintf("rows %d-%d of %d", l.top+1, l.top+len(rows), len(l.rows)))
	}
	lines := append([]string{m.page.Rule(title, strings.Join(remarks, ", "), m.page.Width)}, m.page.Table(l.columns, rows)...)
	if len(rows) == 0 && l.filter != "" {
		lines = append(lines, "   No node matches. Esc clears the filter.")
	}
	return lines
}

// below puts the height that the table leaves to use.
func (l *nodeList) below(m *model, height int) []string {
	p := m.page
	switch {
	case !m.log.open:
		return l.preview(m, p, height)
	case p.Width < sideBySide || height < previewRows:
		return m.log.draw(m, p, height)
	}
	left, right := p, p
	left.Width = p.Width * 9 / 20
	right.Width = p.Width - left.Width - 2
	lines := look.Fill(l.preview(m, left, height), height)
	for i, line := range look.Fill(m.log.draw(m, right, height), height) {
		lines[i] = look.Fit(lines[i], left.Width) + "  " + line
	}
	return lines
}

func (l *nodeList) preview(m *model, p page.Page, height int) []string {
	if l.cursor == "" || height < 3 {
		return nil
	}
	draw := p.Trouble
	if height >= previewRows {
		draw = p.Details
	}
	lines, remark := draw(l.rows[l.at], m.inv.Node(l.cursor)), ""
	if len(lines) == 0 {
		return nil
	}
	if len(lines) >= height {
		remark = m.hint("enter", "for the rest")
	}
	return append([]string{p.Rule(l.cursor, remark, p.Width)}, lines...)
}

// filterPrompt narrows the table as it is typed.
type filterPrompt struct{ field textinput.Model }

func (m *model) openFilter() {
	f := &filterPrompt{newField(m, " /")}
	f.field.SetValue(m.nodes.filter)
	m.push(f)
}

func (f *filterPrompt) mode() mode { return inFilter }

func (f *filterPrompt) move(m *model, by int) { m.nodes.move(m, by) }

func (f *filterPrompt) typed(m *model, k key) {
	f.field, _ = f.field.Update(k.KeyMsg)
	m.nodes.setFilter(m, f.field.Value())
}

func (f *filterPrompt) draw(m *model, height int) []string {
	return append(look.Fill(m.nodes.draw(m, height-1), height-1), f.field.View())
}

// details shows the cursor's node, which can't change while it is open.
type details struct{ scroll }

func (d *details) mode() mode { return inDetails }

func (d *details) draw(m *model, height int) []string {
	name := m.nodes.cursor
	return d.frame(m, name, m.page.Details(m.state.Snapshot.Node(name), m.inv.Node(name)), height)
}
