// Package page draws the fleet, plans and runs as lines of text. It keeps no state and reads no keys.
package page

import (
	"slices"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Page is what drawing depends on, besides what is drawn. Its methods are the few parts that all views share.
// Each view is a function that takes one.
type Page struct {
	*style.Theme
	Width int
	Now   time.Time
	// Snapshot and Overview are nil until the store has been read.
	Snapshot *fleet.Snapshot
	Overview *overview.Overview
}

// A tone is how much attention something needs.
type tone int

const (
	idle tone = iota
	good
	busy
	warning
	bad
)

func (p Page) tone(t tone) (glyph string, textStyle lipgloss.Style) {
	return [...]string{"○", "●", "◐", "▲", "✗"}[t], [...]lipgloss.Style{p.Faint, p.Good, p.Accent, p.Warn, p.Bad}[t]
}

func (p Page) toned(t tone, text string) string {
	glyph, textStyle := p.tone(t)
	return textStyle.Render(glyph + " " + fleet.Clean(text))
}

// states lists what needs a person first, since a narrow header loses its end.
var states = []fleet.State{
	fleet.Error, fleet.Interrupted, fleet.Unhealthy, fleet.Unmanaged,
	fleet.Provisioning, fleet.Joining, fleet.Updating, fleet.Rebooting, fleet.Leaving,
	fleet.Ready, fleet.Held, fleet.New, fleet.Retired, overview.Unchecked,
}

func (p Page) badge(state fleet.State) (glyph string, textStyle lipgloss.Style) {
	switch state {
	case fleet.Ready:
		return "●", p.Good
	case fleet.Error:
		return "✗", p.Bad
	case fleet.Unhealthy, fleet.Interrupted, fleet.Unmanaged:
		return "▲", p.Warn
	case fleet.Provisioning, fleet.Joining, fleet.Updating, fleet.Rebooting, fleet.Leaving:
		return "◐", p.Accent
	case fleet.Held:
		return "■", p.Plain
	case fleet.New:
		return "○", p.Plain
	}
	return "·", p.Faint
}

// glyph is the node's in every view: that of its state, unless it is in trouble that the state doesn't tell.
func (p Page) glyph(n *fleet.Node) (string, lipgloss.Style) {
	switch tone := trouble(n); {
	case n.State == fleet.Error, tone == idle:
		return p.badge(overview.Shown(n))
	case tone == bad:
		return "▲", p.Bad
	}
	return "▲", p.Warn
}

func trouble(n *fleet.Node) tone {
	switch {
	case n.State == fleet.Error, n.Hardware != nil && len(n.Hardware.Alerts) > 0:
		return bad
	case n.State == fleet.Unhealthy, n.State == fleet.Interrupted, n.State == fleet.Unmanaged, overview.BMCDown(n):
		return warning
	}
	return idle
}

// Urgency orders nodes, with those that need a person first.
func Urgency(n *fleet.Node) int {
	rank := slices.Index(states, overview.Shown(n))
	if trouble(n) == idle {
		rank += len(states)
	}
	return rank
}

// staleAfter is the least age at which a reading counts as old.
const staleAfter = 30 * time.Second

// age is how old a node's reading is, once it has missed a turn.
func (p Page) age(n *fleet.Node) string {
	age := p.Now.Sub(n.Seen.At)
	if n.Seen.At.IsZero() || age < max(staleAfter, 2*p.Snapshot.Period) {
		return ""
	}
	return "seen " + style.Roughly(age) + " ago"
}

// Glyphs explains a node's glyph, in two lines.
func Glyphs(p Page) []string {
	explain := func(state fleet.State, text string) string {
		glyph, textStyle := p.badge(state)
		return "   " + textStyle.Render(glyph) + " " + text
	}
	return []string{
		explain(fleet.Error, "needs a person") + explain(fleet.Unhealthy, "in trouble, or has an alert") +
			explain(fleet.Joining, "at work"),
		explain(fleet.Ready, "ready") + explain(fleet.Held, "held") + explain(fleet.New, "new") +
			explain(fleet.Retired, "retired, or not checked"),
	}
}
