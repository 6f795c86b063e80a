package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Change is what one Save writes. A record that is both saved and dropped is dropped.
type Change struct {
	Nodes        []fleet.Record
	DropNodes    []string
	Clusters     []fleet.ClusterRecord
	DropClusters []string
	History      []fleet.Entry
}

// recordRow is an encoded record. One with no body is dropped.
type recordRow struct {
	key  Key
	body sql.NullString
}

// Save writes all of a change or none of it, and returns once it is on disk. It refuses a
// record whose lock the lease doesn't hold.
func (l *Lease) Save(ctx context.Context, change Change) error {
	s := l.store
	rows, err := change.rows()
	if err != nil {
		return s.failed("write", err)
	}
	history, err := historyRows(change.History)
	if err != nil {
		return s.failed("write", err)
	}
	return l.commit(ctx, func(b *batch) (refusal, err error) {
		for _, row := range rows {
			if held, err := l.holds(b, row.key); err != nil {
				return nil, err
			} else if !held {
				return s.failed("write", fmt.Errorf("the lock on %s is not held", row.key)), nil
			}
		}
		for _, row := range rows {
			b.records[row.key] = row.body
		}
		b.history = append(b.history, history...)
		return nil, nil
	})
}

// holds checks in the database, once per batch, that the lease still has its locks. One check is enough: a lease loses
// all its locks together, apart from those that it released itself.
func (l *Lease) holds(b *batch, key Key) (held bool, err error) {
	if !l.keys[key] || b.checked[l] {
		return l.keys[key], nil
	}
	err = b.QueryRow(`SELECT count(*) > 0 FROM locks WHERE kind = $1 AND name = $2 AND lease = $3`,
		key.Kind, key.Name, l.id).Scan(&held)
	b.checked[l] = held
	return held, err
}

func (s *Store) writeRows(b *batch) error {
	var records [][]any
	for key, body := range b.records {
		records = append(records, []any{key.Kind, key.Name, b.revision, body})
	}
	err := s.insert(b.Tx, `INSERT INTO records (kind, name, revision, body) VALUES %s
		ON CONFLICT (kind, name) DO UPDATE SET revision = excluded.revision, body = excluded.body`, records)
	if err != nil {
		return err
	}
	return s.insert(b.Tx, `INSERT INTO history (node, body) VALUES %s`, b.history)
}

func (c Change) rows() (rows []recordRow, err error) {
	for _, node := range c.Nodes {
		if rows, err = appendRecord(rows, NodeKey(node.Name), node); err != nil {
			return nil, err
		}
	}
	for _, cluster := range c.Clusters {
		if rows, err = appendRecord(rows, ClusterKey(cluster.Name), cluster); err != nil {
			return nil, err
		}
	}
	for _, name := range c.DropNodes {
		rows = append(rows, recordRow{key: NodeKey(name)})
	}
	for _, name := range c.DropClusters {
		rows = append(rows, recordRow{key: ClusterKey(name)})
	}
	return rows, nil
}

func appendRecord[R fleet.Record | fleet.ClusterRecord](rows []recordRow, key Key, record R) ([]recordRow, error) {
	body, err := json.Marshal(record)
	if err != nil {
		return nil, fmt.Errorf("the record of %s: %w", key, err)
	}
	return append(rows, recordRow{key, sql.NullString{String: string(body), Valid: true}}), nil
}
