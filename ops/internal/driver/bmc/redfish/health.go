package redfish

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

type status struct {
	State, Health, HealthRollup string
	Conditions                  []message
}

func (s status) absent() bool { return s.State == "Absent" }

// worst is the graver of its own health and that of all that it contains.
func (s status) worst() fleet.Severity {
	if rollup := severity(s.HealthRollup); isBad(rollup) {
		return fleet.Worse(rollup, severity(s.Health))
	}
	return severity(s.Health)
}

func (s status) condition() string {
	if len(s.Conditions) == 0 {
		return ""
	}
	return brief(s.Conditions[0].Message)
}

func isBad(s fleet.Severity) bool { return s == fleet.SeverityWarning || s == fleet.SeverityCritical }

// A part is anything that has a health and no reading.
type part struct {
	resource
	ID, Name, DeviceLocator    string
	Status                     status
	Location, PhysicalLocation struct {
		PartLocation struct{ ServiceLabel string }
	}
}

// reading calls the part by the label on the machine, if it has one.
func (p part) reading(kind string) reading {
	name := cmp.Or(p.PhysicalLocation.PartLocation.ServiceLabel, p.Location.PartLocation.ServiceLabel,
		p.DeviceLocator, p.Name, p.ID)
	if !strings.Contains(strings.ToLower(name), strings.ToLower(kind)) {
		name = kind + " " + name
	}
	return reading{name: name, id: p.ID, status: p.Status}
}

func (sr *sensorReader) parts(ctx context.Context, collection link, kind string) (all []reading, _ error) {
	parts, err := members[part](ctx, sr.client, collection)
	for _, p := range parts {
		all = append(all, p.reading(kind))
	}
	return all, err
}

// subsystems reads what newer BMCs have in place of Thermal and Power.
func (sr *sensorReader) subsystems(ctx context.Context, box *chassis, fans, supplies bool) (all []reading, _ error) {
	type subsystem struct {
		resource
		Fans, PowerSupplies, LeakDetection, LeakDetectors link
		FanRedundancy, PowerSupplyRedundancy              []part
	}
	links := []link{box.ThermalSubsystem}
	if supplies {
		links = append(links, box.PowerSubsystem)
	}
	docs, err := follow[subsystem](ctx, sr.client, links...)
	add := func(collection link, kind string, groups []part) {
		if err != nil {
			return
		}
		var more []reading
		more, err = sr.parts(ctx, collection, kind)
		all = append(all, more...)
		for i, group := range groups {
			all = append(all, reading{name: kind + " redundancy", id: strconv.Itoa(i + 1), status: group.Status})
		}
	}
	for _, doc := range docs {
		if fans {
			add(doc.Fans, "Fan", doc.FanRedundancy)
		}
		add(doc.PowerSupplies, "Power supply", doc.PowerSupplyRedundancy)
		if err != nil {
			break
		}
		var leaks []*subsystem
		leaks, err = follow[subsystem](ctx, sr.client, doc.LeakDetection)
		for _, leak := range leaks {
			add(leak.LeakDetectors, "Leak", nil)
		}
	}
	return all, err
}

// partsHealth has every drive and volume, since not every BMC counts those in the system's health.
// Of the many memory modules and processors it has those that are unwell.
func (sr *sensorReader) partsHealth(ctx context.Context, s *system) (all []reading, _ error) {
	cards, err := sr.storage(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, card := range cards {
		all = append(all, card.readings()...)
	}
	for _, group := range []struct {
		kind       string
		summary    status
		collection link
	}{{"Memory", s.MemorySummary.Status, s.Memory}, {"Processor", s.ProcessorSummary.Status, s.Processors}} {
		if !isBad(group.summary.worst()) {
			continue
		}
		parts, err := sr.parts(ctx, group.collection, group.kind)
		if err != nil {
			return nil, err
		}
		parts = slices.DeleteFunc(parts, func(r reading) bool { return !isBad(severity(r.status.Health)) })
		all = append(all, withSummary(parts, group.kind, group.summary)...)
	}
	return all, nil
}

// withSummary adds the health of a whole to its parts, unless one of those explains it.
func withSummary(parts []reading, name string, whole status) []reading {
	explains := func(r reading) bool { return !r.status.absent() && atLeastAsBad(severity(r.status.Health), whole) }
	if !isBad(whole.worst()) || slices.ContainsFunc(parts, explains) {
		return parts
	}
	return append(parts, summary(name, whole))
}

func atLeastAsBad(s fleet.Severity, than status) bool { return fleet.Worse(s, than.worst()) == s }

func summary(name string, whole status) reading {
	whole.Health = string(whole.worst())
	return reading{name: name, status: whole}
}

// addUnexplained adds the health of the system and of each chassis, where that is worse than any sensor or part shows.
func (sr *sensorReader) addUnexplained(
	ctx context.Context, all []fleet.Sensor, s *system, boxes []*chassis,
) ([]fleet.Sensor, error) {
	unexplained := func(whole status) bool {
		explains := func(sensor fleet.Sensor) bool { return atLeastAsBad(sensor.Severity, whole) }
		inUse := !whole.absent() && whole.State != "Disabled"
		return inUse && isBad(whole.worst()) && (whole.condition() != "" || !slices.ContainsFunc(all, explains))
	}
	if unexplained(s.Status) {
		health := summary("System health", s.Status)
		if s.has(faultListExplainsHealth) {
			var err error
			if health.detail, err = sr.presentFaults(ctx, s); err != nil {
				return nil, err
			}
		}
		all = append(all, health.sensor())
	}
	for _, box := range boxes {
		if unexplained(box.Status) {
			all = append(all, summary("Chassis "+box.ID, box.Status).sensor())
		}
	}
	return all, nil
}

func (sr *sensorReader) presentFaults(ctx context.Context, s *system) (string, error) {
	logs, err := sr.managersLogs(ctx, s)
	i := slices.IndexFunc(logs, func(l *logService) bool { return strings.EqualFold(l.ID, faultList) })
	if i < 0 {
		return "", err
	}
	entries, err := members[logEntry](ctx, sr.client, logs[i].Entries)
	var messages []string
	for _, e := range entries {
		messages = append(messages, brief(e.Message))
	}
	return strings.Join(messages, " "), err
}
