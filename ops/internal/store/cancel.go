package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
)

// Cancel asks a run to stop, by marking its locks. It reports whether a living process holds any.
// The first to ask is the one remembered.
func (s *Store) Cancel(ctx context.Context, run, by string) (bool, error) {
	state, err := s.Load(ctx)
	if err != nil || state.ID == "" || run == "" {
		return false, err
	}
	found := false
	err = s.commit(ctx, func(b *batch) (_, err error) {
		var owner string
		err = b.QueryRow(`SELECT owner FROM locks WHERE run = $1 LIMIT 1`, run).Scan(&owner)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		found = s.db.alive(owner)
		if !found {
			return nil, nil
		}
		return nil, b.changeLocks(`UPDATE locks SET cancelled_by = $1 WHERE run = $2 AND cancelled_by = ''`,
			storable(cmp.Or(by, "unknown")), run)
	})
	return found && err == nil, err
}

// CancelledBy says who has asked the lease's run to stop, or "" if nobody has. It is cheap enough to poll.
func (l *Lease) CancelledBy(ctx context.Context) (by string, err error) {
	err = l.store.view(ctx, func(tx *sql.Tx, _ head) error {
		return tx.QueryRow(`SELECT coalesce(max(cancelled_by), '') FROM locks WHERE lease = $1`, l.id).Scan(&by)
	})
	return by, l.store.failed("read", err)
}
