package sheet

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// The titles, folded, of the columns that say where a server stands.
var (
	RackTitles = []string{"rack", "rackname", "rackid", "cabinet", "rackno", "racknumber"}
	SlotTitles = []string{
		"slot", "u", "ru", "racku", "rackunit", "rackslot", "rackposition", "uposition", "position", "positionu",
	}
)

// A Column finds a server's cell by what else its row holds.
type Column struct {
	title string
	rows  []Row // each with only this column's cell
	byKey map[string][]int
}

// ReadColumn reads the column that has this title, in any case and with any separators.
func ReadColumn(data []byte, title string) (*Column, error) {
	isIt := func(cell string) bool { return Fold(cell) == Fold(title) }
	tables, err := Read(data, func(cells []string) bool { return slices.ContainsFunc(cells, isIt) })
	if errors.Is(err, ErrNoHeader) {
		return nil, fmt.Errorf("it has no column %q beside others in its first %d lines%s; correct the column's name",
			title, MaxTitleLines, OnVisibleSheets(data))
	}
	if err != nil {
		return nil, err
	}
	c := &Column{title: title, byKey: map[string][]int{}}
	for _, t := range tables {
		index := slices.IndexFunc(t.Titles, isIt)
		if slices.ContainsFunc(t.Titles[index+1:], isIt) {
			return nil, fmt.Errorf("it has two columns %q; rename one", title)
		}
		c.add(t, index)
	}
	return c, nil
}

// OnVisibleSheets ends a sentence that says what a file lacks.
func OnVisibleSheets(data []byte) string {
	if IsWorkbook(data) {
		return ", on any visible sheet"
	}
	return ""
}

func (c *Column) add(t *Table, index int) {
	for i, other := range t.Titles {
		// A node may well be named as a rack or a slot is.
		if i == index || slices.Contains(RackTitles, Fold(other)) || slices.Contains(SlotTitles, Fold(other)) {
			continue
		}
		for r, row := range t.Rows {
			if i < len(row.Cells) && row.Cells[i] != "" && !row.Marks[i].Continued {
				key := keyOf(row.Cells[i])
				c.byKey[key] = append(c.byKey[key], len(c.rows)+r)
			}
		}
	}
	for _, row := range t.Rows {
		c.rows = append(c.rows, Row{Sheet: row.Sheet, Line: row.Line, Cells: []string{row.Cells[index]}})
	}
}

// keyOf lets a node that has no other name be named by the digits of a MAC in its row.
func keyOf(cell string) string {
	if mac, err := net.ParseMAC(cell); err == nil {
		return fmt.Sprintf("%x", []byte(mac))
	}
	return strings.ToLower(cell)
}

// Cell returns the value in the one row that holds the name or the serial, which may be empty.
func (c *Column) Cell(name, serial string) (string, error) {
	found := slices.Concat(c.byKey[keyOf(name)], c.byKey[keyOf(serial)])
	slices.Sort(found)
	found = slices.Compact(found)
	sought := "the name " + name
	if serial != "" {
		sought += " or the serial " + serial
	}
	switch {
	case len(found) == 0 && serial == "":
		return "", fmt.Errorf("no row holds %s; add one, or give the node its hardware.serial", sought)
	case len(found) == 0:
		return "", fmt.Errorf("no row holds %s; add one", sought)
	case len(found) > 1:
		return "", fmt.Errorf("lines %s and %s both hold %s; keep one",
			c.rows[found[0]].Where(), c.rows[found[1]].Where(), sought)
	}
	row := c.rows[found[0]]
	if row.Cells[0] == "" {
		return "", fmt.Errorf("the cell %q of %s, on line %s, is empty; fill it in", c.title, name, row.Where())
	}
	if IsLost(row.Cells[0]) {
		return "", fmt.Errorf("the cell %q of %s, on line %s, holds what a spreadsheet makes of a long number, "+
			"a date or a formula; save the vendor's file again, with that column as text", c.title, name, row.Where())
	}
	if IsDitto(row.Cells[0]) {
		return "", fmt.Errorf("the cell %q of %s, on line %s, only points to another cell; write the value out",
			c.title, name, row.Where())
	}
	return row.Cells[0], nil
}

// IsDitto finds what people type in place of the value above. It is not followed, since the rows may have been sorted.
func IsDitto(cell string) bool {
	const longest = len("same as previous")
	cell = strings.TrimSpace(cell)
	return len(cell) <= longest && slices.Contains([]string{
		`"`, `""`, "''", "“", "”", "〃", `-"-`, "-do-", "ditto", "dito", "idem", "同上", "same", "same as above",
		"same as previous", "as above", "see above",
	}, strings.ToLower(cell))
}

// IsLost finds what a spreadsheet has put in a value's place. Sent as a password, it would count towards a lock-out.
func IsLost(cell string) bool { return recalculated().MatchString(cell) }

var recalculated = lazy.Regexp(`^(\d([.,]\d+)?[eE]\+\d+|#(NAME\?|VALUE!|REF!|NUM!|DIV/0!|N/A))$`)

// Values lists all the column's cells.
func (c *Column) Values() []string {
	values := make([]string, len(c.rows))
	for i, row := range c.rows {
		values[i] = row.Cells[0]
	}
	return values
}
