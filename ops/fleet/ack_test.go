package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestAWatchAlertsAgainForASensorThatFailsAnewUnlogged(t *testing.T) {
	var h *fleet.Hardware
	now := time.Unix(1e9, 0)
	read := func(severity fleet.Severity) {
		now = now.Add(time.Minute)
		h = h.Next(fleet.Hardware{At: now, Sensors: []fleet.Sensor{{Name: "Fan 1", Severity: severity}}})
	}
	read(fleet.SeverityCritical)
	ack := h.Ack()
	ack.Who, ack.When = "alice", now
	read(fleet.SeverityUnknown) // no reading is no recovery
	read(fleet.SeverityCritical)
	assert.Empty(t, h.Silenced(&ack).Alerts)
	assert.Equal(t, []string{"Fan 1: critical (by alice)"}, h.Silenced(&ack).Acknowledged)
	read(fleet.SeverityOK)
	read(fleet.SeverityCritical)
	assert.Equal(t, []string{"Fan 1: critical"}, h.Silenced(&ack).Alerts)
}
