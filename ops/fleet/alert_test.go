package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhichEventsAreAlerts(t *testing.T) {
	now := time.Now()
	failed := func(age time.Duration) BMCEvent {
		return BMCEvent{Time: now.Add(-age), Source: "PSU", Message: "failed", Severity: SeverityCritical}
	}
	fixed := BMCEvent{Time: now, Source: "PSU", Severity: SeverityOK, Cleared: true}
	for name, tc := range map[string]struct {
		events []BMCEvent
		want   string
	}{
		"recent":             {[]BMCEvent{failed(time.Hour)}, "PSU: failed (logged)"},
		"repeated":           {[]BMCEvent{failed(time.Hour), failed(0)}, "PSU: failed (logged)"},
		"clock ahead":        {[]BMCEvent{failed(-9 * time.Hour)}, "PSU: failed (logged)"},
		"old":                {[]BMCEvent{failed(25 * time.Hour)}, ""},
		"no time":            {[]BMCEvent{{Severity: SeverityCritical}}, ""},
		"cleared":            {[]BMCEvent{failed(time.Hour), fixed}, ""},
		"failed again":       {[]BMCEvent{failed(time.Hour), fixed, failed(0)}, "PSU: failed (logged)"},
		"another is cleared": {[]BMCEvent{failed(time.Hour), {Source: "Fan", Cleared: true}}, "PSU: failed (logged)"},
		"buried":             {append([]BMCEvent{failed(0)}, make([]BMCEvent, 50)...), "PSU: failed (logged)"},
		"only a warning":     {[]BMCEvent{{Time: now, Severity: SeverityWarning}}, ""},
	} {
		h := (*Hardware)(nil).Next(Hardware{At: now, Events: tc.events})
		assert.Equal(t, tc.want, h.Alert(), name)
		assert.LessOrEqual(t, len(h.Events), keptEvents+1, name)
		assert.Equal(t, tc.want, h.Next(Hardware{At: now, Problem: &Problem{}}).Alert(), "%s, after a failed reading", name)
	}
}

func TestTrendsAreBoundedAndOutliveAFailedReading(t *testing.T) {
	read := func(name string, value float64) Hardware {
		return Hardware{Sensors: []Sensor{{Name: name, Value: &value, Severity: SeverityCritical}}}
	}
	first := new(Hardware).Next(read("T", 0))
	h := first
	for i := range 20 {
		h = h.Next(read("T", float64(i+1))).Next(Hardware{Problem: &Problem{}})
	}
	assert.Equal(t, "[5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20]", fmt.Sprint(h.Trend(0)))
	assert.Equal(t, "T: 20", h.Alert())
	assert.Equal(t, []float32{0}, first.Trend(0), "an earlier snapshot doesn't change")
	assert.Equal(t, []float32{7}, h.Next(read("U", 7)).Trend(0))
	assert.Empty(t, h.Next(Hardware{}).Alerts)
}
