package redfish

import (
	"maps"
	"slices"
	"time"
)

const cpuLimit = 95

// chassis has both kinds of sensor, and only the older kind has them all.
func (y *System) chassis(t tree, on bool) object {
	at := y.chassisPath()
	gauge := func(name, key string, value float64, health string) object {
		if !on && name != "Inlet Temp" {
			return object{"Name": name, key: nil, "Status": object{"State": "StandbyOffline"}}
		}
		return object{"Name": name, key: value, "Status": object{"State": "Enabled", "Health": health}}
	}
	with := func(document, more object) object {
		maps.Copy(document, more)
		return document
	}
	heat, health := 48.0, "OK"
	supply := map[bool]string{true: "Critical", false: "OK"}[y.ailing[faultSupply]]
	if y.ailing[faultOverheat] {
		heat, health = cpuLimit+3, "Critical"
	}
	box := object{
		"Thermal": t.add(at+"/Thermal", object{
			"Temperatures": []object{
				gauge("Inlet Temp", "ReadingCelsius", 22, "OK"),
				with(gauge("CPU Temp", "ReadingCelsius", heat, health), object{"UpperThresholdCritical": cpuLimit}),
			},
			"Fans": []object{with(gauge("Fan 1", "Reading", 5400, "OK"), object{"ReadingUnits": "RPM"})},
		}),
		"Power": t.add(at+"/Power", object{
			"Voltages": []object{gauge("12V", "ReadingVolts", 12.1, "OK")},
			"PowerSupplies": []object{
				{"Name": "PSU 1", "Status": object{"State": "Enabled", "Health": "OK"}},
				{"Name": "PSU 2", "Status": object{"State": "Enabled", "Health": supply}},
				{"Name": "PSU 3", "Status": object{"State": "Absent"}},
			},
		}),
	}
	if !y.server.faults[faultOld] {
		box["Sensors"] = t.collect(at+"/Sensors",
			with(gauge("Inlet Temp", "Reading", 22, "OK"), object{"ReadingUnits": "Cel"}),
			with(gauge("CPU Temp", "Reading", heat, health), object{
				"ReadingUnits": "Cel", "Thresholds": object{"UpperCritical": object{"Reading": cpuLimit}},
			}),
			with(gauge("Total Power", "Reading", 180, "OK"), object{"ReadingUnits": "W"}))
	}
	return box
}

type entry struct {
	time                            time.Time
	number                          int // the sensor's
	sensor, message, severity, code string
}

// ailments gives the entry that each fault of the hardware logs.
var ailments = map[string]entry{
	faultOverheat: {number: 4, sensor: "Temperature", message: "CPU Temp is above its critical limit"},
	faultSupply:   {number: 5, sensor: "Power Supply / Converter", message: "PSU 2 has failed"},
	faultMemory:   {number: 6, sensor: "Memory", message: "DIMM A1 had an uncorrectable error"},
}

// setHealthFault needs the server's mu.
func (y *System) setHealthFault(fault string, on bool) {
	e := ailments[fault]
	e.time, e.severity, e.code = time.Now(), "Critical", "Assert"
	if !on {
		e.message, e.severity, e.code = "No longer so: "+e.message, "OK", "Deassert"
	}
	if on != y.ailing[fault] {
		y.log, y.ailing[fault] = append(y.log, e), on
	}
}

// logs lists a log of no interest before the one of events.
func (y *System) logs(t tree, owner string) object {
	at := owner + "/LogServices"
	var entries []object
	for _, e := range y.log {
		entries = append(entries, object{
			"Created": e.time.Format(time.RFC3339), "EntryType": "SEL", "SensorType": e.sensor,
			"SensorNumber": e.number,
			"Message":      e.message, "Severity": e.severity, "EntryCode": e.code,
		})
	}
	events := t.collect(at+"/2/Entries", entries...)
	if members, ok := t[at+"/2/Entries"]["Members"].([]object); ok && y.server.faults[faultOld] {
		slices.Reverse(members)
	}
	return t.collect(at,
		object{"Name": "Maintenance", "Entries": t.collect(at+"/1/Entries", object{"Message": "Somebody logged in."})},
		object{
			"Name": "Events", "LogEntryType": "SEL", "Entries": events,
			"Actions": object{"#LogService.ClearLog": object{"target": owner + clearLogPath}},
		})
}
