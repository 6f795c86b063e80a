package page

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// History lists entries, the newest first. The start of what has since ended is left out.
func History(p Page, entries []fleet.Entry, named bool) (lines []string) {
	type step struct{ run, node, action string }
	ended := map[step]bool{}
	for _, e := range slices.Backward(entries) {
		s := step{e.Run, e.Node, e.Action}
		if e.Outcome == "started" && ended[s] {
			continue
		}
		ended[s] = e.Outcome != "started"
		glyph := p.Faint.Render("·")
		switch e.Outcome {
		case "done":
			glyph = p.Good.Render("✓")
		case "failed":
			glyph = p.Bad.Render("✗")
		case "interrupted":
			glyph = p.Warn.Render("▲")
		}
		text := e.Text
		if named {
			text = e.Node + ": " + text
		}
		rows := p.hang("  "+glyph+" "+p.Faint.Render(e.Time.Local().Format("Jan 02 15:04:05"))+" ", text)
		by := fleet.Clean(fmt.Sprintf(" · %s, by %s", e.Command, e.Who))
		if last := &rows[len(rows)-1]; style.Width(*last+by) <= p.Width {
			*last += p.Faint.Render(by)
		}
		lines = append(lines, rows...)
	}
	return lines
}

// fewNodes is how many nodes' hardware is shown in full. Of more, only what is wrong is.
const fewNodes = 32

// Sensors lists each node's sensors.
func Sensors(p Page, readings []ops.SensorReading) []string {
	return byNode(p, readings, func(r ops.SensorReading, brief bool) (string, []string) {
		sensors := slices.DeleteFunc(slices.Clone(r.Sensors), func(s fleet.Sensor) bool {
			return brief && !alarming(s.Severity)
		})
		return r.Node, sensorLines(p, &fleet.Hardware{Sensors: sensors, Problem: r.Problem})
	})
}

// Events lists the end of each node's event log.
func Events(p Page, readings []ops.EventReading) []string {
	return byNode(p, readings, func(r ops.EventReading, brief bool) (string, []string) {
		events := slices.DeleteFunc(slices.Clone(r.Events), func(e fleet.BMCEvent) bool {
			return brief && !alarming(e.Severity)
		})
		return r.Node, append(sensorLines(p, &fleet.Hardware{Problem: r.Problem}),
			eventLines(p, &fleet.Hardware{Events: events})...)
	})
}

func alarming(s fleet.Severity) bool {
	return s == fleet.SeverityWarning || s == fleet.SeverityCritical
}

func byNode[R any](p Page, readings []R, draw func(r R, brief bool) (node string, lines []string)) (lines []string) {
	var quiet []string
	brief, verdict := len(readings) > fewNodes, "nothing to show"
	for _, r := range readings {
		if node, body := draw(r, brief); len(body) == 0 {
			quiet = append(quiet, node)
		} else {
			lines = append(append(lines, "", " "+p.Bold.Render(fleet.Clean(node))), body...)
		}
	}
	if brief {
		verdict = "no warning, and nothing critical"
	}
	if len(quiet) > 0 {
		lines = append(append(lines, ""), p.hang(" ", fleet.Fold(quiet)+": "+verdict)...)
	}
	return lines
}

// shownOutput bounds the lines of a command's output that are laid out, over all its groups.
const shownOutput = 5000

// Outcomes draws a command's output once for all the nodes that gave the same.
func Outcomes(p Page, outcomes []work.Outcome) (lines []string) {
	share := max(shownOutput/len(outcomes), 1)
	for _, o := range outcomes {
		tone, verdict := good, ""
		switch {
		case !o.Ended:
			tone, verdict = busy, ": running"
		case o.Failure != "":
			tone, verdict = bad, ": "+o.Failure
		case len(o.Lines) == 0:
			verdict = ": no output"
		}
		title := fleet.Fold(o.Nodes)
		if len(o.Nodes) > 1 {
			title += " (" + view.Count(len(o.Nodes), "node") + ")"
		}
		glyph, textStyle := p.tone(tone)
		if tone == good { // as a step that ran; ● is a node that is ready
			glyph = "✓"
		}
		lines = append(append(lines, ""),
			style.Hang(" "+textStyle.Render(glyph)+" ", title+verdict, p.Bold, p.Width)...)
		shown := o.Lines[max(len(o.Lines)-share, 0):]
		if dropped := o.Dropped + len(o.Lines) - len(shown); dropped > 0 {
			lines = append(lines, p.Faint.Render("   … "+view.Count(dropped, "earlier line")))
		}
		for _, line := range shown {
			lines = append(lines, p.hang("   ", line)...)
		}
	}
	return lines
}
