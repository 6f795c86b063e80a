//go:build linux

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSensorsAndEvents(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.SetPower("w1", true)
	require.NoError(t, s.SetFault("w1", "overheat", true))
	require.NoError(t, s.SetFault("w1", "psu-failed", true))
	s.run(0, "sensors w1 --read-only").prints(`NODE  SENSOR      VALUE     SEVERITY  DETAIL
w1    Inlet Temp  23 C      ok
w1    CPU Temp    97 C      critical  above the critical limit of 90 C
w1    Fan 1       5400 RPM  ok
w1    Fan 2       5520 RPM  ok
w1    12V         12.06 V   ok
w1    Power       184 W     ok
w1    PSU 1       -         ok        present
w1    PSU 2       -         critical  present, failed
`)
	sensors := decode[struct{ Nodes []sensorsJSON }](t, s.run(0, "sensors w2 --json").out.String()).Nodes[0].Sensors
	assert.Equal(t, sensorJSON{"Inlet Temp", new(21.0), "C", "ok", ""}, sensors[0])
	assert.Equal(t, sensorJSON{"CPU Temp", nil, "C", "unknown", "no reading"}, sensors[1])

	require.NoError(t, s.SetFault("w1", "psu-failed", false))
	s.run(0, "events w1 --read-only").prints("critical  CPU Temp        above the critical limit of 90 C, at 97 C\n",
		"ok        PSU 2           ended: failed\n")
	events := decode[struct{ Nodes []bmcEventsJSON }](t, s.run(0, "events w1 -n 1 --json").out.String()).Nodes[0].Events
	require.Len(t, events, 1)
	assert.WithinDuration(t, time.Now(), events[0].Time, time.Hour)
	assert.Equal(t, bmcEventJSON{"4", events[0].Time, "PSU 2", "ended: failed", "ok", true}, events[0])
	assert.Empty(t, s.run(0, "events -n 0").all())

	require.NoError(t, s.SetFault("w2", "bmc-password", true))
	s.run(1, "sensors").prints("w1    CPU Temp").warns("w2: BMC", "rejected user")
	assert.NotContains(t, s.run(1, "events --json").prints(`"events": []`, "rejected user").out.String(), "null")
	assert.Equal(t, 2, s.Stats("w2").FailedLogins, "one for each command")
	s.run(4, "sensors w9")
}

func TestAnAlertStandsBesideTheState(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "apply --yes")
	s.run(0, "status w1 --check").prints("Machine: rackhand Lab node, serial LAB")
	s.run(0, "status --json").prints(`"vendor": "rackhand"`, `"model": "Lab node"`, `"serial": "LAB`, `"alerts": []`)

	require.NoError(t, s.SetFault("w1", "overheat", true))
	require.NoError(t, s.SetFault("w2", "memory-error", true))
	s.run(2, "status --check").prints("w1    ready (alert)",
		"\nAlert on w1: CPU Temp: 97 C, above the critical limit of 90 C\nAlert on w2: DIMM A1: uncorrectable error (logged)\n")
	assert.Equal(t, "ready", s.state("w1"))
	assert.NotContains(t, s.run(0, "status --check --no-hardware").all(), "lert")
	s.run(0, "--plan --detailed-exitcode")
	s.run(0, "drain w1 --yes")
	s.run(0, "join w1 --yes")

	require.NoError(t, s.SetFault("w1", "overheat", false))
	require.NoError(t, s.SetFault("w2", "memory-error", false))
	s.run(0, "status --check")
}
