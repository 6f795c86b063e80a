// Package page draws the fleet, plans and runs as lines of text. It keeps no state and reads no keys.
package page

import (
	"slices"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Page is what drawing depends on, besides what is drawn.
type Page struct {
	*style.Theme
	Width int
	Now   time.Time
	// Snapshot is nil until the store has been read.
	Snapshot *fleet.Snapshot
}

// Unchecked stands for the state of a node that nothing has been asked of yet.
const Unchecked fleet.State = "not checked"

// Shown is the state to show. A record alone can't say that a node is well.
func Shown(n *fleet.Node) fleet.State {
	if n.Seen.At.IsZero() && !n.Working() &&
		(n.State == fleet.Ready || n.State == fleet.New || n.State == fleet.Joining) {
		return Unchecked
	}
	return n.State
}

// states lists what needs a person first, since a narrow header loses its end.
var states = []fleet.State{
	fleet.Error, fleet.Interrupted, fleet.Unhealthy, fleet.Unmanaged,
	fleet.Provisioning, fleet.Joining, fleet.Updating, fleet.Rebooting, fleet.Leaving,
	fleet.Ready, fleet.Held, fleet.New, fleet.Retired, Unchecked,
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

// glyph is a node in one cell, where an alert has no room of its own.
func (p Page) glyph(n *fleet.Node) (string, lipgloss.Style) {
	if n.State != fleet.Error && trouble(n) == bad {
		return "▲", p.Bad
	}
	return p.badge(Shown(n))
}

// Urgency orders states, with those that need a person first.
func Urgency(n *fleet.Node) int { return slices.Index(states, Shown(n)) }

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

func (p Page) state(state fleet.State) string {
	glyph, textStyle := p.badge(state)
	return textStyle.Render(glyph + " " + string(state))
}

// hang wraps plain text to the right of a lead.
func (p Page) hang(lead, text string) []string { return style.Hang(lead, text, p.Plain, p.Width) }
