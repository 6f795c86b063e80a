package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/redact"
)

const (
	// maxWaiting is how many bytes of events may wait for the command. That is some 20,000 changes of state.
	maxWaiting = 4 << 20
	// closeGrace lets a quick command finish before rackhand exits, so that its failure can still be reported.
	closeGrace = 250 * time.Millisecond
)

// A Queue runs the command once for each event, one at a time and in order. Nothing that it does waits for the
// command. A nil Queue drops all events.
type Queue struct {
	command   command
	inventory string

	mu      sync.Mutex
	waiting []waitingEvent
	size    int
	dropped int
	// current is the latest delivery, and idle is closed when all have ended. It is nil while there are none.
	current *delivery
	idle    chan struct{}
	closed  bool
	// report is who hears of a failure. With nobody, it is kept in failure until Close.
	report  func(error)
	failure error
	failing bool
}

type waitingEvent struct {
	Event
	size int
}

// New returns nil if the inventory has no notify command. It also does in a rackhand that the command itself has
// started, whose run would otherwise start the command again, without end.
func New(inv *inventory.Inventory) *Queue {
	if inv.Notify == nil || os.Getenv(nestedVariable) != "" {
		return nil
	}
	return &Queue{
		inventory: inv.Name,
		command:   command{Notify: *inv.Notify, dir: filepath.Dir(inv.Path), secrets: redact.Redactor(inv.Redact)},
	}
}

// ReportTo has report called when the command begins to fail, until undo is called. It must not call the queue.
func (q *Queue) ReportTo(report func(error)) (undo func()) {
	if q == nil {
		return func() {}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.report = report
	if q.failure != nil && report != nil {
		report(q.failure)
		q.failure = nil
	}
	return func() { q.ReportTo(nil) }
}

// Send queues an event. If too many are waiting, the oldest make room, since the newest say how things stand.
func (q *Queue) Send(e Event) {
	if q == nil {
		return
	}
	e.Version, e.Inventory = 1, q.inventory
	e = e.sanitized(q.command.secrets)
	size := len(line(e))

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	for len(q.waiting) > 0 && q.size+size > maxWaiting {
		q.pop()
		q.dropped++
	}
	q.waiting, q.size = append(q.waiting, waitingEvent{e, size}), q.size+size
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.deliver()
	}
}

func line(e Event) []byte {
	data, _ := json.Marshal(e) // it has only types that always encode
	return append(data, '\n')
}

func (q *Queue) pop() Event {
	first := q.waiting[0]
	q.waiting[0] = waitingEvent{}
	q.waiting, q.size = q.waiting[1:], q.size-first.size
	return first.Event
}

// take removes the oldest events, and returns them as the command's input.
func (q *Queue) take(count int) (lines []byte) {
	for range count {
		e := q.pop()
		e.Dropped, q.dropped = q.dropped, 0
		lines = append(lines, line(e)...)
	}
	return lines
}

func (q *Queue) deliver() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		d, err := q.command.start(q.take(1), nil)
		if err == nil {
			q.current = d
			q.mu.Unlock()
			err = d.wait()
			q.mu.Lock()
			q.current = nil
			d.release()
		}
		q.noteOutcome(err)
	}
	close(q.idle)
	q.idle = nil
}

// noteOutcome reports only the first of a row of failures, or a broken command would double every message.
func (q *Queue) noteOutcome(err error) {
	first := err != nil && !q.failing
	q.failing = err != nil
	if !first {
		return
	}
	err = fmt.Errorf("the notify command %w; the event is not sent again", err)
	if q.report != nil {
		q.report(err)
	} else {
		q.failure = err
	}
}

// Close leaves what is still waiting to a process that outlives this one.
// It returns a failure that nobody has heard of.
func (q *Queue) Close() error {
	if q == nil {
		return nil
	}
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(closeGrace):
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	if len(q.waiting) == 0 {
		return q.failure
	}
	rest, err := q.command.start(q.take(len(q.waiting)), q.current)
	if err != nil {
		return errors.Join(q.failure, fmt.Errorf("the notify command %w", err))
	}
	go func() {
		_ = rest.wait() // nobody is left to tell, but a process that goes on must reap its child
		rest.release()
	}()
	return q.failure
}
