package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Erasures returns the records of secure erases on the nodes (nil: all), oldest first.
// Each is part of an entry of the history, from which nothing is ever removed.
func (s *Store) Erasures(ctx context.Context, nodes []string) (erasures []fleet.Erasure, err error) {
	const table = `(SELECT id, node, body FROM history WHERE body LIKE '%"erasure":{%') AS erasures`
	query, args := s.newest(`SELECT id, body FROM `+table, nodes, 0, 0)
	err = s.view(ctx, func(tx *sql.Tx, _ head) error {
		erasures = nil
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
			if entry.Erasure != nil {
				erasures = append(erasures, *entry.Erasure)
			}
			return nil
		}, query, args...)
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	slices.Reverse(erasures)
	return erasures, nil
}
