package redfish

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// pagedLog is a BMC's log that grows, wraps and is cleared.
type pagedLog struct {
	newestFirst, linksOnly bool
	pageSize               int

	mu       sync.Mutex
	entries  []fleet.BMCEvent
	written  int
	requests int
}

func (l *pagedLog) append() {
	id := 1
	if len(l.entries) > 0 {
		id, _ = strconv.Atoi(l.entries[len(l.entries)-1].ID)
		id++
	}
	l.written++
	l.entries = append(l.entries, fleet.BMCEvent{ID: strconv.Itoa(id), Message: fmt.Sprint("event ", l.written)})
}

func (l *pagedLog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests++
	var members []string
	for _, e := range l.entries {
		text := fmt.Sprintf(`{"Id":%q,"Message":%q}`, e.ID, e.Message)
		if r.URL.Path == "/entries/"+e.ID {
			fmt.Fprint(w, text)
			return
		}
		if l.linksOnly {
			text = `{"@odata.id":"/entries/` + e.ID + `"}`
		}
		members = append(members, text)
	}
	if r.URL.Path != "/entries" {
		http.NotFound(w, r)
		return
	}
	if l.newestFirst {
		slices.Reverse(members)
	}
	skip, _ := strconv.Atoi(r.URL.Query().Get("skip"))
	end, next := min(skip+l.pageSize, len(members)), ""
	if end < len(members) {
		next = fmt.Sprint("/entries?skip=", end)
	}
	fmt.Fprintf(w, `{"Members":[%s],"Members@odata.count":%d,"Members@odata.nextLink":%q}`,
		strings.Join(members[min(skip, end):end], ","), len(members), next)
}

func TestAPollReadsWhatIsNewAndMissesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for kind := range 8 {
		log := &pagedLog{newestFirst: kind&1 != 0, linksOnly: kind&2 != 0, pageSize: []int{5, 1000}[kind/4]}
		c, _ := canned(t, map[string]string{
			oneSystem: `{"LogServices":{"@odata.id":"/logs"}}`,
			"/logs":   `{"Members":[{"Id":"SEL","Entries":{"@odata.id":"/entries"}}]}`,
		}, log.ServeHTTP)
		poll := func(change func()) (requests int) {
			log.mu.Lock()
			change()
			log.requests = 0
			want := tail(log.entries, 10)
			log.mu.Unlock()
			events, err := c.Events(t.Context(), 10)
			require.NoError(t, err)
			require.Len(t, events, len(want))
			for i, e := range events {
				require.Equal(t, want[i].Message, e.Message, "kind %d", kind)
			}
			log.mu.Lock()
			defer log.mu.Unlock()
			return log.requests
		}
		grow := func(count int) func() {
			return func() {
				for range count {
					log.append()
				}
			}
		}
		poll(grow(60))
		assert.LessOrEqual(t, poll(grow(0)), 2, "kind %d", kind)
		assert.LessOrEqual(t, poll(grow(1)), 5, "kind %d", kind)
		for range 60 {
			poll(func() {
				switch random.IntN(8) {
				case 0:
					log.entries = nil
				case 1:
					log.entries = log.entries[min(2, len(log.entries)):]
				}
				grow(random.IntN(8))()
			})
		}
	}
}

func TestTheEndOfOneConditionLeavesTheSensorsOthers(t *testing.T) {
	alerts := func(entries ...logEntry) []string {
		var events []fleet.BMCEvent
		for _, e := range entries {
			e.SensorNumber, e.Severity, e.Created = number{new(192.0)}, "Critical", time.Now().Format(time.RFC3339)
			events = append(events, e.event())
		}
		matchEnds(events)
		return new(fleet.Hardware).Next(fleet.Hardware{At: time.Now(), Events: events}).Alerts
	}
	failed, lost := logEntry{Message: "failed"}, logEntry{Message: "input lost"}
	assert.Equal(t, []string{"failed (logged)"}, alerts(failed, lost, logEntry{Message: "input lost", EntryCode: "Deassert"}))
	assert.Empty(t, alerts(failed, lost, logEntry{Message: "all is well", EntryCode: "Deassert"}))
}
