package fleet

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"
)

// An Ack says which of a node's alerts an operator has silenced. Records share it, so it never changes.
type Ack struct {
	Who  string    `json:"who"`
	When time.Time `json:"when"`
	// Sensors were critical then, and Events are the keys of those that had been logged.
	Sensors []string `json:"sensors,omitempty"`
	Events  []string `json:"events,omitempty"`
}

// Key tells the event from others. The ID alone doesn't, since a cleared log uses those again.
func (e BMCEvent) Key() string {
	sum := fnv.New64a()
	fmt.Fprint(sum, e.ID, "\n", e.Time.Unix(), "\n", e.Source, "\n", e.Message)
	return fmt.Sprintf("%016x", sum.Sum64())
}

// concerns reports whether the event is about that sensor. Redfish gives only its type as the source.
func (e BMCEvent) concerns(sensor string) bool {
	return e.Source == sensor || strings.Contains(" "+e.Message+" ", " "+sensor+" ")
}

// Ack returns what silences the present alerts. The caller says who and when.
func (h *Hardware) Ack() Ack {
	var ack Ack
	for _, s := range h.Sensors {
		if s.Severity == SeverityCritical {
			ack.Sensors = append(ack.Sensors, s.Name)
		}
	}
	for _, e := range h.Events {
		ack.Events = append(ack.Events, e.Key())
	}
	return ack
}

// AlertsKey is the same for two readings that have the same critical sensors and events, whatever their values.
func (h *Hardware) AlertsKey() string {
	parts := h.Ack().Sensors
	for _, e := range h.Events {
		if e.Severity == SeverityCritical {
			parts = append(parts, e.Key())
		}
	}
	return strings.Join(parts, ",")
}

// After returns the Ack less the sensors of which the newest event is one that it doesn't know.
// Such a sensor has recovered since, or failed anew.
func (a Ack) After(events []BMCEvent) *Ack {
	a.Sensors = slices.DeleteFunc(slices.Clone(a.Sensors), func(sensor string) bool {
		for _, e := range slices.Backward(events) {
			if e.concerns(sensor) {
				return !slices.Contains(a.Events, e.Key())
			}
		}
		return false
	})
	return &a
}

// Silenced returns the reading with the alerts that ack covers moved to Acknowledged. Either may be nil.
func (h *Hardware) Silenced(ack *Ack) *Hardware {
	if h == nil || ack == nil || len(h.Alerts) == 0 {
		return h
	}
	ack = ack.After(h.Events)
	ack.Sensors = slices.DeleteFunc(ack.Sensors, func(sensor string) bool {
		return h.recovered[sensor].After(ack.When)
	})
	quiet := *h
	quiet.Alerts, _ = h.alerts(*ack)
	for _, alert := range h.Alerts {
		if !slices.Contains(quiet.Alerts, alert) {
			quiet.Acknowledged = append(quiet.Acknowledged, alert+" (by "+Clean(ack.Who)+")")
		}
	}
	return &quiet
}

// recoveriesBy adds the sensors that were critical in h and are well in next, as a BMC need not log that.
func (h *Hardware) recoveriesBy(next Hardware) map[string]time.Time {
	recovered := maps.Clone(h.recovered)
	for _, was := range h.Sensors {
		well := func(s Sensor) bool {
			return s.Name == was.Name && (s.Severity == SeverityOK || s.Severity == SeverityWarning)
		}
		if was.Severity != SeverityCritical || !slices.ContainsFunc(next.Sensors, well) {
			continue
		}
		if recovered == nil {
			recovered = map[string]time.Time{}
		}
		recovered[was.Name] = next.At
	}
	return recovered
}
