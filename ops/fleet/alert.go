package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// alertAge is how long a critical event that nothing has cleared stays an alert.
	alertAge = 24 * time.Hour
	// trendLength is how many values of each sensor are kept.
	trendLength = 16
	// keptEvents is how many of the newest events are kept, besides those that are alerts.
	keptEvents = 8
)

// Hardware is what a node's BMC last said of the machine's condition. Snapshots share it, so it never changes.
type Hardware struct {
	At      time.Time
	Product Product
	Sensors []Sensor
	// SensorsAt is when the Sensors were read, or zero if they never were.
	SensorsAt time.Time
	// Events are the newest few and any that are alerts, oldest first.
	Events []BMCEvent
	// Problem is why the last reading failed. What it didn't reach is then older than At, or empty.
	Problem *Problem
	// Alerts are the critical sensors, and then the recent critical events that nothing has cleared, newest first
	// and one for each source. In a snapshot, a degraded RAID array of the host comes before them.
	// They stand beside the node's state, and no plan or guard goes by them.
	Alerts []string
	// Acknowledged are the alerts that an operator has silenced, and are not among Alerts.
	Acknowledged []string

	trends []trend // by sensor
	// recovered has when each sensor was last seen to stop being critical.
	recovered map[string]time.Time
}

type trend struct {
	values [trendLength]float32
	count  uint8
}

// Next returns the reading that follows h, which may be nil, with its alerts and trends worked out.
// Where next has a Problem, its empty parts are taken from h.
func (h *Hardware) Next(next Hardware) *Hardware {
	if h == nil {
		h = &Hardware{}
	}
	failed := next.Problem != nil
	if failed && next.Product == (Product{}) {
		next.Product = h.Product
	}
	if failed && next.Events == nil {
		next.Events = h.Events
	}
	if failed && next.Sensors == nil {
		next.Sensors, next.SensorsAt, next.trends = h.Sensors, h.SensorsAt, h.trends
	} else {
		next.SensorsAt, next.trends = next.At, h.extend(next.Sensors)
	}
	next.recovered = h.recoveriesBy(next)
	next.Alerts, next.Events = next.alerts(Ack{})
	return &next
}

func (h *Hardware) extend(sensors []Sensor) []trend {
	trends := make([]trend, len(sensors))
	for i, s := range sensors {
		if s.Value == nil {
			continue // a gap ends a trend
		}
		t := &trends[i]
		if i < len(h.trends) && h.Sensors[i].Name == s.Name && h.Sensors[i].Unit == s.Unit {
			*t = h.trends[i]
		}
		copy(t.values[:], t.values[1:])
		t.values[trendLength-1], t.count = float32(*s.Value), min(t.count+1, trendLength)
	}
	return trends
}

// Trend returns the latest values of Sensors[i], oldest first.
func (h *Hardware) Trend(i int) []float32 {
	if i >= len(h.trends) {
		return nil
	}
	return slices.Clone(h.trends[i].values[trendLength-h.trends[i].count:])
}

// alerts leaves out what ack covers. It also returns the events that are worth keeping.
func (h *Hardware) alerts(ack Ack) (alerts []string, kept []BMCEvent) {
	type condition struct{ source, name string }
	alerted, settled := map[string]bool{}, map[condition]bool{}
	// The newest event of each critical sensor is kept, since it tells whether an Ack is for this failure.
	failing := h.Ack().Sensors
	for _, s := range h.Sensors {
		if s.Severity == SeverityCritical && !slices.Contains(ack.Sensors, s.Name) {
			alerts, alerted[s.Name] = append(alerts, s.String()), true
		}
	}
	for i, e := range slices.Backward(h.Events) {
		c := condition{e.Source, e.Condition}
		if e.Cleared {
			settled[c] = true
		}
		group, _, _ := strings.Cut(e.Condition, "/")
		ended := settled[c] || settled[condition{e.Source, group}]
		// A BMC's clock is often set to local time, so an event may seem to lie ahead.
		open := e.Severity == SeverityCritical && !ended && h.At.Sub(e.Time).Abs() < alertAge
		untold := len(failing)
		failing = slices.DeleteFunc(failing, e.concerns)
		if open || len(failing) < untold || i >= len(h.Events)-keptEvents {
			kept = append(kept, e)
		}
		if open && !alerted[e.Source] && !slices.Contains(ack.Events, e.Key()) {
			alerts, alerted[e.Source] = append(alerts,
				strings.TrimPrefix(e.Source+": "+e.Message, ": ")+" (logged)"), true
		}
	}
	slices.Reverse(kept)
	return alerts, kept
}

// With returns the reading with the host's own alert before the others. h may be nil. No Ack covers that alert,
// since nothing would tell the next failure of a disk from this one.
func (h *Hardware) With(seen Seen) *Hardware {
	if !seen.SSH.OK || seen.Host.Degraded == "" {
		return h
	}
	both := *cmp.Or(h, &Hardware{At: seen.At})
	both.Alerts = slices.Concat([]string{seen.Host.Degraded}, both.Alerts)
	return &both
}

// Alert is the first of the alerts and a count of the others, or "". h may be nil.
func (h *Hardware) Alert() string {
	switch {
	case h == nil || len(h.Alerts) == 0:
		return ""
	case len(h.Alerts) == 1:
		return h.Alerts[0]
	}
	return fmt.Sprintf("%s, and %d more", h.Alerts[0], len(h.Alerts)-1)
}

// Reading is the value with its unit, or "".
func (s Sensor) Reading() string {
	if s.Value == nil {
		return ""
	}
	return Quantity(*s.Value, s.Unit)
}

func (s Sensor) String() string {
	words := strings.Trim(s.Reading()+", "+s.Detail, ", ")
	if words == "" {
		words = string(s.Severity)
	}
	return s.Name + ": " + words
}

func (p Product) String() string {
	text := strings.TrimSpace(p.Vendor + " " + p.Model)
	if p.Serial != "" {
		text = strings.TrimPrefix(text+", serial "+p.Serial, ", ")
	}
	return text
}

// Quantity writes a value with its unit.
func Quantity(value float64, unit string) string {
	return strings.TrimSpace(strconv.FormatFloat(value, 'f', -1, 64) + " " + unit)
}

// Worse returns the graver of two severities. One that is unknown is graver only than ok.
func Worse(a, b Severity) Severity {
	order := []Severity{SeverityOK, SeverityUnknown, SeverityWarning, SeverityCritical}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}
