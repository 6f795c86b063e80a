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

// Save writes all of a change or none of it, and returns once it is on disk (R3). It refuses a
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
	return s.commit(ctx, func(b *batch) (refusal, err error) {
		for _, row := range rows {
			var held int
			err := b.QueryRow(`SELECT count(*) FROM locks WHERE kind = $1 AND name = $2 AND lease = $3`,
				row.key.Kind, row.key.Name, l.id).Scan(&held)
			if err != nil {
				return nil, err
			}
			if held == 0 {
				return s.failed("write", fmt.Errorf("the lock on %s is not held", row.key)), nil
			}
		}
		for _, row := range rows {
			_, err := b.Exec(`INSERT INTO records (kind, name, revision, body) VALUES ($1, $2, $3, $4)
				ON CONFLICT (kind, name) DO UPDATE SET revision = excluded.revision, body = excluded.body`,
				row.key.Kind, row.key.Name, b.revision, row.body)
			if err != nil {
				return nil, err
			}
			b.recordsChanged = true
		}
		return nil, b.addHistory(history)
	})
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
