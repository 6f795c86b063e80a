package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// maxKept bounds the entries that stay in memory between readings.
const maxKept = 128

// A logReader reads a log whole now and then, since a BMC may rate an old entry anew. In between it reads what is new.
type logReader struct {
	*machine
	last atomic.Pointer[logState]
}

// A logState is what the last reading found. It never changes.
type logState struct {
	path     string
	readAt   time.Time // whole
	etag     string    // of the only page
	lastPage string
	count    int
	// first is the entry that the BMC lists first. BMCs differ in which end that is.
	first  fleet.BMCEvent
	newest []fleet.BMCEvent // oldest first
}

func (r *logReader) read(ctx context.Context, limit int) (_ []fleet.BMCEvent, err error) {
	var state *logState
	old := r.last.Load()
	if old != nil && limit > 0 && limit <= maxKept && time.Since(old.readAt) < rereadAfter {
		if state, err = old.update(ctx, r.client); err != nil && !missing(err) {
			return nil, err
		}
	}
	if state == nil {
		if state, err = r.readLog(ctx); state == nil {
			return nil, err
		}
	}
	events := state.newest
	kept := *state
	kept.newest = tail(events, maxKept)
	r.last.Store(&kept)
	return tail(events, cmp.Or(limit, len(events))), nil
}

func tail(events []fleet.BMCEvent, count int) []fleet.BMCEvent {
	return slices.Clone(events[max(0, len(events)-count):])
}

// readLog returns nil if there is no log.
func (r *logReader) readLog(ctx context.Context) (*logState, error) {
	log, err := r.eventLog(ctx)
	if log == nil {
		return nil, err
	}
	first, err := r.firstPage(ctx, log.Entries.Path, "")
	if missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	state := &logState{path: log.Entries.Path, readAt: time.Now()}
	return state.with(ctx, r.client, first)
}

// with returns the state after a reading of every page.
func (s logState) with(ctx context.Context, c *client, first *page) (*logState, error) {
	listed, lastPage, err := c.pagesFrom(ctx, first)
	if err != nil {
		return nil, err
	}
	events, err := eventsOf(ctx, c, listed)
	if err != nil {
		return nil, err
	}
	s.first, s.newest, s.count, s.lastPage, s.etag = fleet.BMCEvent{}, nil, len(listed), lastPage, ""
	if len(events) > 0 {
		s.first = events[0]
	}
	if first.next() == "" {
		s.etag = first.ETag
	}
	s.add(events)
	return &s, nil
}

// add skips what it has: an entry that arrives during a reading pushes another onto a second page.
func (s *logState) add(events []fleet.BMCEvent) {
	seen := map[fleet.BMCEvent]bool{}
	s.newest = slices.DeleteFunc(slices.Concat(s.newest, events), func(e fleet.BMCEvent) bool {
		repeated := seen[e]
		seen[e] = true
		return repeated
	})
	oldestFirst(s.newest)
}

// update reads only the new entries if the log has grown at one end, and otherwise all.
func (s logState) update(ctx context.Context, c *client) (*logState, error) {
	first, err := c.firstPage(ctx, s.path, s.etag)
	if answer, refused := refusal(err); refused && answer.is(http.StatusNotModified) {
		return &s, nil
	}
	if err != nil {
		return nil, err
	}
	count := len(first.Members)
	if first.next() != "" && first.Count != nil {
		count = *first.Count
	}
	uncounted := first.next() != "" && first.Count == nil
	inFull := first.next() == "" && !slices.ContainsFunc(first.Members, isLink)
	added := count - s.count
	if uncounted || inFull || added < 0 || s.count == 0 {
		return s.with(ctx, c, first)
	}
	var listed []json.RawMessage
	switch {
	case s.startsAt(ctx, c, first, 0): // the oldest is first, or nothing is new
		listed, err = s.fromEnd(ctx, c, first, added)
	case added > 0 && s.startsAt(ctx, c, first, added):
		listed = first.Members[:added]
		s.first = fleet.BMCEvent{}
	default:
		return s.with(ctx, c, first) // it was cleared, or is full and drops its oldest
	}
	if err != nil {
		return nil, err
	}
	events, err := eventsOf(ctx, c, listed)
	if err != nil {
		return nil, err
	}
	if len(events) != added {
		return s.with(ctx, c, first)
	}
	if s.first == (fleet.BMCEvent{}) {
		s.first = events[0]
	}
	s.count = count
	s.add(events)
	return &s, nil
}

// startsAt reports whether the entry that used to be listed first is now at that index.
func (s *logState) startsAt(ctx context.Context, c *client, first *page, index int) bool {
	if index >= len(first.Members) {
		return false
	}
	events, _ := eventsOf(ctx, c, first.Members[index:index+1]) // the whole log is read next, which reports it
	return len(events) == 1 && events[0] == s.first
}

// fromEnd lists that many members at the end, going on from the page that was last.
func (s *logState) fromEnd(ctx context.Context, c *client, first *page, count int) (_ []json.RawMessage, err error) {
	if count == 0 {
		return nil, nil
	}
	from := first
	if s.lastPage != first.Path {
		if from, err = get[page](ctx, c, s.lastPage); err != nil {
			return nil, err
		}
	}
	listed, lastPage, err := c.pagesFrom(ctx, from)
	s.lastPage = lastPage
	return listed[max(0, len(listed)-count):], err
}

func eventsOf(ctx context.Context, c *client, listed []json.RawMessage) (events []fleet.BMCEvent, _ error) {
	for _, raw := range listed {
		entry, err := member[logEntry](ctx, c, raw)
		if err != nil {
			return nil, err
		}
		if entry != nil {
			events = append(events, entry.event())
		}
	}
	return events, nil
}
