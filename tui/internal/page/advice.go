package page

import (
	"strings"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/advice"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// offerLines gives each offer its key. A warning comes before the reason, where no window can cut it off.
func offerLines(p Page, offers []advice.Offer) (lines []string) {
	names := 0
	for _, o := range offers {
		names = max(names, len(o.Action))
	}
	label := "Next"
	for _, o := range offers {
		lead, text, textStyle := p.label(label), o.Why, p.Plain
		if o.Action != "" {
			lead += p.Accent.Bold(true).Render(o.Key) + gap + p.Bold.Render(style.Fit(o.Action, names)) + gap
		}
		if o.Warning != "" {
			text, textStyle = o.Warning+": "+text, p.Bad
		}
		lines, label = append(lines, style.Hang(lead, text, textStyle, p.Width)...), ""
	}
	return lines
}

// clusterLines are a cluster's alerts, and what to do about a lost quorum.
func clusterLines(p Page, alerts, next []string) (lines []string) {
	for _, alert := range alerts {
		lines = append(lines, style.Hang(p.label("  Alert"), alert, p.Bad, p.Width)...)
	}
	return append(lines, p.Field("  Next", strings.Join(next, " "))...)
}

// ClusterTrouble is the worst of any cluster's, in one line, or "".
func ClusterTrouble(p Page) string {
	if p.Snapshot == nil {
		return ""
	}
	alert := ""
	for i, c := range p.Snapshot.Clusters {
		switch v := p.Overview.Clusters[i]; {
		case v.Condition == view.NoQuorum:
			return p.toned(bad, "cluster "+c.Name+" has lost its quorum")
		case advice.LostQuorum(v):
			return p.toned(bad, "cluster "+c.Name+" doesn't answer")
		case alert == "" && len(c.Alerts) > 0:
			alert = p.Bad.Render("▲ " + fleet.Clean(c.Name+": "+c.Alerts[0]))
		}
	}
	return alert
}
