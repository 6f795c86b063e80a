package notify

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	patience = time.Minute
	secret   = `hunter"22<\`
	// gated holds each event up until the test makes the file "go".
	gated = `until [ -e go ] || [ ! -e inventory.yaml ]; do sleep 0.02; done; cat >>events`
)

type receiver struct {
	*Queue
	t   *testing.T
	dir string
}

func newReceiver(t *testing.T, command, timeout string) receiver {
	r := receiver{t: t, dir: t.TempDir()}
	r.touch("inventory.yaml")
	inv, err := inventory.Parse(filepath.Join(r.dir, "inventory.yaml"), fmt.Appendf(nil,
		"name: dc1\nnotify: {command: %q, timeout: %s}\nnodes: [{name: w1, ssh: {password: %q}}]",
		command, timeout, secret))
	require.NoError(t, err)
	r.Queue = New(inv)
	return r
}

func (r receiver) touch(name string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), nil, 0o600))
}

// await returns all events, once the last has that text.
func (r receiver) await(last string) (events []Event) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		data, _ := os.ReadFile(filepath.Join(r.dir, "events"))
		events = nil
		for line := range strings.Lines(string(data)) {
			var e Event
			if json.Unmarshal([]byte(line), &e) == nil {
				events = append(events, e)
			}
		}
		return len(events) > 0 && events[len(events)-1].Text == last
	}, patience, 10*time.Millisecond)
	return events
}

func texts(events []Event) (list []string) {
	for _, e := range events {
		list = append(list, e.Text)
	}
	return list
}

func TestEventsArriveOnceAndInOrderThoughCloseDoesNotWait(t *testing.T) {
	t.Parallel()
	// Only the first is slow, so that the others would overtake it.
	r := newReceiver(t, `if mkdir first 2>/dev/null; then `+gated+`; else cat >>events; fi`, "5m")
	var want []string
	for i := range 30 {
		want = append(want, fmt.Sprint(i, ` $(touch ran) \n %s '"`))
		r.Send(Event{Text: want[i]})
	}
	require.NoError(t, r.Close())
	r.touch("go")
	events := r.await(want[29])
	assert.Equal(t, want, texts(events))
	assert.Equal(t, "dc1", events[0].Inventory)
	assert.NoFileExists(t, filepath.Join(r.dir, "ran"))
}

func TestTheOldestEventsMakeRoomAndAreCounted(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, gated, "5m")
	const sent = 40
	for i := range sent {
		r.Send(Event{Text: fmt.Sprint(i), Reason: strings.Repeat("x", maxWaiting/4)})
	}
	r.mu.Lock()
	assert.LessOrEqual(t, r.size, maxWaiting)
	for i := range r.waiting {
		r.waiting[i].Reason = "" // a shell reads a byte at a time
	}
	r.mu.Unlock()
	r.touch("go")
	accounted := 0
	for _, e := range r.await(fmt.Sprint(sent - 1)) {
		accounted += e.Dropped
		assert.Equal(t, fmt.Sprint(accounted), e.Text)
		accounted++
	}
	require.NoError(t, r.Close())
}

func TestAHungCommandIsKilledAndTheNextEventArrives(t *testing.T) {
	t.Parallel()
	const command = `if mkdir first 2>/dev/null; then trap '' TERM; mkfifo alive; sleep 300 3<>alive
		else cat >>events; fi`
	for _, closed := range []bool{false, true} {
		t.Run(fmt.Sprint("closed=", closed), func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, command, "2s")
			r.Send(Event{Text: "hangs"})
			r.Send(Event{Text: "next"})
			if closed {
				_ = r.Close() // on a slow machine, it may hear of the time-out
			}
			assert.Equal(t, []string{"next"}, texts(r.await("next")))
			// A FIFO can't be opened for writing once its last reader has gone.
			require.Eventually(t, func() bool {
				f, err := os.OpenFile(filepath.Join(r.dir, "alive"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
				f.Close()
				return err != nil
			}, patience, 10*time.Millisecond)
			if !closed {
				assert.ErrorContains(t, r.Close(), "no more than 2s (notify.timeout)")
			}
		})
	}
}

