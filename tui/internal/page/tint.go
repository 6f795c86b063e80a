package page

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
)

// A Tint is what the racks are coloured by.
type Tint int

// The tints, in the order of TintNames.
const (
	ByState Tint = iota
	ByTemperature
	ByPower
	ByDrift
)

// TintNames are the words for the tints.
var TintNames = []string{"state", "temperature", "power", "drift"}

// A level is a node's place on a tint's scale.
type level int

const (
	unread level = iota
	low
	middle
	high
)

// bar shows a level without its colour.
func (l level) bar() string { return [...]string{"·", "▁", "▄", "▇"}[l] }

const warm, hot = 60, 80 // °C

// measure returns a node's level, and the value by which it has that.
func (t Tint) measure(p Page, n *fleet.Node) (level, float64) {
	switch t {
	case ByTemperature:
		switch celsius, severity, known := overview.Temperature(n); {
		case !known:
		case celsius >= hot || severity == fleet.SeverityCritical:
			return high, celsius
		case celsius >= warm || severity == fleet.SeverityWarning:
			return middle, celsius
		default:
			return low, celsius
		}
	case ByPower:
		if watts, known := overview.Watts(n); known {
			return min(max(low+level(3*watts/max(p.Overview.MostWatts, 1)), low), high), watts
		}
	case ByDrift:
		if overview.Drifted(p.Snapshot, n) {
			return high, 1
		}
		if overview.Shown(n) != overview.Unchecked && p.Snapshot.Value(n, "drift") == "false" {
			return low, 0
		}
	}
	return unread, 0
}

// style keeps yellow and red for what is wrong, which a high draw is not.
func (t Tint) style(p Page, l level) lipgloss.Style {
	switch t {
	case ByPower:
		return [...]lipgloss.Style{p.Faint, p.Faint, p.Plain, p.Accent}[l]
	case ByDrift:
		return [...]lipgloss.Style{p.Faint, p.Good, p.Warn, p.Warn}[l]
	}
	return [...]lipgloss.Style{p.Faint, p.Good, p.Warn, p.Bad}[l]
}

// tag is a node's value, beside its name.
func (t Tint) tag(l level, value float64) string {
	switch {
	case l == unread:
		return "?"
	case t == ByTemperature:
		return rounded(value, "C")
	case t == ByPower:
		return rounded(value, "W")
	case l == high:
		return "drift"
	}
	return ""
}

// total sums a rack up: by its hottest node, its whole draw, or how many have drifted.
func (t Tint) total(r tally) string {
	switch {
	case r.level == unread, t == ByDrift && r.sum == 0:
		return ""
	case t == ByTemperature:
		return rounded(r.most, "C")
	case t == ByDrift:
		return rounded(r.sum, "drift")
	case r.sum >= 1000:
		return fmt.Sprintf("%.1f kW", r.sum/1000)
	}
	return rounded(r.sum, "W")
}

// Legend explains the colours.
func (t Tint) Legend(p Page) string {
	third := p.Overview.MostWatts / 3
	var words [4]string
	switch {
	case t == ByState:
		return ""
	case t == ByTemperature:
		words = [...]string{
			"not read", fmt.Sprint("under ", warm), fmt.Sprint("under ", hot), fmt.Sprint(hot, " C or more"),
		}
	case t == ByDrift:
		words = [...]string{"not known", "as wanted", "", "drifted"}
	case third == 0:
		return "no BMC has given its draw"
	default:
		words = [...]string{
			"not read", fmt.Sprintf("under %.0f", third), fmt.Sprintf("under %.0f", 2*third),
			"up to " + rounded(3*third, "W"),
		}
	}
	var parts []string
	for _, l := range []level{low, middle, high, unread} {
		if words[l] != "" {
			parts = append(parts, t.style(p, l).Render(l.bar()+" "+words[l]))
		}
	}
	return strings.Join(parts, gap)
}
