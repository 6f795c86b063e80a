package page

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

func alertFields(p Page, h *fleet.Hardware) (lines []string) {
	if h == nil {
		return nil
	}
	for _, alert := range h.Alerts {
		lines = append(lines, p.hang(p.label("Alert")+p.Bad.Render("▲ "), alert)...)
	}
	for _, alert := range h.Acknowledged {
		lines = append(lines, p.hang(p.label("Acked"), alert)...)
	}
	return lines
}

func severityGlyph(p Page, s fleet.Severity) string {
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

func sensorLines(p Page, h *fleet.Hardware) (lines []string) {
	if h.Problem != nil {
		lines = p.hang("  "+p.Warn.Render("▲")+" ", "not read in full: "+h.Problem.Reason)
	}
	for i, s := range h.Sensors {
		lead := "  " + severityGlyph(p, s.Severity) + " " + style.Fit(fleet.Clean(s.Name), min(p.Width/3, 24)) + " "
		if reading := s.Reading(); reading != "" {
			lead += style.Fit(fleet.Clean(reading),
				11) + " " + p.Faint.Render(style.Fit(style.Spark(h.Trend(i)), 16)) + " "
		} else if s.Detail == "" {
			s.Detail = string(s.Severity)
		}
		lines = append(lines, p.hang(lead, s.Detail)...)
	}
	return lines
}

func eventLines(p Page, h *fleet.Hardware) (lines []string) {
	for _, e := range slices.Backward(h.Events) {
		when := "no time"
		if !e.Time.IsZero() {
			when = e.Time.Local().Format("2006-01-02 15:04")
		}
		lead := "  " + severityGlyph(p, e.Severity) + " " + p.Faint.Render(style.Fit(when, 16)) + " "
		lines = append(lines, p.hang(lead, strings.TrimPrefix(e.Source+": "+e.Message, ": "))...)
	}
	return lines
}
