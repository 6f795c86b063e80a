package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A table is the rows under one header, of text or of a workbook's sheet.
type table struct {
	*converter
	place                // of the header
	titles, shown, names []string
	named                int  // the columns up to the last that has a title
	width                int  // of the rows so far
	reaches              bool // it has a column of addresses or MACs
	inWorkbook           bool
	comma                string // between the cells of text
	// identity is the column of names, or else of serials, or -1.
	identity int

	hosts   []*host
	last    *host // of the row above
	skipped map[skip][]string
}

// A skip is why rows were left out, worded for one and for several.
type skip struct{ one, several, fix string }

var (
	commented   = skip{"starts with #", "start with #", ""}
	singleCell  = skip{"has a single cell", "have a single cell", ""}
	unreachable = skip{"has no address, MAC or BMC", "have no address, MAC or BMC", ""}
	sum         = skip{"is a total", "are totals", ""}
	hiddenRow   = skip{"is hidden", "are hidden", "to import hidden rows, clear the filter or unhide them"}
)

func (c *converter) readCSV(f source, head sheet.Header) {
	rows := 0
	for line := range strings.Lines(head.Rest) {
		if strings.Trim(line, sheet.BlankRow) != "" {
			rows++
		}
	}
	// The reader makes all of a row's cells at once.
	if whole := (place{file: f.name}); !c.roomFor(whole, rows-1) ||
		!c.countValues(whole, strings.Count(head.Rest, string(head.Comma))) {
		return
	}
	c.readTable(f, f.name, head)
}

// readTable takes the name that messages give the file or the sheet.
func (c *converter) readTable(f source, name string, head sheet.Header) {
	if c.failSideways(name, head) || c.failTwoRows(name, head) {
		return
	}
	t := c.newTable(place{name, head.Line}, head)
	if head.Titled {
		c.note(nil, t.place, "", "the header is on this line, and the text above it was left out")
	}
	for row, err := range head.Rows() {
		if err != nil {
			c.fail(place{name, row.Line}, `put the whole cell in quotes, and write a quote inside it as ""`, "%v", err)
		}
		if c.failure != nil {
			return
		}
		t.row(row)
	}
	for _, why := range []skip{hiddenRow, commented, singleCell, sum, unreachable} {
		c.noteSkipped(name, why, t.skipped[why])
	}
	t.dropHeights()
	t.offerPasswords(f)
}

func (c *converter) noteSkipped(file string, why skip, lines []string) {
	if len(lines) == 0 {
		return
	}
	first, _ := strconv.Atoi(lines[0])
	if len(lines) == 1 {
		c.note(nil, place{file, first}, why.fix, "line %d %s, and was left out", first, why.one)
	} else {
		c.note(nil, place{file, first}, why.fix, "lines %s %s, and were left out", some(lines, mostKeys), why.several)
	}
}

func (c *converter) newTable(at place, head sheet.Header) *table {
	t := &table{
		converter: c, place: at, titles: head.Titles, shown: showTitles(head.Titles), inWorkbook: head.Rest == "",
		skipped: map[skip][]string{}, identity: -1, comma: string(head.Comma),
	}
	c.titles = t.shown
	seen := map[string]int{}
	for _, title := range t.titles {
		name := columnName(title)
		if _, repeated := seen[name]; repeated { // their remarks may tell them apart
			name = fold(title)
		}
		seen[name], t.names = 0, append(t.names, name)
	}
	c.rename(at, t.titles, t.names, true)
	clear(seen)
	for i, name := range t.names {
		if name != "" {
			t.named = i + 1
		}
		first, repeated := seen[name]
		switch {
		case repeated && useOf(name) != unknownColumn:
			c.fail(at, "say what one is with --map, or leave it out: "+mapFlag("column "+strconv.Itoa(i+1), "none"),
				"columns %d and %d are both %s", first+1, i+1, t.meaning(i))
		case repeated, name == "":
			t.names[i] = unusedName + strconv.Itoa(i)
		}
		seen[name], t.reaches = i, t.reaches || useOf(name) == reaches
	}
	t.identity = t.column(nameColumns, serialTitles)
	t.checkWhoseAddresses()
	return t
}

