package store

import (
	"context"
	"database/sql"
	"slices"
	"sync"
)

// batch is one transaction, shared by all the writes that were waiting when it began.
type batch struct {
	*sql.Tx
	revision     int64 // for the records that it changes
	locksChanged bool

	// These are written at the end, together.
	records map[Key]sql.NullString
	history [][]any
	// checked has the leases that were found to be in force.
	checked map[*Lease]bool
}

// write is one caller's part of a batch. A refusal must come before it has changed anything, and
// concerns it alone. An error fails the whole batch.
type write struct {
	apply func(*batch) (refusal, err error)
	done  chan struct{}

	refusal, err error
}

// queue gathers writes while a commit is being synced, so that they share the next.
type queue struct {
	mu      sync.Mutex
	waiting []*write
	owed    []func(*batch) error // releases that failed, to be made good by the next batch
	stop    context.CancelFunc   // set while the committer runs
	closed  bool
	running sync.WaitGroup
}

// commit applies a write and syncs it. ctx can withdraw it only until its batch begins, so a
// caller that is told of a cancellation knows that nothing was written.
func (s *Store) commit(ctx context.Context, apply func(*batch) (refusal, err error)) error {
	if err := ctx.Err(); err != nil {
		return s.failed("write", err)
	}
	if err := s.Create(ctx); err != nil {
		return err
	}
	q, w := &s.writes, &write{apply: apply, done: make(chan struct{})}
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return s.failed("write", errClosed)
	}
	q.waiting = append(q.waiting, w)
	if q.stop == nil {
		q.stop = func() {}
		q.running.Go(s.drain)
	}
	q.mu.Unlock()

	select {
	case <-w.done:
	case <-ctx.Done():
		if q.withdraw(w) {
			return s.failed("write", ctx.Err())
		}
		<-w.done
	}
	if w.err != nil {
		return s.failed("write", w.err)
	}
	return w.refusal
}

func (q *queue) withdraw(w *write) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, w)
	if i < 0 {
		return false
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	if len(q.waiting) == 0 {
		q.stop()
	}
	return true
}

// drain commits batches until nothing waits.
func (s *Store) drain() {
	q := &s.writes
	for {
		q.mu.Lock()
		if len(q.waiting) == 0 {
			q.stop = nil
			q.mu.Unlock()
			return
		}
		ctx, stop := context.WithCancel(context.Background())
		q.stop = stop
		owed := q.owed
		q.mu.Unlock()

		var writes []*write
		err := s.db.update(ctx, func(tx *sql.Tx) error {
			writes = q.take()
			return s.applyAll(tx, owed, writes)
		})
		switch {
		case err == nil:
			q.mu.Lock()
			q.owed = q.owed[len(owed):]
			q.mu.Unlock()
		case writes == nil && ctx.Err() == nil:
			writes = q.take()
		}
		stop()
		for _, w := range writes {
			w.err = err
			close(w.done)
		}
	}
}

func (q *queue) take() []*write {
	q.mu.Lock()
	defer q.mu.Unlock()
	writes := q.waiting
	q.waiting = nil
	return writes
}

func (q *queue) applyLater(release func(*batch) error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.owed = append(q.owed, release)
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.running.Wait()
}

func (s *Store) applyAll(tx *sql.Tx, owed []func(*batch) error, writes []*write) error {
	h, err := s.head(tx)
	if err != nil {
		return err
	}
	b := &batch{Tx: tx, revision: h.revision + 1, records: map[Key]sql.NullString{}, checked: map[*Lease]bool{}}
	for _, release := range owed {
		if err := release(b); err != nil {
			return err
		}
	}
	for _, w := range writes {
		if w.refusal, err = w.apply(b); err != nil {
			return err
		}
	}
	if err := s.writeRows(b); err != nil {
		return err
	}
	if len(b.records) == 0 && !b.locksChanged {
		return nil
	}
	if len(b.records) > 0 {
		h.revision++
	}
	if b.locksChanged {
		h.lockRevision++
	}
	_, err = tx.Exec(`UPDATE meta SET revision = $1, lock_revision = $2`, h.revision, h.lockRevision)
	return err
}
