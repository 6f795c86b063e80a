package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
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

// RunKey is a lock that only shows that a run is alive.
func RunKey(id string) Key { return Key{"run", id} }

// History returns the last limit entries (0: all) about the nodes (nil: all), oldest first.
func (s *Store) History(ctx context.Context, nodes []string, limit int) ([]fleet.Entry, error) {
	entries, _, err := s.historyBefore(ctx, nodes, math.MaxInt64, limit)
	slices.Reverse(entries)
	return entries, err
}

const historyPage = 2000

// ScanHistory visits the entries about the nodes (nil: all), newest first, until visit has wanted none of a whole
// page. One old entry doesn't end the scan, since entries are in the order of writing, and writers' clocks differ.
func (s *Store) ScanHistory(ctx context.Context, nodes []string, visit func(fleet.Entry) (wanted bool)) error {
	for before := int64(math.MaxInt64); ; {
		entries, oldest, err := s.historyBefore(ctx, nodes, before, historyPage)
		wanted := false
		for _, entry := range entries {
			wanted = visit(entry) || wanted
		}
		if !wanted || len(entries) < historyPage {
			return err
		}
		before = oldest
	}
}

// historyBefore returns entries whose ID is below before, newest first, and the last one's ID.
func (s *Store) historyBefore(
	ctx context.Context, nodes []string, before int64, limit int,
) (entries []fleet.Entry, id int64, err error) {
	table := fmt.Sprintf(`(SELECT id, node, body FROM history WHERE id < %d) AS earlier`, before)
	query, args := s.newest(`SELECT id, body FROM `+table, nodes, 0, limit)
	err = s.view(ctx, func(tx *sql.Tx, _ head) error {
		entries = nil
		return each(tx, func(rows *sql.Rows) error {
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
		return nil, 0, s.failed("read", err)
	}
	return entries, id, nil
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
