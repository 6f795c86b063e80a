package redfish

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// firstYear is earlier than any Redfish BMC: a time before it is from a clock that was never set.
const firstYear = 2010

type logService struct {
	resource
	ID, LogEntryType string
	Entries          link
	Actions          struct {
		Clear struct{ Target string } `json:"#LogService.ClearLog"`
	}
}

type logEntry struct {
	resource
	ID, Name, Message, MessageID, Severity         string
	Created, EventTimestamp, SensorType, EntryCode string
	Resolved                                       bool
	SensorNumber                                   number
	Links                                          struct{ OriginOfCondition link }
}

// eventLog returns the best of the system's logs and its managers', or nil.
func (r *logReader) eventLog(ctx context.Context) (*logService, error) {
	s, err := r.system(ctx)
	if err != nil {
		return nil, err
	}
	logs, err := members[logService](ctx, r.client, s.LogServices)
	// A manager's log may be of other systems too, so a good one of the system's own comes first.
	if err == nil && !slices.ContainsFunc(logs, func(l *logService) bool { return l.rank() > 1 }) {
		var more []*logService
		more, err = r.managersLogs(ctx, s)
		logs = append(logs, more...)
	}
	logs = slices.DeleteFunc(logs, func(l *logService) bool { return l.rank() == 0 })
	if err != nil || len(logs) == 0 {
		return nil, err
	}
	return slices.MaxFunc(logs, func(a, b *logService) int { return a.rank() - b.rank() }), nil
}

func (m *machine) managersLogs(ctx context.Context, s *system) (all []*logService, _ error) {
	type manager struct {
		resource
		LogServices link
	}
	managers, err := follow[manager](ctx, m.client, s.Links.ManagedBy...)
	if err != nil {
		return nil, err
	}
	for _, each := range managers {
		logs, err := members[logService](ctx, m.client, each.LogServices)
		if err != nil {
			return nil, err
		}
		all = append(all, logs...)
	}
	return all, nil
}

// Events reads the log of the hardware's events.
func (r *logReader) Events(ctx context.Context, limit int) ([]fleet.BMCEvent, error) {
	events, err := r.read(ctx, limit)
	matchEnds(events)
	return events, err
}

// oldestFirst sorts by number, which outlasts a change of the clock, or lacking that by time.
func oldestFirst(events []fleet.BMCEvent) {
	numbers := map[string]uint64{}
	for _, e := range events {
		number, err := strconv.ParseUint(e.ID, 10, 64)
		if err != nil {
			slices.SortStableFunc(events, func(a, b fleet.BMCEvent) int { return a.Time.Compare(b.Time) })
			return
		}
		numbers[e.ID] = number
	}
	slices.SortStableFunc(events, func(a, b fleet.BMCEvent) int { return cmp.Compare(numbers[a.ID], numbers[b.ID]) })
}

// matchEnds has a deassertion that repeats the words of one of its sensor's conditions end only that one.
// One in other words ends them all, since Redfish doesn't say which it means.
func matchEnds(events []fleet.BMCEvent) {
	begun := map[string]bool{}
	for i, e := range events {
		exact := e.Condition + "/" + e.Message
		if !e.Cleared {
			begun[exact] = true
		}
		if begun[exact] {
			events[i].Condition = exact
		}
	}
}

func (l *logEntry) event() fleet.BMCEvent {
	e := fleet.BMCEvent{
		ID: clean(l.ID), Source: clean(l.SensorType), Message: clean(cmp.Or(l.Message, l.MessageID, l.Name)),
		Severity: severity(l.Severity), Cleared: l.Resolved || l.EntryCode == "Deassert",
	}
	// The event that ends one sensor's problem must not be matched to another sensor of the same type.
	switch origin := l.Links.OriginOfCondition.Path; {
	case l.Resolved || l.SensorNumber.value == nil && origin == "":
		e.Condition = "entry " + e.ID
	case l.SensorNumber.value != nil:
		e.Condition = fleet.Quantity(*l.SensorNumber.value, "")
	default:
		e.Condition = strings.ReplaceAll(clean(origin), "/", " ")
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
	} {
		if t, err := time.Parse(layout, cmp.Or(l.EventTimestamp, l.Created)); err == nil && t.Year() >= firstYear {
			e.Time = t.UTC()
		}
	}
	return e
}
