package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	linesPerNode  = 5000
	bufferedLines = 20000
	lineBytes     = 4096
	logDelay      = 40 * time.Millisecond
	logPatience   = 5 * time.Second // for a turn at the log database
)

// Log adds a line to a node's log, and never waits for the disk. It creates no store. Lines that
// can't be written stay in a bounded buffer until the next try.
func (s *Store) Log(node, text string) {
	if len(text) > lineBytes {
		text = strings.ToValidUTF8(text[:lineBytes], "") + "…"
	}
	b := &s.logs
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	b.last++
	b.add(fleet.LogLine{ID: b.last, Time: time.Now(), Node: node, Text: storable(text)})
	if b.timer == nil {
		b.timer = time.AfterFunc(logDelay, s.Flush)
	}
}

// Flush writes the lines logged so far. Trouble with logs must never stop work, so it reports none.
func (s *Store) Flush() {
	s.logs.writing.Lock()
	defer s.logs.writing.Unlock()
	nodes := s.logs.take()
	if len(nodes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), logPatience)
	defer cancel()
	if s.db.updateLogs(ctx, func(tx *sql.Tx) error { return s.writeLines(tx, inOrder(nodes)) }) != nil {
		s.logs.putBack(nodes)
	}
}

func (s *Store) closeLogs() {
	b := &s.logs
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	s.Flush()
	b.writing.Lock()
	defer b.writing.Unlock()
	b.take() // so that a timer that has already fired finds nothing
}

// writeLines runs alone among writers, so IDs become visible in order and a follower misses none.
// seq counts a node's lines, so that trimming needn't.
func (s *Store) writeLines(tx *sql.Tx, lines []fleet.LogLine) error {
	last, err := s.lastSeqs(tx, lines)
	if err != nil {
		return err
	}
	rows := make([][]any, len(lines))
	for i, line := range lines {
		last[line.Node]++
		rows[i] = []any{line.Node, last[line.Node], line.Time.UnixNano(), line.Text}
	}
	if err := s.insert(tx, `INSERT INTO lines (node, seq, time, text) VALUES %s`, rows); err != nil {
		return err
	}
	for node, seq := range last {
		if seq <= linesPerNode {
			continue
		}
		_, err := tx.Exec(`DELETE FROM lines WHERE node = $1
			AND id < (SELECT id FROM lines WHERE node = $1 AND seq > $2 ORDER BY id LIMIT 1)`, node, seq-linesPerNode)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) lastSeqs(tx *sql.Tx, lines []fleet.LogLine) (map[string]int64, error) {
	last := map[string]int64{}
	for _, line := range lines {
		last[line.Node] = 0
	}
	names, _ := json.Marshal(slices.Collect(maps.Keys(last))) // strings always encode
	return last, each(tx, func(rows *sql.Rows) error {
		var node string
		var seq int64
		err := rows.Scan(&node, &seq)
		last[node] = seq
		return err
	}, `SELECT value, coalesce((SELECT seq FROM lines WHERE node = value ORDER BY id DESC LIMIT 1), 0) FROM `+
		s.db.list("$1"), string(names))
}

// Logs returns the last limit lines (0: all) of the nodes (nil: all) whose ID is above after, oldest first.
func (s *Store) Logs(ctx context.Context, nodes []string, after int64, limit int) ([]fleet.LogLine, error) {
	var lines []fleet.LogLine
	query, args := s.newest(`SELECT id, node, time, text FROM lines`, nodes, after, limit)
	err := s.db.viewLogs(ctx, func(tx *sql.Tx) error {
		lines = nil
		return each(tx, func(rows *sql.Rows) error {
			var line fleet.LogLine
			var nanos int64
			if err := rows.Scan(&line.ID, &line.Node, &nanos, &line.Text); err != nil {
				return err
			}
			line.Time = time.Unix(0, nanos)
			lines = append(lines, line)
			return nil
		}, query, args...)
	})
	if err != nil {
		return nil, s.failed("read the logs of", err)
	}
	slices.Reverse(lines)
	return lines, nil
}
