package store

import (
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// newFields is the migration to a format whose records only have more fields. The version still has to rise,
// since an older rackhand would drop them when it saves a record. That waits for the first write.
const newFields = ""

// migrations[n] takes format n to format n+1. Add to the list; never edit an entry.
//
// A dropped record keeps its row, with no body, so that readers who ask only for what changed see it go.
var migrations = []string{`
CREATE TABLE meta (format INTEGER NOT NULL, id TEXT NOT NULL, revision BIGINT NOT NULL, lock_revision BIGINT NOT NULL);
CREATE TABLE records (kind TEXT NOT NULL, name TEXT NOT NULL, revision BIGINT NOT NULL, body TEXT, PRIMARY KEY (kind, name));
CREATE INDEX records_by_revision ON records (revision);
CREATE TABLE locks (kind TEXT NOT NULL, name TEXT NOT NULL, owner TEXT NOT NULL, lease TEXT NOT NULL,
	who TEXT NOT NULL, pid BIGINT NOT NULL, command TEXT NOT NULL, since TEXT NOT NULL,
	run TEXT NOT NULL, cancelled_by TEXT NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE history (id INTEGER PRIMARY KEY, node TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX history_by_node ON history (node, id);
CREATE TABLE grants (id TEXT PRIMARY KEY, host TEXT NOT NULL, owner TEXT NOT NULL, body TEXT NOT NULL);
`,
	newFields, // former names, pending steps, the proof of a disk write, pool IDs, and shutdowns over SSH
	newFields, // configure, tasks, notes, and the hold of a rescue
}

var errOlder = errors.New("it has an older format")

// head is the store's identity, and its counts of changes to records and to locks.
type head struct {
	id                     string
	revision, lockRevision int64
}

// head is read in every transaction, since a newer rackhand may migrate the store at any time.
func (s *Store) head(tx *sql.Tx) (h head, err error) {
	format, err := s.format(tx)
	if err != nil {
		return h, err
	}
	if slices.ContainsFunc(s.migrations[format:], func(m string) bool { return m != newFields }) {
		return h, errOlder
	}
	err = tx.QueryRow(`SELECT id, revision, lock_revision FROM meta`).Scan(&h.id, &h.revision, &h.lockRevision)
	return h, err
}

func (s *Store) format(tx *sql.Tx) (format int, err error) {
	err = tx.QueryRow(`SELECT format FROM meta`).Scan(&format)
	switch {
	case errors.Is(err, sql.ErrNoRows), err == nil && format < 1:
		return 0, damaged(errors.New("it has no format version"))
	case err != nil:
		return 0, fmt.Errorf("reading its format version: %w", err)
	case format > len(s.migrations):
		return 0,
			fmt.Errorf("it has format %d, from a newer rackhand; this one knows formats up to %d. Upgrade rackhand",
				format, len(s.migrations))
	}
	return format, nil
}

// fill turns an empty database into a store.
func (s *Store) fill(tx *sql.Tx) error {
	if _, err := tx.Exec(s.db.dialect(s.migrations[0])); err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO meta VALUES (1, $1, 0, 0)`, randomID()); err != nil {
		return err
	}
	return s.upgrade(tx)
}

func (s *Store) upgrade(tx *sql.Tx) error {
	format, err := s.format(tx)
	if err != nil {
		return err
	}
	for ; format < len(s.migrations); format++ {
		if statements := s.migrations[format]; statements != newFields {
			if _, err := tx.Exec(s.db.dialect(statements)); err != nil {
				return fmt.Errorf("migrating to format %d: %w", format+1, err)
			}
		}
		if _, err := tx.Exec(`UPDATE meta SET format = $1`, format+1); err != nil {
			return err
		}
	}
	return nil
}

type damage struct{ cause error }

func damaged(cause error) error { return &damage{cause} }

func (d *damage) Error() string {
	return fmt.Sprintf("it is corrupt (%v). Restore it from a backup", d.cause)
}

func randomID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}
