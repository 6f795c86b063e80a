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

type chassis struct {
	resource
	identifyLight
	Sensors, Thermal, Power link
}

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
	Name, FanName, MemberID, ReadingUnits                                  string
	Reading, ReadingCelsius, ReadingVolts, PowerConsumedWatts              number
	UpperThresholdFatal, UpperThresholdCritical, UpperThresholdNonCritical number
	LowerThresholdFatal, LowerThresholdCritical, LowerThresholdNonCritical number
	Status                                                                 status
}

type gauges struct {
	resource
	Temperatures, Fans, Voltages, PowerControl, PowerSupplies []gauge
}

// reading is a sensor of either kind.
type reading struct {
	name, unit   string
	value        number
	status       status
	upper, lower [3]number // fatal, critical, warning
}

var units = map[string]string{"Cel": "C", "Percent": "%", "{rev}/min": "RPM", "kW.h": "kWh", "W.h": "Wh"}

// Sensors reads those of the system's chassis. Where a BMC has both kinds, neither need be complete.
func (c *controller) Sensors(ctx context.Context) ([]fleet.Sensor, error) {
	s, err := c.system(ctx)
	if err != nil {
		return nil, err
	}
	boxes, err := follow[chassis](ctx, c, s.Links.Chassis...)
	if err != nil {
		return nil, err
	}
	var all []fleet.Sensor
	for _, box := range boxes {
		readings, err := c.readings(ctx, box)
		if err != nil {
			return nil, err
		}
		for _, r := range readings {
			if !r.status.absent() {
				all = append(all, r.sensor())
			}
		}
	}
	slices.SortStableFunc(all, func(a, b fleet.Sensor) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Name, b.Name))
	})
	return all, nil
}

func (c *controller) readings(ctx context.Context, box *chassis) (all []reading, _ error) {
	sensors, err := members[sensor](ctx, c, box.Sensors)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, s := range sensors {
		t := s.Thresholds
		named[s.Name] = true
		all = append(all, reading{
			cmp.Or(s.Name, s.ID), s.ReadingUnits, s.Reading, s.Status,
			[3]number{t.UpperFatal.Reading, t.UpperCritical.Reading, t.UpperCaution.Reading},
			[3]number{t.LowerFatal.Reading, t.LowerCritical.Reading, t.LowerCaution.Reading},
		})
	}
	older, err := follow[gauges](ctx, c, box.Thermal, box.Power)
	add := func(list []gauge, kind, unit string) {
		for _, g := range list {
			if name := cmp.Or(g.Name, g.FanName, kind+" "+g.MemberID); !named[name] {
				all = append(all, reading{
					name, cmp.Or(g.ReadingUnits, unit),
					cmp.Or(g.ReadingCelsius, g.ReadingVolts, g.PowerConsumedWatts, g.Reading), g.Status,
					[3]number{g.UpperThresholdFatal, g.UpperThresholdCritical, g.UpperThresholdNonCritical},
					[3]number{g.LowerThresholdFatal, g.LowerThresholdCritical, g.LowerThresholdNonCritical},
				})
			}
		}
	}
	for _, doc := range older {
		add(doc.Temperatures, "Temperature", "C")
		add(doc.Fans, "Fan", "RPM")
		add(doc.Voltages, "Voltage", "V")
		add(doc.PowerControl, "Power", "W")
		add(doc.PowerSupplies, "Power supply", "")
	}
	return all, err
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
	switch {
	case s.Severity == fleet.SeverityWarning || s.Severity == fleet.SeverityCritical:
		s.Detail = cmp.Or(detail, "the BMC rates it "+string(s.Severity))
	case !running || s.Value == nil && s.Unit != "":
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
