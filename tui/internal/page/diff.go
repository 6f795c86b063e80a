package page

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// changedFiles names the files near the top of a plan, since their diffs may begin below the first screen.
func changedFiles(diffs []plan.Diff) string {
	var paths []string
	for _, d := range diffs {
		paths = append(paths, d.Path)
	}
	paths = slices.Compact(paths)
	if len(paths) > 3 {
		return view.Count(len(paths), "file") + ", shown below"
	}
	return strings.Join(paths, ", ")
}

func diffLines(p Page, d view.Diff) []string {
	const indent = "   "
	lines := style.Hang(" ", d.Heading, p.Bold, p.Width)
	for _, line := range d.Lines {
		line = fleet.Clean(line)
		textStyle, lead := diffStyle(p, line), indent
		// Spaces count in a file, so a long line is broken anywhere, and none is dropped.
		for part := range strings.SplitSeq(ansi.Hardwrap(line, max(p.Width-len(indent)-1, 2), true), "\n") {
			lines, lead = append(lines, lead+textStyle.Render(part)), indent+p.Faint.Render("…")
		}
	}
	return lines
}

func diffStyle(p Page, line string) lipgloss.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return p.Good
	case strings.HasPrefix(line, "-"):
		return p.Bad
	case strings.HasPrefix(line, "@"), strings.HasPrefix(line, `\`):
		return p.Faint
	}
	return p.Plain
}
