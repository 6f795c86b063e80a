package sheet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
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
type Table struct {
	Line   int // of the header
	Titles []string
	Rows   []Row
}

// A Row is one that has more than a single cell, and is not a comment.
type Row struct {
	Line  int
	Cells []string
}

// Read reads the rows below the first line that isHeader accepts.
func Read(data []byte, isHeader func(titles []string) bool) (*Table, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return nil, errors.New("it is a workbook, not text; save the sheet as CSV")
	}
	text := string(input.PlainText(data))
	if !strings.Contains(text, "\n") { // Excel's "Macintosh" CSV
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("it is not UTF-8 or UTF-16 text; save it as UTF-8")
	}
	head, found := FindHeader(text, func(_ Header, cells []string) bool { return filled(cells) > 1 && isHeader(cells) })
	if !found {
		return nil, ErrNoHeader
	}
	t, width := &Table{Line: head.Line}, 0
	for r := head.Reader(head.Rest); ; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return t, nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(
				`a quote on line %d is stray, or isn't closed; `+
					`put the whole cell in quotes, and write a quote in it as ""`,
				head.Line-1+bad.StartLine)
		}
		line, _ := r.FieldPos(0)
		line += head.Line - 1
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		used := usedWidth(cells)
		switch {
		case t.Titles == nil:
			t.Titles = cells
		case filled(cells) == 0, filled(cells) == 1 && len(cells) < usedWidth(t.Titles),
			strings.HasPrefix(cells[0], "#"), slices.Equal(cells, t.Titles):
		case isHeader(cells):
			return nil, fmt.Errorf("line %d is a second header, unlike the one on line %d; keep one table in the file",
				line, t.Line)
		// A separator too many or too few moves every later cell, a password perhaps, under another title.
		case len(cells) < usedWidth(t.Titles), used > len(t.Titles), len(cells) != cmp.Or(width, len(cells)):
			return nil, fmt.Errorf("line %d has %d cells, and not %d; give every row a cell for each column, "+
				"and quote a value that holds the separator", line, len(cells), cmp.Or(width, len(t.Titles)))
		case len(t.Rows) == input.MaxNodes:
			return nil, fmt.Errorf("it has more than %d rows; split it", input.MaxNodes)
		default:
			width = len(cells)
			t.Rows = append(t.Rows, Row{line, cells[:usedWidth(t.Titles)]})
		}
	}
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
