package metrics

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/ops/fleet"
)

// The metric for a reading in any unit that baseUnit doesn't know.
const otherUnits = "sensor_value"

// baseUnit returns the metric that a reading belongs in, and its value there.
func baseUnit(value float64, unit string) (metric string, _ float64) {
	switch unit {
	case "C":
		return "sensor_temperature_celsius", value
	case "F":
		return "sensor_temperature_celsius", (value - 32) * 5 / 9
	case "K":
		return "sensor_temperature_celsius", value - 273.15
	case "RPM":
		return "sensor_speed_rpm", value
	case "V":
		return "sensor_voltage_volts", value
	case "A":
		return "sensor_current_amperes", value
	case "W":
		return "sensor_power_watts", value
	case "%":
		return "sensor_ratio", value / 100
	}
	return otherUnits, value
}

var severities = []fleet.Severity{fleet.SeverityOK, fleet.SeverityWarning, fleet.SeverityCritical}

func sensorFamilies() []family {
	// The names are worked out once for each node, and not for each metric.
	names := map[*fleet.Node][]string{}
	ofSensors := func(samples func(p *page, s fleet.Sensor, node, name string)) func(*page) {
		return ofNodes(func(p *page, n *fleet.Node) {
			if n.Hardware == nil {
				return
			}
			if names[n] == nil {
				names[n] = sensorNames(p, n.Hardware.Sensors)
			}
			for i, s := range n.Hardware.Sensors {
				samples(p, s, n.Name, names[n][i])
			}
		})
	}
	readings := func(metric, help string) family {
		return family{metric, help, ofSensors(func(p *page, s fleet.Sensor, node, name string) {
			if s.Value == nil || math.IsNaN(*s.Value) || math.IsInf(*s.Value, 0) {
				return
			}
			switch belongs, value := baseUnit(*s.Value, s.Unit); {
			case belongs != metric:
			case metric == otherUnits:
				p.add(value, "node", node, "sensor", name, "unit", p.text(s.Unit))
			default:
				p.add(value, "node", node, "sensor", name)
			}
		})}
	}
	return []family{
		{"sensor_state", "0 if the sensor is ok, 1 at a warning, and 2 if it is critical.",
			ofSensors(func(p *page, s fleet.Sensor, node, name string) {
				if state := slices.Index(severities, s.Severity); state >= 0 {
					p.add(float64(state), "node", node, "sensor", name)
				}
			})},
		readings("sensor_temperature_celsius", "A temperature."),
		readings("sensor_speed_rpm", "A fan's speed."),
		readings("sensor_voltage_volts", "A voltage."),
		readings("sensor_current_amperes", "A current."),
		readings("sensor_power_watts", "A power draw."),
		readings("sensor_ratio", "A reading that the BMC gives in percent, as a share of 1."),
		readings(otherUnits, "A reading in any other unit, as the BMC gives it."),
	}
}

// sensorNames numbers the sensors that share a name, as a Dell's two "Temp" do, in the BMC's order.
func sensorNames(p *page, sensors []fleet.Sensor) []string {
	names := make([]string, len(sensors))
	taken := make(map[string]bool, len(sensors))
	for i, s := range sensors {
		names[i] = cmp.Or(p.text(s.Name), "unnamed")
		taken[names[i]] = true
	}
	numbers := make(map[string]int, len(sensors))
	for i, name := range names {
		for again := numbers[name] > 0; again; again = taken[names[i]] {
			numbers[name]++
			names[i] = name + " #" + strconv.Itoa(numbers[name])
		}
		numbers[name], taken[names[i]] = max(numbers[name], 1), true
	}
	return names
}
