package store

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// insert writes many rows with each statement, since each costs a round trip to a database that may
// be far away. The statement has %s in the place of its rows.
func (s *Store) insert(tx *sql.Tx, statement string, rows [][]any) error {
	for chunk := range slices.Chunk(rows, s.db.rowsAtOnce()) {
		var tuples []string
		var args []any
		for _, row := range chunk {
			places := make([]string, len(row))
			for i := range row {
				places[i] = fmt.Sprintf("$%d", len(args)+i+1)
			}
			tuples, args = append(tuples, "("+strings.Join(places, ", ")+")"), append(args, row...)
		}
		if _, err := tx.Exec(fmt.Sprintf(statement, strings.Join(tuples, ", ")), args...); err != nil {
			return err
		}
	}
	return nil
}

// storable replaces what PostgreSQL refuses in text.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
