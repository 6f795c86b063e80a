package page

import (
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// begun says when a pass began, to follow its title.
func begun(run fleet.Run) string {
	if len(run.Steps) == 0 || run.Steps[0].Started.IsZero() {
		return ""
	}
	return ", " + run.Steps[0].Started.Local().Format("2006-01-02 15:04")
}

// timeline is a timeline of what has run, and then what the workflow has besides. The bars stand end to
// end, so that a day's wait for a retry doesn't squeeze them out of sight.
func timeline(p Page, n *fleet.Node, run fleet.Run, wanted []inventory.Step) []string {
	titles, bars := min(p.Width*2/5, 44), min(p.Width-min(p.Width*2/5, 44)-22, 60)
	length := func(s fleet.StepRun) time.Duration {
		switch {
		case s.Started.IsZero(), s.Skipped, s.Outcome == fleet.Open && !n.Working():
			return 0
		case s.Outcome == fleet.Open:
			return max(p.Now.Sub(s.Started), 0)
		}
		return max(s.Ended.Sub(s.Started), 0)
	}
	var lines []string
	add := func(glyph, title, remark, bar string) {
		lines = append(lines,
			"  "+glyph+" "+style.Fit(fleet.Clean(title), titles)+" "+p.Faint.Render(style.Fit(remark, 15))+bar)
	}
	var total, before time.Duration
	for _, s := range run.Steps {
		total += length(s)
	}
	for _, s := range run.Steps {
		glyph, textStyle, remark := "✓", p.Good, took(length(s))
		switch {
		case s.Outcome == fleet.Failed:
			glyph, textStyle, remark = "✗", p.Bad, "failed, "+remark
		case s.Outcome == fleet.Open && n.Working():
			glyph, textStyle, remark = "◐", p.Accent, style.Duration(length(s))
		case s.Outcome == fleet.Open:
			glyph, textStyle, remark = "▲", p.Warn, "interrupted"
		case s.Skipped:
			glyph, textStyle, remark = "·", p.Faint, "skipped"
		case s.Attempt == 0 && s.Started.IsZero(): // adopt records the steps as done, so that they never run
			glyph, textStyle, remark = "·", p.Faint, "adopted as is"
		case s.Started.IsZero():
			remark = ""
		}
		var bar string
		if length(s) > 0 && bars > 0 {
			at := func(d time.Duration) int { return int(d.Seconds() / total.Seconds() * float64(bars)) }
			start := at(before)
			before += length(s)
			bar = strings.Repeat(" ", start) + textStyle.Render(strings.Repeat("━", max(at(before)-start, 1)))
		}
		add(textStyle.Render(glyph), s.Title, remark, bar)
	}
	for _, s := range wanted {
		if !slices.ContainsFunc(run.Steps, func(r fleet.StepRun) bool { return r.Key == s.Key }) {
			add(p.Faint.Render("○"), s.Title, "not run", "")
		}
	}
	return lines
}
