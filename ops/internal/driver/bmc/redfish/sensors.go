package redfish

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// number is a reading or a threshold. Some BMCs give one as a string, and "N/A" for none.
type number struct{ value *float64 }

func (n *number) UnmarshalJSON(data []byte) error {
	if v, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil &&
		!math.IsNaN(v) && !math.IsInf(v, 0) {
		n.value = &v
	}
	return nil
}

// sensor is a member of a chassis's Sensors.
type sensor struct {
	resource
	ID, Name, ReadingUnits string
	Reading                number
	Status                 status
	Thresholds             struct {
		UpperFatal, UpperCritical, UpperCaution, LowerFatal, LowerCritical, LowerCaution struct{ Reading number }
	}
}

// gauge is an entry of the older Thermal and Power documents.
type gauge struct {
	Name, FanName, ReadingUnits                                            string
	Reading, ReadingCelsius, ReadingVolts, PowerConsumedWatts              number
	UpperThresholdFatal, UpperThresholdCritical, UpperThresholdNonCritical number
	LowerThresholdFatal, LowerThresholdCritical, LowerThresholdNonCritical number
	Status                                                                 status
}

type gauges struct {
	resource
	Temperatures, Fans, Voltages, PowerControl, PowerSupplies, Redundancy []gauge
}

// reading is a sensor of either kind.
type reading struct {
	name, unit string
	// id and box tell apart readings that have one name.
	id, box string
	value   number
	status  status
	// detail is what the BMC says is wrong.
	detail       string
	upper, lower [3]number // fatal, critical, warning
}

var units = map[string]string{"Cel": "C", "Percent": "%", "{rev}/min": "RPM", "kW.h": "kWh", "W.h": "Wh"}

// A sensorReader reads a machine's sensors, and the health of its parts.
type sensorReader struct {
	*machine
	boxes chassisList
}

// Sensors reads those of the machine's chassis, and the health of its parts.
func (sr *sensorReader) Sensors(ctx context.Context) ([]fleet.Sensor, error) {
	s, err := sr.system(ctx)
	if err != nil {
		return nil, err
	}
	boxes, err := sr.chassisOf(ctx, s)
	if err != nil {
		return nil, err
	}
	var readings []reading
	for _, box := range boxes {
		more, err := sr.readings(ctx, s, box)
		if err != nil {
			return nil, err
		}
		readings = append(readings, more...)
	}
	parts, err := sr.partsHealth(ctx, s)
	if err != nil {
		return nil, err
	}
	readings = slices.DeleteFunc(append(readings, parts...), func(r reading) bool { return r.status.absent() })
	tellApart(readings)
	all := make([]fleet.Sensor, len(readings))
	for i, r := range readings {
		all[i] = r.sensor()
	}
	all, err = sr.addUnexplained(ctx, all, s, boxes)
	slices.SortStableFunc(all, func(a, b fleet.Sensor) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Name, b.Name))
	})
	return all, err
}

// tellApart adds to a name that several readings share the first of their chassis, unit and ID in which they differ.
func tellApart(readings []reading) {
	for _, mark := range []func(reading) string{
		func(r reading) string { return r.box },
		func(r reading) string { return cmp.Or(units[r.unit], r.unit) },
		func(r reading) string { return r.id },
	} {
		first, differ := map[string]string{}, map[string]bool{}
		for _, r := range readings {
			if _, seen := first[r.name]; !seen {
				first[r.name] = mark(r)
			}
			differ[r.name] = differ[r.name] || first[r.name] != mark(r)
		}
		for i, r := range readings {
			if differ[r.name] && mark(r) != "" {
				readings[i].name += " (" + mark(r) + ")"
			}
		}
	}
}

// readings has both kinds of sensor, since where a BMC has both, neither need be complete.
func (sr *sensorReader) readings(ctx context.Context, owner *system, box *chassis) (all []reading, _ error) {
	sensors, err := members[sensor](ctx, sr.client, box.Sensors)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, s := range sensors {
		t := s.Thresholds
		named[s.Name] = true
		all = append(all, reading{
			name: cmp.Or(s.Name, s.ID), id: s.ID, unit: s.ReadingUnits, value: s.Reading, status: s.Status,
			upper: [3]number{t.UpperFatal.Reading, t.UpperCritical.Reading, t.UpperCaution.Reading},
			lower: [3]number{t.LowerFatal.Reading, t.LowerCritical.Reading, t.LowerCaution.Reading},
		})
	}
	older, err := follow[gauges](ctx, sr.client, box.Thermal, box.Power)
	if err != nil {
		return nil, err
	}
	var hasFans, hasSupplies bool
	for _, doc := range older {
		hasFans, hasSupplies = hasFans || len(doc.Fans) > 0, hasSupplies || len(doc.PowerSupplies) > 0
		all = append(all, slices.DeleteFunc(doc.readings(owner), func(r reading) bool { return named[r.name] })...)
	}
	parts, err := sr.subsystems(ctx, box, !hasFans, !hasSupplies)
	all = append(all, parts...)
	for i := range all {
		all[i].box = box.ID
	}
	return all, err
}

