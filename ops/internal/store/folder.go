package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	recordsFile = "records.db"
	logsFile    = "logs.db"
)

// folder is the backend for one machine: two SQLite databases, and a locked file for each process.
type folder struct {
	dir     string
	id      string
	records *sqliteFile

	mu     sync.Mutex
	logs   *sqliteFile
	pulse  *flock.Flock // nil until create
	closed bool
}

func openFolder(dir string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("no folder was named")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := refuseNetwork(dir, networkFileSystem); err != nil {
		return nil, err
	}
	return &folder{dir: dir, id: randomID(), records: newSQLiteFile(filepath.Join(dir, recordsFile), "FULL")}, nil
}

func (f *folder) create(ctx context.Context, fill txFunc) error {
	// A store that we have seen and that is now gone must not be quietly begun again.
	if err := f.records.check(""); err != nil && !errors.Is(err, errAbsent) {
		return err
	}
	if err := makeFolder(f.dir); err != nil {
		return err
	}
	return f.withFolderLock(ctx, func() error {
		if err := f.build(ctx, f.records, fill); err != nil {
			return err
		}
		return f.lockAliveFile()
	})
}

// withFolderLock runs do with the folder itself locked. Files may be created or removed only under this lock.
func (f *folder) withFolderLock(ctx context.Context, do func() error) error {
	guard := flock.New(f.dir, flock.SetFlag(os.O_RDONLY))
	defer guard.Close()
	err := retry(ctx, func() error {
		locked, err := guard.TryLock()
		if err == nil && !locked {
			return errBusy
		}
		return err
	}, f.dir)
	if err != nil {
		return err
	}
	return do()
}

// build makes a database that is missing. It appears whole, by a rename, so one that is empty or
// half there is known to be damaged.
func (f *folder) build(ctx context.Context, file *sqliteFile, fill txFunc) error {
	if err := file.check(""); !errors.Is(err, errAbsent) {
		return err
	}
	draft := file.path + ".new"
	defer os.Remove(draft)
	// SQLite would replay a -wal that an earlier database left into the new one.
	for _, stale := range []string{
		draft, draft + "-journal", draft + "-wal", draft + "-shm", file.path + "-wal", file.path + "-shm",
	} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := makeFile(draft); err != nil {
		return err
	}
	synchronous := "FULL"
	if file != f.records {
		synchronous = "OFF"
	}
	db := sql.OpenDB(connector{
		path: draft, options: "mode=rw&_pragma=fullfsync(1)&_pragma=synchronous(" + synchronous + ")",
	})
	err := transact(ctx, db, fill)
	if err == nil {
		_, err = db.Exec(`PRAGMA journal_mode = WAL`)
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return file.explain(err)
	}
	if err := errors.Join(makeFile(file.path+"-wal"), makeFile(file.path+"-shm")); err != nil {
		return err
	}
	if err := os.Rename(draft, file.path); err != nil {
		return err
	}
	return syncFolder(f.dir)
}

func (f *folder) view(ctx context.Context, read txFunc) error { return f.records.view(ctx, read) }

func (f *folder) update(ctx context.Context, write txFunc) error {
	if err := f.checkAliveFile(); err != nil {
		return err
	}
	return f.records.update(ctx, write)
}

// logFile returns the log database. Unlike the records, it may be replaced at any time.
func (f *folder) logFile() (*sqliteFile, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	if f.logs != nil && errors.Is(f.logs.check("", "-wal", "-shm"), errReplaced) {
		_ = f.logs.close()
		f.logs = nil
	}
	if f.logs == nil {
		f.logs = newSQLiteFile(filepath.Join(f.dir, logsFile), "OFF")
	}
	return f.logs, nil
}

func (f *folder) viewLogs(ctx context.Context, read txFunc) error {
	logs, err := f.logFile()
	if err != nil {
		return err
	}
	err = logs.view(ctx, read)
	if d, ok := errors.AsType[*damage](err); ok {
		return fmt.Errorf("they are corrupt (%w). Records are not affected, and the next run starts a new log", d.cause)
	}
	return err
}

// updateLogs makes the log database when it is first needed, and again if it is corrupt: it isn't
// synced, so a power cut can do that.
func (f *folder) updateLogs(ctx context.Context, write txFunc) error {
	if err := f.records.check(""); err != nil {
		return err
	}
	logs, err := f.logFile()
	if err != nil {
		return err
	}
	err = logs.update(ctx, write)
	_, corrupt := errors.AsType[*damage](err)
	if !corrupt && !errors.Is(err, errAbsent) {
		return err
	}
	err = f.withFolderLock(ctx, func() (err error) {
		if corrupt && !errors.Is(logs.check(""), errReplaced) {
			if err := os.Rename(logs.path, logs.path+".corrupt"); err != nil {
				return err
			}
		}
		if logs, err = f.logFile(); err != nil {
			return err
		}
		return f.build(ctx, logs, fillLogs)
	})
	if err != nil {
		return err
	}
	return logs.update(ctx, write)
}

// fillLogs starts IDs at the time, so that they keep growing for a follower when the log is replaced.
func fillLogs(tx *sql.Tx) error {
	_, err := tx.Exec(fmt.Sprintf(`
		CREATE TABLE lines (id INTEGER PRIMARY KEY AUTOINCREMENT, node TEXT NOT NULL, seq INTEGER NOT NULL, time INTEGER NOT NULL, text TEXT NOT NULL);
		CREATE INDEX lines_by_node ON lines (node, id);
		INSERT INTO sqlite_sequence VALUES ('lines', %d)`, time.Now().UnixMicro()))
	return err
}

func (f *folder) list(parameter string) string { return `json_each(` + parameter + `)` }

func (f *folder) dialect(statements string) string { return statements }

func (f *folder) rowsAtOnce() int { return 16 }

func (f *folder) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	err := f.records.close()
	if f.logs != nil {
		_ = f.logs.close() // trouble with logs never fails a command
	}
	if f.pulse != nil {
		_ = os.Remove(f.pulse.Path()) // or the next writer will
		err = errors.Join(err, f.pulse.Close())
	}
	return err
}