// meaning is the key that a column is mapped to, or else its title.
func (t *table) meaning(column int) string {
	if r := t.rules.find(t.titles[column], column+1); r != nil {
		return r.key
	}
	return sheet.Printable(t.titles[column])
}

// column finds the first of the names that the table has, or gives -1.
func (t *table) column(lists ...[]string) int {
	for _, name := range slices.Concat(lists...) {
		if i := slices.Index(t.names, name); i >= 0 {
			return i
		}
	}
	return -1
}

// checkWhoseAddresses refuses a list of only addresses and logins, which are as likely the BMCs' as the systems'.
func (t *table) checkWhoseAddresses() {
	i := t.column(addressColumns)
	if i < 0 || t.column(passwordTitles[1], userTitles[1]) < 0 || t.column(nameColumns, macNames, bmcNames) >= 0 ||
		t.rules.find(t.titles[i], i+1) != nil {
		return
	}
	t.fail(t.place, "for the systems', add "+mapFlag(t.shown[i], "address")+"; for the BMCs', add "+
		mapFlag(t.shown[i], "bmc.address"),
		"the header (%s) doesn't say whose addresses these are", some(t.shown, mostKeys))
}

func (t *table) row(row sheet.Row) {
	at, cells := place{t.file, row.Line}, row.Cells
	var own []int // the columns in which the row has a value of its own
	for i, cell := range cells {
		if strings.TrimSpace(cell) != "" && !row.Marks[i].Continued {
			own = append(own, i)
		}
	}
	above := t.last
	t.last = nil
	switch {
	case row.Marks[t.identity].Continued && above != nil:
		t.last = above
		above.readNextRow(t.record(row, own))
	case len(own) == 0, slices.Equal(cells, t.titles):
	case !t.inWorkbook && t.swallowsRows(cells):
		t.fail(at, `remove the quote, or write it as """"; if the cell is right, take out its line breaks`,
			"a quote joins this row to the next, so that their cells are mixed up")
	case row.Hidden:
		t.skip(at, hiddenRow)
	case sheet.IsComment(cells[0]):
		t.skip(at, commented)
	case t.isHeader(cells):
		if !slices.EqualFunc(cells, t.titles, func(a, b string) bool { return fold(a) == fold(b) }) {
			t.fail(at, "keep one header row, or save each table as a file of its own",
				"this is a second header, unlike the one on line %d", t.line)
		}
	case len(own) == 1 && (len(cells) < t.named || row.Marks[own[0]].Span > 0):
		t.skip(at, singleCell)
	case t.inWorkbook || t.fits(at, cells, own[len(own)-1]):
		t.readCells(at, row, cells[own[0]])
	}
}

// swallowsRows finds two stray quotes in one column, such as ditto marks. That is valid CSV, and has the right number
// of cells: the first half of one server's row, and the second half of another's.
func (t *table) swallowsRows(cells []string) bool {
	for i, cell := range cells[:min(len(cells), len(t.names))] {
		if !strings.Contains(cell, "\n") || useOf(t.names[i]) == reaches {
			continue
		}
		// With the cells around it, each of its lines would be a whole row.
		whole := strings.Repeat(t.comma, i) + cell + strings.Repeat(t.comma, len(cells)-1-i)
		areRows, addressed := true, false
		for line := range strings.Lines(whole) {
			parts := strings.Split(line, t.comma)
			areRows = areRows && (len(parts) == len(cells) || strings.TrimSpace(line) == "")
			addressed = addressed || sheet.HoldsAddress(parts)
		}
		if areRows && addressed {
			return true
		}
	}
	return false
}

