package page

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// LogStyle is how a log is shown.
type LogStyle struct {
	// Search leaves only the lines that hold it, in any case.
	Search string
	NoWrap bool
	// Shift is how many cells of each unwrapped line are off to the left.
	Shift int
	// NameWidth is that of the longest node's name.
	NameWidth int
}

// Log draws the end of a log in at most that many rows. It also returns the ID of each row's line.
func Log(p Page, log work.Log, logStyle LogStyle, rows int) (lines []string, ids []int64) {
	add := func(id int64, more []string) { // newest first
		slices.Reverse(more)
		lines, ids = append(lines, more...), append(ids, slices.Repeat([]int64{id}, len(more))...)
	}
	if log.Err != nil {
		add(0, p.Error(log.Err))
	}
	search := strings.ToLower(logStyle.Search)
	for i := len(log.Lines) - 1; i >= 0 && len(lines) < rows; i-- {
		line := log.Lines[i]
		named := log.All || len(log.Nodes) > 1
		if search == "" || strings.Contains(strings.ToLower(line.Text), search) ||
			named && strings.Contains(strings.ToLower(line.Node), search) {
			add(line.ID, logLine(p, line, logStyle, named))
		}
	}
	if len(lines) == 0 && len(log.Lines) > 0 {
		add(0, []string{p.Faint.Render(" None of the last " + view.Count(len(log.Lines), "line") + " holds that.")})
	} else if len(lines) == 0 && log.Read {
		add(0, []string{p.Faint.Render(" Nothing has been logged yet.")})
	}
	keep := min(len(lines), max(rows, 0))
	lines, ids = lines[:keep], ids[:keep]
	slices.Reverse(lines)
	slices.Reverse(ids)
	return lines, ids
}

func logLine(p Page, line fleet.LogLine, logStyle LogStyle, named bool) []string {
	lead := " " + p.Faint.Render(line.Time.Local().Format(time.TimeOnly)) + " "
	if named {
		lead += p.Accent.Render(style.Fit(fleet.Clean(line.Node), min(logStyle.NameWidth, p.Width/4))) + " "
	}
	ink, indent := p.Plain, style.Width(lead)
	if strings.HasPrefix(line.Text, "FAILED ") {
		ink = p.Bad
	}
	var rows []string
	if logStyle.NoWrap {
		rows = []string{style.Cut(ansi.TruncateLeft(fleet.Clean(line.Text), logStyle.Shift, ""), p.Width-indent)}
	} else {
		rows = style.Wrap(line.Text, p.Width-indent)
	}
	for i, row := range rows {
		rows[i], lead = lead+p.Highlight(row, logStyle.Search, ink), strings.Repeat(" ", indent)
	}
	return rows
}
