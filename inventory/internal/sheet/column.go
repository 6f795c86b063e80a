package sheet

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
)

// The titles, folded, of the columns that say where a server stands.
var (
	RackTitles = []string{"rack", "rackname", "rackid", "cabinet"}
	SlotTitles = []string{"slot", "u", "ru", "racku", "rackunit", "rackslot", "rackposition", "uposition", "position"}
)

// A Column finds a server's cell by what else its row holds.
type Column struct {
	title string
	index int
	rows  []Row
	byKey map[string][]int
}

// ReadColumn reads the column that has this title, in any case and with any separators.
func ReadColumn(data []byte, title string) (*Column, error) {
	isIt := func(cell string) bool { return Fold(cell) == Fold(title) }
	t, err := Read(data, func(cells []string) bool { return slices.ContainsFunc(cells, isIt) })
	if errors.Is(err, ErrNoHeader) {
		return nil, fmt.Errorf("it has no column %q beside others in its first %d lines; correct the column's name",
			title, MaxTitleLines)
	}
	if err != nil {
		return nil, err
	}
	c := &Column{title: title, index: slices.IndexFunc(t.Titles, isIt), rows: t.Rows, byKey: map[string][]int{}}
	if slices.ContainsFunc(t.Titles[c.index+1:], isIt) {
		return nil, fmt.Errorf("it has two columns %q; rename one", title)
	}
	for i, other := range t.Titles {
		// A node may well be named as a rack or a slot is.
		if i == c.index || slices.Contains(RackTitles, Fold(other)) || slices.Contains(SlotTitles, Fold(other)) {
			continue
		}
		for r, row := range t.Rows {
			if i < len(row.Cells) && row.Cells[i] != "" {
				key := keyOf(row.Cells[i])
				c.byKey[key] = append(c.byKey[key], r)
			}
		}
	}
	return c, nil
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
		return "", fmt.Errorf("lines %d and %d both hold %s; keep one",
			c.rows[found[0]].Line, c.rows[found[1]].Line, sought)
	}
	row := c.rows[found[0]]
	if row.Cells[c.index] == "" {
		return "", fmt.Errorf("the cell %q of %s, on line %d, is empty; fill it in", c.title, name, row.Line)
	}
	if recalculated.MatchString(row.Cells[c.index]) {
		return "", fmt.Errorf("the cell %q of %s, on line %d, holds what a spreadsheet makes of a long number or a formula; "+
			"save the vendor's file again, with that column as text", c.title, name, row.Line)
	}
	return row.Cells[c.index], nil
}

// recalculated matches a value that is lost. Sent as a password, it would count towards a lock-out.
var recalculated = regexp.MustCompile(`^(\d[.,]\d+E\+\d+|#(NAME\?|VALUE!|REF!|NUM!|DIV/0!|N/A))$`)

// Values lists all the column's cells.
func (c *Column) Values() []string {
	values := make([]string, len(c.rows))
	for i, row := range c.rows {
		values[i] = row.Cells[c.index]
	}
	return values
}
