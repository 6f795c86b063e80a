package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Row is a node in the table.
type Row struct {
	*fleet.Node
	Def            *inventory.Node
	Cursor, Marked bool
}

type column struct {
	title string
	width int
	cell  func(Page, Row) string
}

// Columns is the table's layout. It depends on the inventory and the width alone, so nothing shifts as nodes change.
type Columns []column

// Has reports whether the column of that title, in any case, is among them.
func (cs Columns) Has(title string) bool {
	return slices.ContainsFunc(cs, func(c column) bool { return strings.EqualFold(c.title, title) })
}

const (
	gutter = 3 // the cursor, the mark and a space
	gap    = "  "
	// roomy is how much the last column keeps before a rack or an address may take any of it.
	roomy = 48
)

// Layout chooses the columns that suit the width.
func Layout(inv *inventory.Inventory, width int) Columns {
	widest := func(title string, limit int, text func(*inventory.Node) string) column {
		c := column{title: title, cell: func(_ Page, r Row) string { return fleet.Clean(text(r.Def)) }}
		for _, n := range inv.Nodes {
			c.width = max(c.width, style.Width(text(n)))
		}
		if c.width > 0 {
			c.width = max(min(c.width, limit), len(title))
		}
		return c
	}
	names := widest("NODE", width/3, func(n *inventory.Node) string { return n.Name })
	names.width = max(names.width, len(names.title))
	columns := Columns{
		names,
		{"STATE", 14, func(p Page, r Row) string { return p.state(Shown(r.Node)) }},
		{"POWER", 5, Page.power},
		{"MEMBER", 7, Page.membership},
	}
	left := width - gutter
	for _, c := range columns {
		left -= c.width + len(gap)
	}
	for _, c := range []column{
		widest("RACK", 12, func(n *inventory.Node) string { return n.Rack }),
		widest("GROUP", 12, func(n *inventory.Node) string { return n.Group }),
		widest("ADDRESS", 39, func(n *inventory.Node) string { return n.Address }),
	} {
		if c.width > 0 && left-c.width-len(gap) >= roomy {
			columns, left = append(columns, c), left-c.width-len(gap)
		}
	}
	return append(columns, column{
		"STEP OR REASON", left, func(p Page, r Row) string { return p.remarks(r.Node, left) },
	})
}

// Table draws the titles and the rows that it is given. The arrow goes beside the title that they are sorted by.
func (p Page) Table(columns Columns, rows []Row, sortedBy, arrow string) []string {
	join := func(text func(column) string) string {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = style.Fit(text(c), c.width)
		}
		return strings.Join(cells, gap)
	}
	titles := strings.Repeat(" ", gutter)
	for _, c := range columns {
		if strings.EqualFold(c.title, sortedBy) {
			titles += p.Bold.Render(style.Fit(c.title+arrow, c.width+len(gap)))
		} else {
			titles += p.Faint.Render(style.Fit(c.title, c.width) + gap)
		}
	}
	lines := []string{ansi.Truncate(titles, p.Width, "")}
	for _, r := range rows {
		mark := " "
		if r.Marked {
			mark = p.Accent.Bold(true).Render("✓")
		}
		line := mark + " " + join(func(c column) string { return c.cell(p, r) })
		if r.Cursor {
			lines = append(lines, p.Reverse.Render("›"+ansi.Strip(line)))
		} else {
			lines = append(lines, " "+line)
		}
	}
	return lines
}

func (p Page) power(r Row) string {
	switch {
	case r.Seen.Power == fleet.PowerOn:
		return "on"
	case r.Seen.Power == fleet.PowerOff:
		return p.Faint.Render("off")
	case r.Def.BMC == nil:
		return p.Faint.Render("-")
	}
	return p.Faint.Render("?")
}

func (p Page) membership(r Row) string {
	switch r.Membership {
	case fleet.MemberNone:
		return p.Faint.Render("-")
	case fleet.MemberUnknown:
		return p.Faint.Render("unknown")
	case fleet.MemberMissing:
		return p.Bad.Render("missing")
	}
	for _, place := range r.Places {
		if place.Member.Leader {
			return "leader"
		}
	}
	return string(r.Membership)
}

func (p Page) activity(n *fleet.Node, width int) string {
	switch {
	case n.Working():
		w := n.Record.Work
		total := fmt.Sprint(w.Total)
		bar := p.Bar(w.Index-1, w.Total, min(width/8, 12))
		progress := fmt.Sprintf("%s %*d/%s ", bar, len(total), w.Index, total)
		elapsed := " " + style.Duration(p.Now.Sub(w.Since))
		step := style.Cut(fleet.Clean(w.Step), width-style.Width(progress)-len(elapsed))
		line := progress + step + p.Faint.Render(elapsed)
		if w.Detail != "" && width-style.Width(line) > 10 {
			line += p.Faint.Render(" · " + fleet.Clean(w.Detail))
		}
		return line
	case Shown(n) == Unchecked:
		return p.Faint.Render("not yet checked")
	case n.Holder != nil && n.Reason == "":
		return p.Faint.Render("part of: " + fleet.Clean(n.Holder.Command))
	case n.Reason != "":
		return fleet.Clean(n.Reason)
	}
	if drift := Drift(p.Snapshot, n); drift != "" {
		return p.Warn.Render(fleet.Clean(drift))
	}
	return ""
}

// noted adds a node's note to its line in the table. Where that would be out of sight, a mark must do.
func (p Page) noted(n *fleet.Node, width int) string {
	const mark, readable = "note · ", 20
	rest := p.alerted(n, width)
	if n.Record.Note == nil {
		return rest
	}
	note := p.Bold.Render("note:") + " " + fleet.Clean(n.Record.Note.Text)
	switch {
	case rest == "":
		return note
	case !n.Working() && width-style.Width(rest) >= readable:
		return rest + " · " + note
	}
	return p.Bold.Render(mark) + p.alerted(n, width-style.Width(mark))
}

// remarks is the last column.
func (p Page) remarks(n *fleet.Node, width int) string {
	age := p.age(n)
	if age == "" {
		return p.noted(n, width)
	}
	if rest := p.noted(n, width-len(age)-3); rest != "" {
		return p.Warn.Render(age) + " · " + rest
	}
	return p.Warn.Render(age)
}
