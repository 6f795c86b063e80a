package page

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
)

// alerted adds a node's alert to its line in the table. Where the line has a step or a reason, a mark must do.
func (p Page) alerted(n *fleet.Node, width int) string {
	alert := fleet.Clean(n.Hardware.Alert())
	if alert == "" {
		return p.activity(n, width)
	}
	mark := p.Bad.Render("▲ alert") + " · "
	if activity := p.activity(n, width-look.Width(mark)); activity != "" {
		return mark + activity
	}
	return p.Bad.Render("▲ alert: " + alert)
}

func (p Page) alerts(h *fleet.Hardware) (lines []string) {
	if h == nil {
		return nil
	}
	for _, alert := range h.Alerts {
		lines = append(lines, p.hang(p.label("Alert")+p.Bad.Render("▲ "), alert)...)
	}
	return lines
}

func (p Page) severity(s fleet.Severity) string {
	switch s {
	case fleet.SeverityOK:
		return p.Good.Render("✓")
	case fleet.SeverityWarning:
		return p.Warn.Render("▲")
	case fleet.SeverityCritical:
		return p.Bad.Render("✗")
	}
	return p.Faint.Render("○")
}

func (p Page) sensors(h *fleet.Hardware) (lines []string) {
	if h.Problem != nil {
		lines = p.hang("  "+p.Warn.Render("▲")+" ", "not read in full: "+h.Problem.Reason)
	}
	for i, s := range h.Sensors {
		lead := "  " + p.severity(s.Severity) + " " + look.Fit(fleet.Clean(s.Name), min(p.Width/3, 24)) + " "
		text := strings.Trim(s.Reading()+" · "+s.Detail, " ·")
		lines = append(lines, p.hang(lead, cmp.Or(text, string(s.Severity))+drift(h.Trend(i), s))...)
	}
	return lines
}

// drift says where a sensor's value has come from.
func drift(trend []float32, s fleet.Sensor) string {
	if len(trend) < 2 || trend[0] == trend[len(trend)-1] {
		return ""
	}
	arrow := " ↑"
	if trend[0] > trend[len(trend)-1] {
		arrow = " ↓"
	}
	return strings.TrimRight(arrow+" from "+strconv.FormatFloat(float64(trend[0]), 'f', -1, 32)+" "+s.Unit, " ")
}

func (p Page) events(h *fleet.Hardware) (lines []string) {
	for _, e := range slices.Backward(h.Events) {
		when := "no time"
		if !e.Time.IsZero() {
			when = e.Time.Local().Format("2006-01-02 15:04")
		}
		lead := "  " + p.severity(e.Severity) + " " + p.Faint.Render(look.Fit(when, 16)) + " "
		lines = append(lines, p.hang(lead, strings.TrimPrefix(e.Source+": "+e.Message, ": "))...)
	}
	return lines
}
