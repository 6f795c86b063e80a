package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rackhand/rackhand/inventory/internal/input"
)

// MaxSize is ample for the most nodes that an inventory may have.
const MaxSize = 16 << 20

// ErrNoHeader says that no line was accepted as the header.
var ErrNoHeader = errors.New("no header row")

// A Table is a sheet whose rows each have a cell for every title. Cells have no space around them.
// It has no row that is a comment, and none of text that has a single cell.
type Table struct {
	Sheet  string
	Line   int // of the header
	Titles []string
	Rows   []Row
}

// Read reads the rows below the first line that isHeader accepts: of text, or of each visible sheet that has one.
// Hidden rows count, since a filter that somebody has left on must not change what is found.
func Read(data []byte, isHeader func(titles []string) bool) ([]*Table, error) {
	pages, err := readPages(data)
	if err != nil {
		return nil, err
	}
	var tables []*Table
	for _, p := range pages {
		head, found := p.FindHeader(func(h Header) bool { return filled(h.Titles) > 1 && isHeader(h.Titles) })
		if !found || p.Hidden {
			continue
		}
		t := &Table{Sheet: p.Name, Line: head.Line, Titles: trimmed(head.Titles)}
		if err := t.readRows(head, isHeader); err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	if len(tables) == 0 {
		return nil, ErrNoHeader
	}
	return tables, nil
}

func readPages(data []byte) ([]Page, error) {
	if IsWorkbook(data) {
		return ReadWorkbook(data)
	}
	text := Text(data)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("it is not UTF-8 or UTF-16 text; save it as UTF-8")
	}
	return []Page{{Text: text}}, nil
}

// Text is a file's text, with a line feed at the end of each line.
func Text(data []byte) string {
	text := string(input.PlainText(data))
	if !strings.Contains(text, "\n") { // Excel's "Macintosh" CSV
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text
}

func (t *Table) readRows(head Header, isHeader func(titles []string) bool) error {
	width, named := 0, usedWidth(t.Titles)
	for row, err := range head.Rows() {
		if err != nil {
			return fmt.Errorf(`a quote on line %d is stray, or isn't closed; `+
				`put the whole cell in quotes, and write a quote in it as ""`, row.Line)
		}
		cells := trimmed(row.Cells)
		if t.Sheet != "" { // a remark beside a workbook's table moves no cell
			cells = cells[:len(t.Titles)]
		}
		switch {
		case filled(cells) == 0, filled(cells) == 1 && len(cells) < named,
			IsComment(cells[0]), slices.Equal(cells, t.Titles):
		case isHeader(cells):
			return fmt.Errorf("line %s is a second header, unlike the one on line %d; keep one table in the file",
				row.Where(), t.Line)
		// A separator too many or too few moves every later cell, a password perhaps, under another title.
		case len(cells) < named, usedWidth(cells) > len(t.Titles), len(cells) != cmp.Or(width, len(cells)):
			return fmt.Errorf("line %d has %d cells, and not %d; give every row a cell for each column, "+
				"and quote a value that holds the separator", row.Line, len(cells), cmp.Or(width, len(t.Titles)))
		case len(t.Rows) == input.MaxNodes:
			return fmt.Errorf("it has more than %d rows; split it", input.MaxNodes)
		default:
			width, row.Cells = len(cells), cells[:named]
			t.Rows = append(t.Rows, row)
		}
	}
	return nil
}

// Where is the row's number, with its sheet if it has one.
func (r Row) Where() string {
	if r.Sheet == "" {
		return fmt.Sprint(r.Line)
	}
	return fmt.Sprintf("%d of %s", r.Line, r.Sheet)
}

// IsComment looks at a row's first cell.
func IsComment(cell string) bool { return strings.HasPrefix(cell, "#") && !IsLost(cell) }

func trimmed(cells []string) []string {
	out := make([]string, len(cells))
	for i, cell := range cells {
		out[i] = strings.TrimSpace(cell)
	}
	return out
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

// usedWidth counts the cells up to the last that is filled.
func usedWidth(cells []string) int {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return len(cells)
}