func (doc *gauges) readings(owner *system) (all []reading) {
	add := func(list []gauge, kind, unit string, useNames bool) {
		for i, g := range list {
			number := strconv.Itoa(i + 1)
			name := strings.TrimSpace(cmp.Or(g.Name, g.FanName))
			if name == "" || name == "nil" || !useNames {
				name = kind + " " + number
			}
			all = append(all, g.reading(name, number, unit))
		}
	}
	add(doc.Temperatures, "Temperature", "C", true)
	add(doc.Fans, "Fan", "RPM", true)
	add(doc.Voltages, "Voltage", "V", true)
	add(doc.PowerControl, "Power", "W", true)
	add(doc.PowerSupplies, "Power supply", "", !owner.has(suppliesShareAName))
	add(doc.Redundancy, "Redundancy", "", true)
	return all
}

func (g gauge) reading(name, id, unit string) reading {
	return reading{
		name: name, id: id, unit: cmp.Or(g.ReadingUnits, unit), status: g.Status,
		value: cmp.Or(g.ReadingCelsius, g.ReadingVolts, g.PowerConsumedWatts, g.Reading),
		upper: [3]number{g.UpperThresholdFatal, g.UpperThresholdCritical, g.UpperThresholdNonCritical},
		lower: [3]number{g.LowerThresholdFatal, g.LowerThresholdCritical, g.LowerThresholdNonCritical},
	}
}

var severities = map[string]fleet.Severity{
	"ok": fleet.SeverityOK, "warning": fleet.SeverityWarning, "critical": fleet.SeverityCritical,
}

func severity(health string) fleet.Severity {
	return cmp.Or(severities[strings.ToLower(health)], fleet.SeverityUnknown)
}

// sensor uses the health that the BMC reports, since unused thresholds are often given as 0. It compares the reading
// with the thresholds only if the BMC reports no health.
func (r reading) sensor() fleet.Sensor {
	s := fleet.Sensor{
		Name: clean(r.name), Value: r.value.value, Unit: clean(cmp.Or(units[r.unit], r.unit)),
		Severity: severity(r.status.Health),
	}
	crossed, detail := r.crossed(s.Unit)
	running := r.status.State == "" || r.status.State == "Enabled"
	// A sensor that is switched off keeps whatever health it last had. A part that has failed may well be offline.
	measures := r.unit != "" || s.Value != nil
	switchedOff := measures && (r.status.State == "Disabled" || r.status.State == "StandbyOffline")
	switch {
	case isBad(s.Severity) && !switchedOff:
		s.Detail = clean(cmp.Or(detail, r.detail, r.status.condition(), "the BMC rates it "+string(s.Severity)))
	case s.Severity == fleet.SeverityOK && !measures:
	case s.Severity == fleet.SeverityOK && running && s.Value == nil:
		s.Unit = "" // it has only a state, as a "power good" signal has
	case !running || s.Value == nil:
		s.Value, s.Severity, s.Detail = nil, fleet.SeverityUnknown, "no reading"
	case s.Severity == fleet.SeverityUnknown && s.Value != nil:
		s.Severity, s.Detail = crossed, detail
	}
	return s
}

func (r reading) crossed(unit string) (fleet.Severity, string) {
	for i, level := range []string{"fatal", "critical", "warning"} {
		how := cmp.Or(severities[level], fleet.SeverityCritical)
		switch value, upper, lower := r.value.value, r.upper[i].value, r.lower[i].value; {
		case value == nil:
		case upper != nil && *upper != 0 && *value >= *upper:
			return how, "above the " + level + " limit of " + fleet.Quantity(*upper, unit)
		case lower != nil && *value < *lower:
			return how, "below the " + level + " limit of " + fleet.Quantity(*lower, unit)
		}
	}
	return fleet.SeverityOK, ""
}
