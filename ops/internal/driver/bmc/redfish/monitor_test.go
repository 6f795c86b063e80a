//go:build linux

package redfish

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func describe(sensors []fleet.Sensor) (lines []string) {
	for _, s := range sensors {
		lines = append(lines, fmt.Sprintf("%s [%s]", s, s.Severity))
	}
	return lines
}

func TestSensorsAndEventsOfEitherGeneration(t *testing.T) {
	rack, node := faulty(t, "overheat")
	rack.SetPower("n", true)
	want := []string{
		"PSU 1: ok [ok]", "PSU 2: ok [ok]", "CPU Temp: 98 C, above the critical limit of 95 C [critical]",
		"Inlet Temp: 22 C [ok]",
		"Fan 1: 5400 RPM [ok]", "12V: 12.1 V [ok]", "Total Power: 180 W [ok]",
	}
	for _, old := range []bool{false, true} {
		require.NoError(t, rack.SetFault("n", "redfish-old", old))
		c := testNetwork(t).Controller(node)
		sensors, err := c.Sensors(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, describe(sensors))
		want = want[:len(want)-1]

		events, err := c.Events(t.Context(), 0)
		require.NoError(t, err)
		require.Len(t, events, 4)
		assert.Zero(t, events[0].Time, "its clock wasn't set")
		assert.Equal(t, fleet.SeverityCritical, events[3].Severity)
		assert.WithinDuration(t, time.Now(), events[3].Time, time.Hour)
		newest, err := c.Events(t.Context(), 3)
		require.NoError(t, err)
		assert.Equal(t, events[1:], newest)
	}

	rack.SetPower("n", false)
	require.NoError(t, rack.SetFault("n", "overheat", false))
	c := testNetwork(t).Controller(node)
	sensors, err := c.Sensors(t.Context())
	require.NoError(t, err)
	assert.Contains(t, describe(sensors), "CPU Temp: no reading [unknown]")
	events, err := c.Events(t.Context(), 0)
	require.NoError(t, err)
	assert.Empty(t, new(fleet.Hardware).Next(fleet.Hardware{At: time.Now(), Events: events}).Alerts,
		"the end of the heat clears its start")
}
