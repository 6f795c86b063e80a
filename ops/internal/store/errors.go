package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rackhand/rackhand/ops/internal/process"
)

var errBusy = errors.New("busy")

// retry repeats try for as long as another process is in its way. lockFiles are what that process
// would have locked, by which it can be named.
func retry(ctx context.Context, try func() error, lockFiles ...string) error {
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := try()
		if code := resultCode(err); !errors.Is(err, errBusy) && code != sqlite3.SQLITE_BUSY &&
			code != sqlite3.SQLITE_PROTOCOL {
			return err
		}
		if time.Since(start) > busyTimeout {
			return keptBusy(lockFiles)
		}
	}
}

func keptBusy(lockFiles []string) error {
	for _, path := range lockFiles {
		if err := process.CheckFileLock(path); err != nil {
			return fmt.Errorf("it has been busy for %v, because %w", busyTimeout, err)
		}
	}
	return fmt.Errorf(
		"another process has kept it busy for %v. Look for a suspended rackhand or an open SQL shell", busyTimeout)
}

// resultCode returns SQLite's primary result code, or 0 for an error that isn't SQLite's.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// explain puts the likely cause before SQLite's terse words.
func (f *sqliteFile) explain(err error) error {
	name := filepath.Base(f.path)
	switch resultCode(err) {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return damaged(fmt.Errorf("%s: %w", name, err))
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk is full (%s: %w)", name, err)
	case sqlite3.SQLITE_IOERR:
		return fmt.Errorf("the disk is full or failing, or a quota or file size limit was reached (%s: %w)", name, err)
	case sqlite3.SQLITE_READONLY:
		return fmt.Errorf("it is read-only (%s: %w)", name, err)
	case sqlite3.SQLITE_CANTOPEN:
		for _, suffix := range []string{"", "-wal", "-shm"} {
			if denied := unix.Access(f.path+suffix, unix.R_OK); errors.Is(denied, unix.EACCES) {
				return fmt.Errorf("%s%s: %w", name, suffix, denied)
			}
		}
		return fmt.Errorf("%s: %w", name, err)
	}
	return err
}
