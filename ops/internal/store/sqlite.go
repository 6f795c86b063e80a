package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// busyTimeout bounds the wait for another process's transaction.
const busyTimeout = 30 * time.Second

var errAbsent = errors.New("it does not exist")

// sqliteFile is one database in WAL mode. Only SQLite may open its files: closing any descriptor
// of a file drops all of the process's POSIX locks on it.
type sqliteFile struct {
	path    string
	readers *sql.DB
	writer  *sql.DB

	mu   sync.Mutex
	seen map[string]fs.FileInfo // the files in use, by suffix
}

// newSQLiteFile touches nothing until the first transaction.
func newSQLiteFile(path, synchronous string) *sqliteFile {
	// SQLite's own wait is short, and repeated, so that it can be cancelled and is fair.
	options := "mode=rw&_pragma=busy_timeout(50)&_pragma=journal_size_limit(8388608)" +
		"&_pragma=fullfsync(1)&_pragma=synchronous(" + synchronous + ")"
	f := &sqliteFile{
		path:    path,
		readers: sql.OpenDB(connector{path, options, true}),
		writer:  sql.OpenDB(connector{path, options + "&_txlock=immediate", true}),
		seen:    map[string]fs.FileInfo{},
	}
	f.readers.SetMaxOpenConns(4)
	f.readers.SetMaxIdleConns(4)
	f.writer.SetMaxOpenConns(1)
	return f
}

func (f *sqliteFile) close() error { return errors.Join(f.readers.Close(), f.writer.Close()) }

type connector struct {
	path, options string
	// keepWAL leaves -wal and -shm in place on close, so that accounts never race to make them.
	keepWAL bool
}

func (c connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open((&url.URL{Scheme: "file", Path: c.path, RawQuery: c.options}).String())
	if err != nil {
		return nil, err
	}
	if control, ok := conn.(sqlite.FileControl); ok && c.keepWAL {
		if _, err := control.FileControlPersistWAL("main", 1); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

// check notes which files are in use, and fails if one is no longer at its path. SQLite would go
// on writing to a deleted file without complaint.
func (f *sqliteFile) check(suffixes ...string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, suffix := range suffixes {
		now, err := os.Stat(f.path + suffix)
		was, missing := f.seen[suffix], errors.Is(err, fs.ErrNotExist)
		switch {
		case err != nil && !missing:
			return err
		case was != nil && (missing || !os.SameFile(was, now)):
			return errReplaced
		case missing && suffix == "":
			return errAbsent
		case missing:
		default:
			f.seen[suffix] = now
			if suffix == "" && now.Size() == 0 {
				return damaged(fmt.Errorf("%s is empty", filepath.Base(f.path)))
			}
		}
	}
	return nil
}

func (f *sqliteFile) view(ctx context.Context, read txFunc) error {
	err := f.check("")
	if errors.Is(err, errAbsent) {
		return nil
	} else if err != nil {
		return err
	}
	return f.explain(retry(ctx, func() error {
		// A reader that can't write must not leave a -wal that the owner can't write either.
		if unix.Access(f.path, unix.W_OK) != nil && f.checkpointed() {
			return f.viewCheckpointed(ctx, read)
		}
		err := f.transact(ctx, f.readers, read)
		switch resultCode(err) {
		case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL:
			if f.checkpointed() {
				return f.viewCheckpointed(ctx, read)
			}
		}
		return err
	}, f.lockFiles()...))
}

// lockFiles are where SQLite takes its locks.
func (f *sqliteFile) lockFiles() []string { return []string{f.path + "-shm", f.path} }

// checkpointed reports whether all the data is in the main file, and none in the WAL.
func (f *sqliteFile) checkpointed() bool {
	wal, err := os.Stat(f.path + "-wal")
	return errors.Is(err, fs.ErrNotExist) || err == nil && wal.Size() == 0
}

// viewCheckpointed reads without the -shm file, which a read-only or full disk can't provide. That takes
// no locks, so the result counts only if no writer came meanwhile.
func (f *sqliteFile) viewCheckpointed(ctx context.Context, read txFunc) error {
	before, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector{path: f.path, options: "mode=ro&immutable=1"})
	defer db.Close()
	err = transact(ctx, db, read)
	if !f.checkpointed() {
		return errBusy
	}
	if after, err := os.Stat(f.path); err != nil || !after.ModTime().Equal(before.ModTime()) {
		return errBusy
	}
	return err
}

func (f *sqliteFile) update(ctx context.Context, write txFunc) error {
	if err := f.check(""); err != nil {
		return err
	}
	if err := unix.Access(f.path, unix.W_OK); err != nil {
		return fmt.Errorf("%s is read-only: %w", filepath.Base(f.path), err)
	}
	var result error
	err := retry(ctx, func() error {
		began := false
		err := f.transact(ctx, f.writer, func(tx *sql.Tx) error {
			began = true
			return write(tx)
		})
		if began {
			result, err = err, nil
		}
		return err
	}, f.lockFiles()...)
	return f.explain(errors.Join(err, result))
}

// transact checks the files first, so as not to mix ours with another database's, and last, so
// that success means that the data is where the next process will look.
func (f *sqliteFile) transact(ctx context.Context, db *sql.DB, run txFunc) error {
	if err := f.check("", "-wal", "-shm"); err != nil {
		return err
	}
	if err := transact(ctx, db, run); err != nil {
		return err
	}
	return f.check("", "-wal", "-shm")
}

// transact can't be cancelled once begun, which would leave a commit's outcome in doubt.
func transact(ctx context.Context, db *sql.DB, run txFunc) error {
	tx, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	if err := run(tx); err != nil {
		_ = tx.Rollback() // SQLite may have done so already
		return err
	}
	return tx.Commit()
}
