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
}

type logEntry struct {
	resource
	ID, Name, Message, MessageID, Severity         string
	Created, EventTimestamp, SensorType, EntryCode string
	Resolved                                       bool
	SensorNumber                                   number
	Links                                          struct{ OriginOfCondition link }
}

// rank is higher the likelier that a log is of the hardware's events, and 0 for one that is surely not.
func (l *logService) rank() int {
	id := strings.ToLower(l.ID)
	other := func(word string) bool { return strings.Contains(id, word) }
	switch {
	case l.Entries.Path == "" ||
		slices.ContainsFunc([]string{"dump", "postcode", "journal", "hostlogger", "audit"}, other):
		return 0
	case id == "sel" || id == "iml" || l.LogEntryType == "SEL":
		return 3
	case id == "eventlog":
		return 2
	}
	return 1
}

// eventLog returns the best of the system's logs and its managers', or nil.
func (c *controller) eventLog(ctx context.Context) (best *logService, _ error) {
	s, err := c.system(ctx)
	if err != nil {
		return nil, err
	}
	type manager struct {
		resource
		LogServices link
	}
	managers, err := follow[manager](ctx, c, s.Links.ManagedBy...)
	if err != nil {
		return nil, err
	}
	top := 0
	for _, owner := range append([]*manager{{LogServices: s.LogServices}}, managers...) {
		logs, err := members[logService](ctx, c, owner.LogServices)
		if err != nil {
			return nil, err
		}
		for _, l := range logs {
			if l.rank() > top {
				best, top = l, l.rank()
			}
		}
		if top > 1 {
			break // a manager's log may be of other systems too
		}
	}
	return best, nil
}

// Events reads every page of the log, since BMCs differ in which end comes first.
func (c *controller) Events(ctx context.Context, limit int) ([]fleet.BMCEvent, error) {
	log, err := c.eventLog(ctx)
	if log == nil {
		return nil, err
	}
	entries, err := members[logEntry](ctx, c, log.Entries)
	if err != nil {
		return nil, err
	}
	var events []fleet.BMCEvent
	seen, numbers := map[fleet.BMCEvent]bool{}, map[string]uint64{}
	numbered := true
	for _, entry := range entries {
		// An entry that arrives meanwhile pushes another onto a second page.
		if e := entry.event(); !seen[e] {
			seen[e], events = true, append(events, e)
			numbers[e.ID], err = strconv.ParseUint(e.ID, 10, 64)
			numbered = numbered && err == nil
		}
	}
	slices.SortStableFunc(events, func(a, b fleet.BMCEvent) int {
		if numbered { // numbers outlast a change of the clock
			return cmp.Compare(numbers[a.ID], numbers[b.ID])
		}
		return a.Time.Compare(b.Time)
	})
	if limit > 0 {
		events = events[max(0, len(events)-limit):]
	}
	return events, nil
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
		e.Condition = clean(origin)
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
