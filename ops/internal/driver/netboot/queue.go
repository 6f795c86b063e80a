package netboot

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxBoots is how many boots are served at once. Each needs a socket and a file, and has a share of one link.
	maxBoots = 64
	// maxBootsBehind is the limit while answers are late.
	maxBootsBehind = 8
	// maxSilence is how long a boot keeps its place with no sign of life. A server spends minutes in its self-test,
	// and a broken one never comes, so the next machine can't wait for that. One that comes later is still served.
	maxSilence = 10 * time.Second
)

// Queue admits boots in the order in which they ask, and only as many as the service can serve.
// It is safe for concurrent use.
type Queue struct {
	delays *delays

	mu      sync.Mutex
	busy    int // tickets that hold a place
	waiting []*Ticket
}

// Ticket is one boot's part in a queue.
type Ticket struct {
	queue    *Queue
	admitted chan struct{}

	// These need the queue's lock.
	holds   bool
	touched time.Time
	lapse   *time.Timer
}

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{delays: newDelays()} }

// Admit returns once there is room for another boot, and first calls waiting if there is none now. The ticket keeps its
// place until it is released or, once it has been touched, falls silent.
func (q *Queue) Admit(ctx context.Context, waiting func(why string)) (*Ticket, error) {
	t := &Ticket{queue: q, admitted: make(chan struct{})}
	q.mu.Lock()
	q.waiting = append(q.waiting, t)
	limit := q.admitWaiting()
	admitted := t.holds
	q.mu.Unlock()
	switch {
	case admitted:
	case limit < maxBoots:
		waiting(fmt.Sprintf("rackhand is overloaded, and serves only %d boots at a time", limit))
	default:
		waiting(fmt.Sprintf("rackhand serves %d boots at a time", limit))
	}
	select {
	case <-t.admitted:
		return t, nil
	case <-ctx.Done():
		q.mu.Lock()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *Ticket) bool { return other == t })
		q.mu.Unlock()
		t.Release()
		return nil, ctx.Err()
	}
}

// admitWaiting fills the free places, and returns how many places there are. It needs q.mu.
func (q *Queue) admitWaiting() (limit int) {
	limit = maxBoots
	if q.delays.worstSince(time.Now().Add(-maxSilence)) > 0 {
		limit = maxBootsBehind
	}
	for ; q.busy < limit && len(q.waiting) > 0; q.waiting = q.waiting[1:] {
		q.busy++
		q.waiting[0].holds = true
		close(q.waiting[0].admitted)
	}
	return limit
}

// Touch is a sign of life. If the ticket has lost its place it takes one again, even beyond the limit: firmware
// that is asking can't be told to wait, so those that have yet to start wait for it.
func (t *Ticket) Touch() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !t.holds {
		t.holds = true
		q.busy++
	}
	t.touched = time.Now()
	if t.lapse == nil {
		t.lapse = time.AfterFunc(maxSilence, t.lapseIfSilent)
	}
}

func (t *Ticket) lapseIfSilent() {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	if left := maxSilence - time.Since(t.touched); left > 0 && t.lapse != nil {
		t.lapse.Reset(left)
	} else {
		t.giveUpPlace()
	}
}

// Release gives up the ticket's place, if it has one. A further try at the boot may use the ticket again.
func (t *Ticket) Release() {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	t.giveUpPlace()
}

func (t *Ticket) giveUpPlace() {
	if t.lapse != nil {
		t.lapse.Stop()
		t.lapse = nil
	}
	if t.holds {
		t.holds = false
		t.queue.busy--
		t.queue.admitWaiting()
	}
}

// crowd is how many other boots are being served, if this one is too and there is no room left. Otherwise it is 0.
func (t *Ticket) crowd() int {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	if !t.holds || t.queue.busy < maxBoots {
		return 0
	}
	return t.queue.busy - 1
}
