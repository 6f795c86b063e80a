package ipmi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

var (
	logInfo = command{netFn: netStorage, code: 0x40, purpose: "describe its event log"}
	readLog = command{netFn: netStorage, code: 0x43, purpose: "read its event log"}
)

const (
	entrySystem, entryVendorUntimed = 0x02, 0xE0
	// A time stamp up to clockUnset counts seconds since the BMC started, because its clock had not been set.
	clockUnset = 0x20000000
	// maxKept bounds the entries that stay in memory between readings.
	maxKept = 128
)

// entry is a record of the system event log.
type entry [16]byte

func (e entry) id() uint16 { return le.Uint16(e[:]) }

// logTail is the end of the log as it was last read.
type logTail struct {
	stamp   string
	entries []entry
}

// Events reads the system event log.
func (c *controller) Events(ctx context.Context, limit int) ([]fleet.BMCEvent, error) {
	return runReading(ctx, c, func() ([]fleet.BMCEvent, error) {
		entries, err := c.entries(ctx, limit)
		if errors.Is(err, codeNotPresent) { // the log was cleared, or wrapped, under the reading
			entries, err = c.entries(ctx, limit)
		}
		if len(entries) == 0 {
			return nil, err
		}
		list, err := c.sensorList(ctx)
		if err != nil && !refused(err) {
			return nil, err
		}
		sensors := map[sensorKey]sensor{}
		for _, s := range list {
			sensors[s.Value().sensorKey] = s.Value()
		}
		events := make([]fleet.BMCEvent, len(entries))
		for i, e := range entries {
			events[i] = e.decode(sensors)
		}
		return events, nil
	})
}

func (c *controller) entries(ctx context.Context, limit int) ([]entry, error) {
	info, err := c.request(ctx, logInfo)
	switch {
	case errors.Is(err, codeUnknownCommand):
		return nil, nil
	case err != nil:
		return nil, err
	case len(info) < 13:
		return nil, c.malformedReply("an event log")
	}
	count := int(le.Uint16(info[1:]))
	want := count
	if limit > 0 {
		want = min(limit, count)
	}
	if want == 0 {
		return nil, nil
	}
	last, _, err := c.entry(ctx, lastRecord)
	if err != nil && !refused(err) {
		return nil, err
	}
	kept := &c.monitor.log
	entries := kept.entries
	if kept.stamp != string(info) || len(entries) < want || entries[len(entries)-1] != last {
		if entries, err = c.newest(ctx, last, want, count); err != nil {
			return nil, err
		}
		*kept = logTail{string(info), slices.Clone(entries[max(0, len(entries)-maxKept):])}
	}
	if limit > 0 {
		entries = entries[max(0, len(entries)-limit):]
	}
	return entries, nil
}

// newest returns at least the last want entries. Each entry links only to the next, and there may be thousands, so it
// guesses the ID to start from: most BMCs number entries evenly. A bad guess costs only time.
func (c *controller) newest(ctx context.Context, last entry, want, count int) ([]entry, error) {
	if want < count {
		first, second, err := c.entry(ctx, firstRecord)
		if err != nil {
			return nil, err
		}
		if guess := int(last.id()) - (want-1)*(int(second)-int(first.id())); guess > firstRecord && guess < lastRecord {
			if entries, err := c.walk(ctx, uint16(guess)); len(entries) >= want || err != nil && !refused(err) {
				return entries, err
			}
		}
	}
	return c.walk(ctx, firstRecord)
}

func (c *controller) walk(ctx context.Context, id uint16) (entries []entry, _ error) {
	for seen := map[uint16]bool{}; id != lastRecord; {
		if seen[id] {
			return nil, c.malformedReply("an event log")
		}
		e, next, err := c.entry(ctx, id)
		if err != nil {
			return nil, err
		}
		entries, seen[id], id = append(entries, e), true, next
	}
	return entries, nil
}

func (c *controller) entry(ctx context.Context, id uint16) (_ entry, next uint16, _ error) {
	reply, err := c.request(ctx, readLog, 0, 0, byte(id), byte(id>>8), 0, wholeRecord)
	switch {
	case err != nil:
		return entry{}, 0, err
	case len(reply) < 2+len(entry{}):
		return entry{}, 0, c.malformedReply("an event")
	}
	return entry(reply[2:]), le.Uint16(reply), nil
}

func (e entry) decode(sensors map[sensorKey]sensor) fleet.BMCEvent {
	event := fleet.BMCEvent{ID: fmt.Sprintf("%x", e.id()), Severity: fleet.SeverityUnknown}
	if stamp := le.Uint32(e[3:]); e[2] < entryVendorUntimed && stamp > clockUnset && stamp != 0xFFFFFFFF {
		event.Time = time.Unix(int64(stamp), 0).UTC()
	}
	if e[2] != entrySystem {
		event.Message = fmt.Sprintf("vendor's record %x", e[2:])
		return event
	}
	kind, reading, offset := e[10], e[12]&0x7F, e[13]&0x0F
	s, known := sensors[sensorKey{e[7], e[8] & 3, e[11]}]
	if !known || s.kind != kind {
		s = sensor{name: unnamed(kind, e[11]), format: formatNone}
	}
	state, ended := stateOf(kind, reading, offset), e[12]&0x80 != 0
	event.Source, event.Cleared, event.Condition = s.name, ended, fmt.Sprintf("%02x/%d", reading, offset)
	switch {
	case reading == readingThreshold && int(offset/2) < len(thresholds):
		state, event.Condition = e.crossing(s), fmt.Sprintf("%02x/%d", reading, offset/2)
		// A BMC may log a recovery as an event of its own. Deasserting that event doesn't mean that the problem has
		// ended.
		event.Cleared = ended != (state.severity == fleet.SeverityOK)
	case genericStates[reading] != nil && offset == 0 && !ended:
		// The first state is the healthy one. Many BMCs log entering it, instead of leaving the faulty state.
		event.Cleared = slices.ContainsFunc(statesOf(kind, reading), isCritical)
		event.Condition = fmt.Sprintf("%02x", reading)
	case state.severity == fleet.SeverityUnknown:
		state.words = fmt.Sprintf("event of type 0x%02X with data %x", reading, e[13:])
	}
	event.Message, event.Severity = state.words, state.severity
	if ended {
		event.Message, event.Severity = "ended: "+event.Message, fleet.SeverityOK
	}
	return event
}

func isCritical(s state) bool { return s.severity == fleet.SeverityCritical }

// crossing describes a threshold's event, with the numbers where it has them.
func (e entry) crossing(s sensor) state {
	const hasReading, hasLimit = 0x40, 0x10
	offset := e[13] & 0x0F
	state := thresholds[offset/2]
	if upper, rising := offset >= 6, offset&1 != 0; upper != rising {
		state = fine("no longer " + state.words)
	}
	if s.curve >= curveTable {
		return state
	}
	if limit := s.convert(e[15]); limit != nil && e[13]&0x30 == hasLimit {
		state.words += " of " + fleet.Quantity(*limit, s.unit)
	}
	if value := s.convert(e[14]); value != nil && e[13]&0xC0 == hasReading {
		state.words += ", at " + fleet.Quantity(*value, s.unit)
	}
	return state
}
