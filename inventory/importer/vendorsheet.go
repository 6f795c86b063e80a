package importer

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A Sheet is a vendor's list of the servers that it has delivered.
type Sheet struct {
	file   string
	table  *sheet.Table
	names  []string // of the columns, folded
	sheets int      // that the table is made of
	// These are columns, or -1.
	serial, mac, user, password int
	passwords                   *sheet.Column // nil if it has none
}

// ReadSheet reads a sheet that has serials or BMC MACs. Its error is always inventory.Problems.
func ReadSheet(f File) (*Sheet, error) {
	s, err := readSheet(f)
	if err != nil {
		message, fix, _ := strings.Cut(err.Error(), "; ")
		return nil, inventory.Problems{{File: f.Name, Message: message, Fix: fix}}
	}
	return s, nil
}

func readSheet(f File) (s *Sheet, err error) {
	data, err := io.ReadAll(io.LimitReader(f.Content, sheet.MaxSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("can't be read: %w; name a readable file", cmp.Or(errors.Unwrap(err), err))
	case len(data) > sheet.MaxSize:
		return nil, fmt.Errorf("it is larger than %d MiB; split it", sheet.MaxSize>>20)
	}
	s = &Sheet{file: f.Name}
	tables, err := sheet.Read(data, func(titles []string) bool {
		return slices.ContainsFunc(titles, func(title string) bool {
			name := columnName(title)
			return slices.Contains(serialTitles, name) || slices.Contains(bmcMACTitles, name)
		})
	})
	if errors.Is(err, sheet.ErrNoHeader) {
		return nil, fmt.Errorf("no header row with a column of serials or BMC MACs is among the first %d lines%s; "+
			"name the columns, as in: serial,bmc_mac,bmc_password,name,address", sheet.MaxTitleLines,
			sheet.OnVisibleSheets(data))
	}
	if err != nil {
		return nil, err
	}
	s.table, s.sheets = tables[0], len(tables)
	for _, t := range tables[1:] {
		if !slices.EqualFunc(t.Titles, s.table.Titles, func(a, b string) bool { return fold(a) == fold(b) }) {
			return nil, fmt.Errorf("the sheets %s and %s both list servers, under different headers; "+
				"hide one, or give them the same header", s.table.Sheet, t.Sheet)
		}
		s.table.Rows = append(s.table.Rows, t.Rows...)
	}
	for i, title := range s.table.Titles {
		name := columnName(title)
		if slices.Contains(s.names, name) { // their remarks may tell them apart
			name = fold(title)
		}
		if first := slices.Index(s.names, name); first >= 0 && name != "" {
			return nil, fmt.Errorf("columns %d and %d are both %s; rename or remove one", first+1, i+1, showKey(title))
		}
		s.names = append(s.names, name)
	}
	var errs [4]error
	s.serial, errs[0] = s.column("serial", serialTitles)
	s.mac, errs[1] = s.column("BMC's MAC", bmcMACTitles)
	s.user, errs[2] = s.column("BMC's user", userTitles[:]...)
	s.password, errs[3] = s.column("BMC's password", passwordTitles[:]...)
	if err = cmp.Or(errs[:]...); err == nil && s.password >= 0 {
		s.passwords, err = sheet.ReadColumn(data, s.table.Titles[s.password])
	}
	return s, err
}

// column finds the one column that has a title of the first list that has any.
func (s *Sheet) column(what string, lists ...[]string) (int, error) {
	for _, titles := range lists {
		known := func(name string) bool { return slices.Contains(titles, name) }
		first := slices.IndexFunc(s.names, known)
		if first < 0 {
			continue
		}
		if second := slices.IndexFunc(s.names[first+1:], known); second >= 0 {
			return -1, fmt.Errorf("the columns %s and %s could each be the %s; rename or remove one",
				showKey(s.table.Titles[first]), showKey(s.table.Titles[first+1+second]), what)
		}
		return first, nil
	}
	return -1, nil
}

// A server is a row of the sheet.
type server struct {
	place
	cells       []string
	marks       map[int]sheet.Mark
	serial, mac string
}

func (s *Sheet) servers(c *converter) []*server {
	var all []*server
	for _, row := range s.table.Rows {
		r := &server{place: place{sheetName(s.file, row.Sheet, s.sheets), row.Line}, cells: row.Cells, marks: row.Marks}
		if row.Marks[s.serial].Continued || row.Marks[s.mac].Continued {
			c.note(nil, r.place, "check it", "line %d goes on with the server above, and was left out", r.line)
			continue
		}
		if r.serial = r.cell(s.serial).str(); sheet.IsLost(r.serial) {
			c.note(nil, r.place, "format the column as text, and save the sheet again",
				"the serial on line %d has been rounded to a number or lost, and was left out", r.line)
			r.serial = ""
		}
		if mac := r.cell(s.mac); mac != nil {
			if r.mac = parseMAC(mac.text); r.mac == "" {
				c.note(nil, r.place, "correct it", "the BMC's MAC on line %d is not valid, and was left out", r.line)
			}
		}
		all = append(all, r)
	}
	return all
}

// cell is nil for a column that the sheet lacks, and for a cell that holds nothing.
func (r *server) cell(column int) *value {
	if column < 0 || r.cells[column] == "" || isPlaceholder(r.cells[column]) {
		return nil
	}
	return cellValue(r.place, r.cells[column], r.marks[column])
}

// parseMAC also takes the bare digits that labels have. It returns "" for anything else.
func parseMAC(text string) string {
	digits, err := hex.DecodeString(strings.NewReplacer(":", "", "-", "", ".", "", " ", "").Replace(text))
	if err != nil || len(digits) != 6 {
		return ""
	}
	return net.HardwareAddr(digits).String()
}

// newHost carries over all that the row has, apart from the BMC's address and password.
func (s *Sheet) newHost(c *converter, row *server) *host {
	r := record{}
	for i, text := range row.cells {
		ownColumn := i == s.serial || i == s.mac || i == s.user || i == s.password
		switch {
		case text == "" || ownColumn:
		case s.names[i] == "" || slices.Contains(bmcNames, s.names[i]): // the scan has found where the BMC really is
			c.leave(s.file, cmp.Or(showTitle(s.table.Titles[i]), fmt.Sprint("column ", i+1)))
		default:
			r[s.names[i]] = field{showKey(s.table.Titles[i]), cellValue(row.place, text, row.marks[i])}
		}
	}
	h := c.newHost(row.place, r.take(nameColumns...))
	h.set(addressKey, r.take(addressColumns...))
	h.set(bmcUser, row.cell(s.user))
	h.readCommon(r)
	ssh := family{r, []string{"ssh"}}
	h.set(sshUser, ssh.take(userWords...))
	h.set(sshPort, ssh.take("port"))
	c.leaveRest(r)
	return h
}

func showTitle(title string) string {
	if title == "" {
		return ""
	}
	return showKey(title)
}