func TestAFailureIsReportedOnceAndWithNoSecret(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, `cat >>events; echo 'no route for `+secret+`' >&2; exit 7`, "5m")
	failures := make(chan error, 3)
	r.ReportTo(func(err error) { failures <- err })
	failed := []fleet.Setback{{Node: "w1", Problem: fleet.Problem{Reason: "bad " + secret}}}
	summary := &fleet.Summary{Command: "note " + secret, Failed: failed, Next: []fleet.Advice{{Command: secret}}}
	r.Send(RunEnded("ann", summary))
	r.Send(Event{Text: "second", Alert: secret, Reason: secret})
	r.Send(Event{Text: "third"})

	events := r.await("third")
	require.NoError(t, r.Close())
	assert.Equal(t, "note [secret] by ann: 1 failed; w1: bad [secret]", events[0].Text)
	assert.False(t, *events[0].OK)
	for _, e := range events {
		assert.NotContains(t, string(line(e)), "hunter")
	}
	assert.Equal(t, "bad "+secret, failed[0].Reason, "the caller's summary is left alone")
	require.Len(t, failures, 1)
	assert.EqualError(t, <-failures,
		"the notify command exited with 7: no route for [secret]; the event is not sent again")
}

func TestEachChangeIsToldOnce(t *testing.T) {
	changes := NewChanges([]string{"w1"}, time.Now())
	var hardware *fleet.Hardware
	var ack *fleet.Ack
	seen := fleet.Seen{At: time.Now().Add(-time.Minute), Power: fleet.PowerOff}
	var problem *fleet.Problem
	cluster := fleet.Cluster{Name: "main"}
	expect := func(want ...string) {
		t.Helper()
		record := fleet.Record{Phase: fleet.PhaseProvisioned}
		assert.Equal(t, want, texts(changes.Since(fleet.NewSnapshot(fleet.Snapshot{
			At: time.Now(), Problem: problem, Clusters: []*fleet.Cluster{new(cluster)},
			Nodes: []*fleet.Node{
				{Name: "w1", Record: record, Seen: seen, Hardware: hardware.Silenced(ack).With(seen)},
				{Name: "unwatched", Record: record, Seen: fleet.Seen{At: time.Now(), Power: fleet.PowerOff}},
			},
		}))))
	}
	read := func(sensors ...fleet.Sensor) { hardware = hardware.Next(fleet.Hardware{Sensors: sensors}) }
	hot := func(value float64) fleet.Sensor {
		return fleet.Sensor{Name: "Temp", Value: &value, Unit: "C", Severity: fleet.SeverityCritical}
	}

	expect()
	seen = fleet.Seen{At: time.Now(), SSH: fleet.Probe{OK: true}}
	expect()
	read(hot(98))
	expect("w1: alert: Temp: 98 C")
	read(hot(99))
	expect()
	read(fleet.Sensor{Name: "Temp", Severity: fleet.SeverityUnknown})
	expect()
	read(hot(99), hot(97))
	expect("w1: alert: Temp: 97 C")
	read(fleet.Sensor{Name: "Temp", Severity: fleet.SeverityOK})
	expect("w1: alert cleared: Temp: 99 C", "w1: alert cleared: Temp: 97 C")
	read(hot(96))
	expect("w1: alert: Temp: 96 C")
	ack = new(hardware.Ack())
	expect("w1: alert acknowledged: Temp: 96 C")

	seen.Host.Degraded = "md0 lacks a disk"
	expect("w1: alert: md0 lacks a disk")
	seen, problem = fleet.Seen{At: time.Now(), Power: fleet.PowerOff}, &fleet.Problem{Reason: "disk full"}
	expect("store: down (was up): disk full")
	expect()
	problem = nil
	expect("store: up (was down)", "w1: unhealthy (was ready): powered off")
	expect()
	seen = fleet.Seen{At: time.Now(), SSH: fleet.Probe{OK: true}}
	expect("w1: ready (was unhealthy)", "w1: alert cleared: md0 lacks a disk")

	cluster.Answered, cluster.Members = true, []fleet.Member{{Healthy: true}}
	expect()
	cluster.Members = []fleet.Member{{}}
	cluster.Certificates = []fleet.Expiry{{Kind: fleet.CACertificate, Where: "ca.pem", NotAfter: time.Unix(0, 0)}}
	expect("cluster main: no_quorum (was quorum): 0 of 1 healthy",
		"cluster main: alert: the CA's certificate in ca.pem expired on 1970-01-01 00:00 UTC")
	expect()
}

func TestALostJumpHostIsTold(t *testing.T) {
	changes := NewChanges([]string{"w1"}, time.Now())
	since := func(link fleet.Link) []Event { return changes.Since(fleet.NewSnapshot(fleet.Snapshot{Link: &link})) }
	assert.Empty(t, since(fleet.Link{}))
	assert.Empty(t, since(fleet.Link{Up: true}))
	lost := fleet.Link{Problem: &fleet.Problem{Reason: "no answer"}}
	assert.Equal(t, []Event{{
		Type: State, Service: "jump", Text: "jump: down (was up): no answer",
		State: "down", Previous: "up", Reason: "no answer",
	}}, since(lost))
	assert.Empty(t, since(lost))
	assert.Equal(t, []string{"jump: up (was down)"}, texts(since(fleet.Link{Up: true})))
}
