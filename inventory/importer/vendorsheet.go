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

// The titles of a vendor's columns, folded.
var (
	serialTitles = joined([]string{"", "system", "server", "chassis"},
		[]string{"servicetag", "serial", "serialnumber", "serialno", "sn"})
	bmcMACTitles = joined(bmcPrefixes, []string{"mac", "macaddress", "macaddr", "lanmac", "mac1"})
	factoryWords = []string{"", "default", "factory", "unique", "initial"}
	// The first list of each pair names the BMC, and so counts before the second.
	passwordTitles = [2][]string{loginTitles(bmcPrefixes, passwordWords), joined(factoryWords, passwordWords)}
	userTitles     = [2][]string{loginTitles(bmcPrefixes, userWords), joined(factoryWords, userWords)}
	numberedMAC    = lazily(`^(?:nic|eth|eno|lom|lan|port|onboardnic|embeddednic)\d+(?:port\d+)?mac(?:address|addr)?$`)
	slotNumber     = lazily(`^[Uu]? ?(\d+)(?:[.,]0+)?$`)
	// roundedNumber is what a spreadsheet makes of a long serial that has only digits.
	roundedNumber = lazily(`^\d(?:[.,]\d+)?[eE]\+\d+$`)
)

func loginTitles(prefixes, words []string) []string {
	return joined(slices.Concat(joined(prefixes, factoryWords), joined(factoryWords[1:], prefixes)), words)
}

// A Sheet is a vendor's list of the servers that it has delivered.
type Sheet struct {
	file  string
	table *sheet.Table
	names []string // of the columns, folded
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
	s.table, err = sheet.Read(data, func(titles []string) bool {
		return slices.ContainsFunc(titles, func(title string) bool {
			name := columnName(title)
			return slices.Contains(serialTitles, name) || slices.Contains(bmcMACTitles, name)
		})
	})
	if errors.Is(err, sheet.ErrNoHeader) {
		return nil, fmt.Errorf("no header row with a column of serials or BMC MACs is among the first %d lines; "+
			"name the columns, as in: serial,bmc_mac,bmc_password,name,address", sheet.MaxTitleLines)
	}
	if err != nil {
		return nil, err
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
	serial, mac string
}

func (s *Sheet) servers(c *converter) []*server {
	var all []*server
	for _, row := range s.table.Rows {
		r := &server{place: place{s.file, row.Line}, cells: row.Cells}
		if r.serial = r.cell(s.serial).str(); roundedNumber().MatchString(r.serial) {
			c.note(nil, r.place, "format the column as text, and save the sheet again",
				"the serial on line %d has been rounded to a number, and was left out", r.line)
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
	return &value{place: r.place, text: r.cells[column]}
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
			r[s.names[i]] = field{showKey(s.table.Titles[i]), &value{place: row.place, text: text}}
		}
	}
	h := c.newHost(row.place, r.take(nameColumns...))
	h.set(addressKey, r.take(addressColumns...))
	h.set(bmcUser, row.cell(s.user))
	if slot := r.take(sheet.SlotTitles...); slot != nil {
		h.set(slotKey, slot.with(slotNumber().ReplaceAllString(slot.text, "$1")))
	}
	h.readCommon(r)
	for _, name := range s.names {
		if numberedMAC().MatchString(name) {
			h.addMAC(r.take(name))
		}
	}
	ssh := family{r, []string{"ssh"}}
	h.set(key{"ssh", "user"}, ssh.take(userWords...))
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
