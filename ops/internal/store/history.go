package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Note adds to the history, and needs no lock. An entry with no time gets the present one.
func (s *Store) Note(ctx context.Context, entries ...fleet.Entry) error {
	rows, err := historyRows(entries)
	if err != nil || len(rows) == 0 {
		return s.failed("write", err)
	}
	return s.commit(ctx, func(b *batch) (_, err error) {
		b.history = append(b.history, rows...)
		return nil, nil
	})
}

func historyRows(entries []fleet.Entry) (rows [][]any, err error) {
	for _, entry := range entries {
		if entry.Time.IsZero() {
			entry.Time = time.Now()
		}
		body, err := json.Marshal(entry)
		if err != nil {
			return nil, fmt.Errorf("the history of %s: %w", entry.Node, err)
		}
		rows = append(rows, []any{storable(entry.Node), string(body)})
	}
	return rows, nil
}

// History returns the last limit entries (0: all) about the nodes (nil: all), oldest first.
func (s *Store) History(ctx context.Context, nodes []string, limit int) ([]fleet.Entry, error) {
	var entries []fleet.Entry
	query, args := s.newest(`SELECT id, body FROM history`, nodes, 0, limit)
	err := s.view(ctx, func(tx *sql.Tx, _ head) error {
		entries = nil
		return each(tx, func(rows *sql.Rows) error {
			var id int64
			var body []byte
			var entry fleet.Entry
			if err := rows.Scan(&id, &body); err != nil {
				return err
			}
			if err := json.Unmarshal(body, &entry); err != nil {
				return damaged(fmt.Errorf("history entry %d: %w", id, err))
			}
			entries = append(entries, entry)
			return nil
		}, query, args...)
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	slices.Reverse(entries)
	return entries, nil
}

// newest completes a query on a table that has an id and a node, newest row first.
func (s *Store) newest(query string, nodes []string, after int64, limit int) (string, []any) {
	query += ` WHERE id > $1`
	args := []any{after}
	switch {
	case len(nodes) == 1: // an index gives these in order, with no sort
		query += ` AND node = $2`
		args = append(args, nodes[0])
	case nodes != nil:
		list, _ := json.Marshal(nodes) // strings always encode
		query += ` AND node IN (SELECT value FROM ` + s.db.list("$2") + `)`
		args = append(args, string(list))
	}
	query += ` ORDER BY id DESC`
	if limit > 0 {
		query += fmt.Sprintf(` LIMIT %d`, limit)
	}
	return query, args
}
