package page

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Row is a node in the table.
type Row struct {
	*fleet.Node
	Def  *inventory.Node
	Stay overview.Stay
	// Found is what the filter has found of the node, if the table doesn't show that.
	Found string
	Cell
}

// Table draws the titles and the rows that it is given. The arrow goes beside the title that they are sorted by.
func Table(p Page, columns Columns, rows []Row, sortedBy, arrow string) []string {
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
		lines = append(lines, cursorLine(p, r.Cell, tableRow(p, columns, r)))
	}
	return lines
}

// tableRow lets a cause that has too little room cover the columns before it, up to the state.
func tableRow(p Page, columns Columns, r Row) string {
	last := len(columns) - 1
	width := columns[last].width
	if width < roomy {
		need := style.Width(gist(cause(r.Node), width))
		for last > fixedColumns && width < need {
			last--
			width += columns[last].width + len(gap)
		}
	}
	var line strings.Builder
	for _, c := range columns[:last] {
		line.WriteString(style.Fit(c.cell(p, r), c.width) + gap)
	}
	return line.String() + remarks(p, r, width)
}

func powerCell(p Page, r Row) string {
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

func memberCell(p Page, r Row) string {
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

// activity is what there is to say of a node that has no cause for concern.
func activity(p Page, n *fleet.Node, width int) string {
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
	case overview.Shown(n) == overview.Unchecked:
		return p.Faint.Render("not yet checked")
	case n.Holder != nil:
		return p.Faint.Render("part of: " + fleet.Clean(n.Holder.Command))
	}
	if drift := Drift(p.Snapshot, n); drift != "" {
		return p.Warn.Render(fleet.Clean(drift))
	}
	return ""
}