// fits checks the number of cells. A separator too many or too few moves every later cell, a password perhaps, under
// another title. So a row may end early only where it lacks nothing that is read, and the table has no secrets.
func (t *table) fits(at place, cells []string, last int) bool {
	if len(cells) < t.named && !slices.ContainsFunc(t.titles, secretWord().MatchString) &&
		t.column(passwordTitles[0], []string{"sshpassword"}) < 0 &&
		!slices.ContainsFunc(t.names[len(cells):], func(name string) bool {
			return useOf(name) != unknownColumn && !strings.HasPrefix(name, labelPrefix)
		}) {
		t.note(nil, at, "check that no cell is missing further left",
			"rows that end before %s were taken to be empty from there", t.shown[len(cells)])
		return true
	}
	if len(cells) < t.named || last >= len(t.titles) || len(cells) != cmp.Or(t.width, len(cells)) ||
		len(cells) > sheet.MaxColumns {
		t.fail(at, "give every row a cell for each column, and quote a value that holds the separator",
			"the row has %d cells, and not %d as under the header (%s)", len(cells), cmp.Or(t.width, len(t.titles)),
			some(t.shown, mostKeys))
		return false
	}
	t.width = len(cells)
	return true
}

var totalWord = lazy.Regexp(`(?i)^\s*(grand |sub-?)?(totals?|sum)\b[^-.\w]*(\s\d+)?$`)

func (t *table) readCells(at place, row sheet.Row, first string) {
	var filled []int
	for i, cell := range row.Cells {
		if strings.TrimSpace(cell) != "" {
			filled = append(filled, i)
		}
	}
	r := t.record(row, filled)
	switch {
	case t.reaches && !r.reaches():
		t.skip(at, unreachable)
	case totalWord().MatchString(first) && !sheet.HoldsAddress(row.Cells):
		t.skip(at, sum)
	default:
		t.last = t.readRow(at, r)
		t.hosts = append(t.hosts, t.last)
	}
}

func (t *table) record(row sheet.Row, columns []int) record {
	r := make(record, len(columns))
	for _, i := range columns {
		v := cellValue(place{t.file, row.Line}, row.Cells[i], row.Marks[i])
		if i < len(t.names) {
			r[t.names[i]] = field{t.shown[i], v}
		} else {
			t.leave(t.file, "column "+strconv.Itoa(i+1))
		}
	}
	return r
}

const aPlaceholder = "is a placeholder"

func cellValue(at place, text string, mark sheet.Mark) *value {
	v := &value{place: at, text: text, opaque: mark.Lost, number: mark.Number}
	switch {
	case v.opaque != "":
	case sheet.IsLost(v.str()):
		v.opaque = "is what a spreadsheet makes of a long number or a formula"
	case sheet.IsDitto(v.str()):
		v.opaque = "only points to another cell"
	case standsForNothing(v.str()):
		v.opaque = aPlaceholder
	}
	return v
}

// isHeader finds the top of another table, whose passwords may lie under any title of this one.
// A server's row may hold "server" and "ipmi" too, but as its role and protocol, or beside a real address.
func (t *table) isHeader(cells []string) bool {
	for i, cell := range cells[:min(len(cells), len(t.names))] {
		if strings.ContainsAny(cell, ".:") && useOf(t.names[i]) == reaches {
			return false
		}
	}
	misplaced, known := false, 0
	for i, cell := range cells {
		// A generation such as iLO5 is a value.
		if !strings.ContainsAny(cell, "0123456789") && t.useOfTitle(cell) >= identifies {
			misplaced, known = misplaced || i < len(t.names) && useOf(t.names[i]) >= identifies, known+1
		}
	}
	return misplaced && known > 1
}

func (t *table) skip(at place, why skip) {
	t.skipped[why] = append(t.skipped[why], strconv.Itoa(at.line))
}

// dropHeights finds a column "U" that says how tall the servers are, and not where they stand.
func (t *table) dropHeights() {
	const tallest = 4
	i := t.column([]string{"u", "ru", "rackunit"})
	if i < 0 || t.column(sheet.SlotTitles) != i {
		return
	}
	taken, shared := map[[2]string]bool{}, false
	for _, h := range t.hosts {
		slot, _ := strconv.Atoi(h.text(slotKey))
		if slot > tallest {
			return
		}
		where := [2]string{h.text(rackKey), h.text(slotKey)}
		shared, taken[where] = shared || slot > 0 && taken[where], true
	}
	if shared {
		for _, h := range t.hosts {
			delete(h.values, slotKey)
		}
		t.note(nil, t.place, "if it is their position, add "+mapFlag(t.shown[i], "slot"),
			"%s seems to be the servers' height, and was left out", t.shown[i])
	}
}
