// Package store keeps what rackhand's processes share: records, locks, history and logs.
// Everything in it is safe for concurrent use.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// backend is all that differs between databases. The rest of the package is portable SQL.
type backend interface {
	// create makes the store if there is none, with fill as its first transaction, and shows this
	// process to be alive until close.
	create(ctx context.Context, fill txFunc) error
	// view runs read on one snapshot, perhaps more than once, or not at all if there is no store.
	view(ctx context.Context, read txFunc) error
	// update runs write alone among all writers, and syncs it. ctx ends only the wait for a turn.
	update(ctx context.Context, write txFunc) error
	// viewLogs and updateLogs are the same for logs, with no sync.
	viewLogs(ctx context.Context, read txFunc) error
	updateLogs(ctx context.Context, write txFunc) error

	// self names this process as an owner of locks, and ownerContext ends if others may consider it dead. Use both only
	// within update: once that context has ended, the process gets a new name.
	self() string
	ownerContext() context.Context
	// alive says whether an owner may still be running. Once false, it stays false.
	alive(owner string) bool

	// list is the SQL for a table with a column "value", made from a parameter that holds a JSON array.
	list(parameter string) string
	// dialect adapts a migration, which is written for SQLite.
	dialect(statements string) string
	// rowsAtOnce is how many rows one INSERT should carry.
	rowsAtOnce() int
	close() error
}

type txFunc func(*sql.Tx) error

var errClosed = errors.New("it is closed")

// Store is one process's handle on a store.
type Store struct {
	name       string
	db         backend
	migrations []string

	closed  atomic.Bool
	created atomic.Bool
	cache   cache
	grants  grantCache
	writes  queue
	logs    logBuffer
	closing sync.Once
}

// Open opens the store in a folder, and creates nothing. A store that doesn't exist reads as empty
// until some process creates it.
func Open(dir string) (*Store, error) {
	db, err := openFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", dir, err)
	}
	return open(dir, db, migrations)
}

func newStore(name string, db backend, migrations []string) *Store {
	s := &Store{name: name, db: db, migrations: migrations}
	s.cache.state = emptyState()
	return s
}

func open(name string, db backend, migrations []string) (*Store, error) {
	s := newStore(name, db, migrations)
	if err := s.view(context.Background(), func(*sql.Tx, head) error { return nil }); err != nil {
		_ = db.close()
		return nil, s.failed("open", err)
	}
	return s, nil
}

// Name says where the store is.
func (s *Store) Name() string { return s.name }

// Create makes the store if needed, and readies it for writing.
func (s *Store) Create(ctx context.Context) error { return s.failed("write", s.create(ctx)) }

func (s *Store) create(ctx context.Context) error {
	if s.closed.Load() {
		return errClosed
	}
	if s.created.Load() {
		return nil
	}
	if err := s.db.create(ctx, s.fill); err != nil {
		return err
	}
	if err := s.db.update(ctx, s.upgrade); err != nil {
		return err
	}
	s.created.Store(true)
	return nil
}

// view reads one snapshot of a store in the current format.
func (s *Store) view(ctx context.Context, read func(*sql.Tx, head) error) error {
	if s.closed.Load() {
		return errClosed
	}
	checked := func(tx *sql.Tx) error {
		h, err := s.head(tx)
		if err != nil {
			return err
		}
		return read(tx, h)
	}
	err := s.db.view(ctx, checked)
	if !errors.Is(err, errOlder) {
		return err
	}
	if err := s.db.update(ctx, s.upgrade); err != nil {
		return fmt.Errorf("%w, and migrating it failed: %w", errOlder, err)
	}
	return s.db.view(ctx, checked)
}

// Close finishes the writes under way, and gives up this handle's locks.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		s.closed.Store(true)
		s.writes.close()
		s.closeLogs()
		err = s.failed("close", s.db.close())
	})
	return err
}

func (s *Store) failed(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s store %s: %w", verb, s.name, err)
}

// each calls visit for every row of a query.
func each(tx *sql.Tx, visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
