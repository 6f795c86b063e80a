package page

import (
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// Log draws the end of a log, wrapped, in at most that many rows.
func (p Page) Log(log work.Log, rows int) []string {
	var lines []string // newest first
	add := func(more []string) {
		slices.Reverse(more)
		lines = append(lines, more...)
	}
	if log.Err != nil {
		add(p.Error(log.Err))
	} else if log.Read && len(log.Lines) == 0 {
		add([]string{p.Faint.Render(" Nothing has been logged yet.")})
	}
	names := 0
	for _, name := range log.Nodes {
		names = max(names, min(len(name), p.Width/4))
	}
	for i := len(log.Lines) - 1; i >= 0 && len(lines) < rows; i-- {
		line, style := log.Lines[i], p.Plain
		lead := " " + p.Faint.Render(line.Time.Local().Format(time.TimeOnly)) + " "
		if len(log.Nodes) > 1 {
			lead += p.Accent.Render(look.Fit(fleet.Clean(line.Node), names)) + " "
		}
		if strings.HasPrefix(line.Text, "FAILED ") {
			style = p.Bad
		}
		add(look.Hang(lead, line.Text, style, p.Width))
	}
	lines = lines[:min(len(lines), max(rows, 0))]
	slices.Reverse(lines)
	return lines
}
