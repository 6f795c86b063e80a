package page

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// cause is why a node at rest needs attention, or "".
func cause(n *fleet.Node) string {
	if n.Working() || overview.Shown(n) == overview.Unchecked {
		return ""
	}
	text := n.Reason
	if overview.BMCDown(n) && (n.State == fleet.Held || n.State == fleet.Retired) {
		text = n.Seen.BMC.Problem.Reason
	}
	if text == "" && n.Hardware.Alert() != "" {
		text = "alert: " + n.Hardware.Alert()
	}
	return fleet.Clean(text)
}

var (
	// where matches the address that a driver's message names before it says what happened.
	where = lazy.Regexp(`^([^:]*?)(?: at| of| to)? (?:[\w.-]+:\d+|\[[0-9a-f:]+\]:\d+|(?:\d+\.){3}\d+)\b`)
	// whatToDo matches the advice with which a message ends.
	whatToDo = lazy.Regexp(`(\. [A-Z][a-z]|; (if|check) | \(rackhand | \(timeouts\.).*`)
)

// gist leaves out of a reason that is too long first the address, and then the advice.
func gist(reason string, width int) string {
	if style.Width(reason) > width {
		reason = where().ReplaceAllString(reason, "$1")
	}
	if style.Width(reason) > width {
		reason = whatToDo().ReplaceAllString(reason, "")
	}
	return reason
}

// shorten fits a reason to the width. What follows its last colon is the cause, so that is cut last.
func shorten(reason string, width int) string {
	reason = gist(reason, width)
	last := strings.LastIndex(reason, ": ")
	if style.Width(reason) <= width || last < 0 {
		return style.Cut(reason, width)
	}
	head, tail := reason[:last], reason[last:]
	head = style.Cut(head, max(width-style.Width(tail), width/4))
	return style.Cut(head+tail, width)
}

// remarks is the last column: a step or a cause, and then, as far as there is room, the rest.
func remarks(p Page, r Row, width int) string {
	n := r.Node
	type aside struct{ long, short string }
	var asides []aside
	if alert := n.Hardware.Alert(); alert != "" && !strings.HasPrefix(cause(n), "alert: ") {
		asides = append(asides, aside{p.Bad.Render("alert: " + fleet.Clean(alert)), p.Bad.Render("alert")})
	}
	if overview.BMCDown(n) && cause(n) != "" && cause(n) != fleet.Clean(n.Seen.BMC.Problem.Reason) {
		asides = append(asides, aside{p.Warn.Render("its BMC fails too"), p.Warn.Render("BMC ✗")})
	}
	if age := p.age(n); age != "" {
		asides = append(asides, aside{p.Warn.Render(age), p.Warn.Render("old")})
	}
	if note := n.Record.Note; note != nil {
		asides = append(asides, aside{p.Bold.Render("note:") + " " + fleet.Clean(note.Text), p.Bold.Render("note")})
	}
	if r.Found != "" {
		found := p.Accent.Render(fleet.Clean(r.Found))
		asides = append(asides, aside{found, found})
	}
	const separator, readable = " · ", 20
	marks := 0
	for _, a := range asides {
		marks += style.Width(separator + a.short)
	}
	line := cause(n)
	switch {
	case line == "":
		room := max(width-marks, width/2)
		line = style.Cut(activity(p, n, room), room)
	case line != n.Reason && strings.HasPrefix(line, "alert: "): // the sensor and its reading come first
		line = p.Bad.Render(style.Cut(line, width))
	default:
		line = shorten(line, width)
	}
	for _, a := range asides {
		marks -= style.Width(separator + a.short)
		lead := line
		if ansi.Strip(line) != "" {
			lead += separator
		}
		switch room := width - style.Width(lead); {
		case room-marks >= min(style.Width(a.long), readable):
			line = lead + style.Cut(a.long, room-marks)
		case room >= style.Width(a.short):
			line = lead + a.short
		}
	}
	return line
}
