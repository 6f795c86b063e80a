package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Header is two lines: the inventory and its clusters, then the nodes by state.
func Header(p Page, name string, readOnly bool) []string {
	first, snap := " "+p.Accent.Bold(true).Render(fleet.Clean(name)), p.Snapshot
	var flags []string
	if snap != nil && snap.Link != nil {
		flags = append(flags, linkFlag(p, snap.Link))
	}
	if readOnly {
		flags = append(flags, p.Reverse.Render(" read-only "))
	}
	var standings []standing
	if snap != nil {
		for i, c := range snap.Clusters {
			standings = append(standings, stand(c, p.Overview.Clusters[i]))
		}
	}
	// A narrow header loses its end.
	slices.SortStableFunc(standings, func(a, b standing) int { return cmp.Or(int(b.tone-a.tone), b.alerts-a.alerts) })
	for _, s := range standings {
		first += "   " + fleet.Clean(s.cluster) + ": " + standingText(p, s)
	}
	first = style.Ends(first, strings.Join(flags, " "), p.Width)
	switch {
	case snap == nil:
		return []string{first, p.Faint.Render(" reading the store…")}
	case snap.Link != nil && snap.Link.Problem != nil:
		// The table keeps what was last seen, so counts would claim too much.
		return []string{first, " " + p.Bad.Render("✗ not live: "+fleet.Clean(snap.Link.Problem.Reason))}
	}
	counts := p.Overview
	var asides []string
	if counts.Alerts > 0 {
		asides = append(asides, p.Bad.Render(view.Count(counts.Alerts, "alert")))
	}
	if counts.Drifted > 0 {
		asides = append(asides, p.Warn.Render(fmt.Sprint(counts.Drifted, " drifted")))
	}
	aside := ""
	if len(asides) > 0 {
		aside = strings.Join(asides, ", ") + " "
	}
	return []string{first, style.Ends(countsLine(p, p.Width-style.Width(aside)-2), aside, p.Width)}
}

// countsLine drops the words of the calmest states, and then of the others, until all fit.
func countsLine(p Page, width int) (line string) {
	for worded := len(states); worded >= 0; worded-- {
		line = " " + view.Count(len(p.Snapshot.Nodes), "node") + " "
		for i, state := range states {
			if n := p.Overview.States[state]; n > 0 {
				glyph, textStyle := p.badge(state)
				text := fmt.Sprint(glyph, " ", n)
				if i < worded {
					text += " " + string(state)
				}
				line += "  " + textStyle.Render(text)
			}
		}
		if style.Width(line) <= width {
			break
		}
	}
	return line
}

func linkFlag(p Page, l *fleet.Link) string {
	text := " via " + style.Cut(fleet.Clean(l.Name), p.Width/5) + " "
	switch {
	case l.Problem != nil:
		return p.Bad.Render("✗" + text)
	case !l.Up:
		return p.Faint.Render("○" + text)
	}
	return p.Good.Render("●") + text
}
