// Package sheet reads a spreadsheet: a workbook, or text such as CSV. No error of it shows a cell, which may be a
// password.
package sheet

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

const (
	// MaxTitleLines is how far down the header may stand.
	MaxTitleLines = 50
	// BlankRow has the characters that a row with no values consists of.
	BlankRow = ",;|\"\t \n"
)

// A Page is one sheet of a workbook, or all of a text file.
type Page struct {
	Name   string // empty for text
	Hidden bool
	Text   string

	rows []Row // of a workbook: those that hold something
}

// Empty reports whether the page holds nothing.
func (p Page) Empty() bool { return len(p.rows) == 0 && strings.Trim(p.Text, BlankRow) == "" }

// A Row is a line of text, or a row of a workbook.
type Row struct {
	Sheet  string
	Line   int
	Cells  []string
	Hidden bool
	Marks  map[int]Mark // by column
}

// A Mark is what a workbook knows about a cell beside its text.
type Mark struct {
	// Lost says why the text is not what was typed, as in "is a date".
	Lost string
	// Number says that zeros in front of the text may be lost.
	Number bool
	// Continued says that the cell is merged with the one above, and has its text.
	Continued bool
	// Span is how many columns to its right are merged with it.
	Span int
}

// A Header is the row that names the columns.
type Header struct {
	Line   int
	Titles []string
	Titled bool // text stands above it

	// These are for text only.
	Rest  string // from the header's line on
	Comma rune
	above string
	// spaced says that a space follows each separator.
	spaced bool

	// These are for a workbook only.
	rows       []Row // those below
	cellsAbove []string
}

// FindHeader takes the first row that is accepted. Text is split at each of the usual separators in turn.
func (p Page) FindHeader(accept func(Header) bool) (Header, bool) {
	if p.Name != "" {
		return findHeaderRow(p.rows, accept)
	}
	h := Header{Rest: p.Text}
	for line := range strings.Lines(p.Text) {
		h.Line++
		if h.Line > MaxTitleLines || len(line) > 1<<16 {
			break
		}
		for _, h.Comma = range ",;\t|" {
			h.spaced = h.Comma != '\t' &&
				strings.Count(line, string(h.Comma)+" ") == strings.Count(line, string(h.Comma))
			// A quoted title may hold a line break. A line above the header need not be valid CSV.
			if h.Titles = h.split(h.Rest[:min(len(h.Rest), 1<<16)]); strings.TrimSpace(line) != "" && accept(h) {
				return h, true
			}
		}
		h.Titled = h.Titled || strings.Trim(line, BlankRow+"+-=") != "" && !strings.HasPrefix(line, "sep=")
		h.Rest, h.above = h.Rest[len(line):], line
	}
	return Header{}, false
}

// Above is the row just above the header.
func (h Header) Above() []string {
	if h.Rest == "" {
		return h.cellsAbove
	}
	return h.split(h.above)
}

func (h Header) split(text string) []string {
	cells, err := h.reader(text).Read()
	if err != nil {
		return nil
	}
	return h.unmarked(cells)
}

func (h Header) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace, r.LazyQuotes = h.Comma, -1, h.spaced, h.isDrawn()
	return r
}

// isDrawn reports whether the table has a frame of bars, as Markdown and command-line clients give it.
func (h Header) isDrawn() bool {
	return h.Comma == '|' && strings.HasPrefix(strings.TrimLeft(h.Rest, " "), "|")
}

// unmarked takes a drawn table's padding and Markdown's emphasis off the cells.
func (h Header) unmarked(cells []string) []string {
	if !h.isDrawn() {
		return cells
	}
	for i, cell := range cells {
		cell = strings.TrimSpace(cell)
		for _, mark := range []string{"**", "`"} {
			if strings.Trim(cell, mark) != "" && strings.HasPrefix(cell, mark) && strings.HasSuffix(cell, mark) {
				cell = cell[len(mark) : len(cell)-len(mark)]
			}
		}
		cells[i] = cell
	}
	return cells
}

// ErrQuote comes with a Row that has only its line.
var ErrQuote = errors.New("a quote is stray, or isn't closed")

// Rows yields the rows below the header, apart from ruled lines. A workbook's are at least as wide as the header.
func (h Header) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for _, row := range h.rows {
			row.Cells = padded(row.Cells, len(h.Titles))
			if !yield(row, nil) {
				return
			}
		}
		if h.Rest == "" {
			return
		}
		r := h.reader(h.Rest)
		_, _ = r.Read() // the header, which FindHeader has read
		for {
			cells, err := r.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				yield(Row{Line: h.Line - 1 + bad.StartLine}, ErrQuote)
				return
			}
			line, _ := r.FieldPos(0)
			if !isRule(cells) && !yield(Row{Line: h.Line - 1 + line, Cells: h.unmarked(cells)}, nil) {
				return
			}
		}
	}
}

func padded(cells []string, width int) []string {
	return slices.Concat(cells, make([]string, max(0, width-len(cells))))
}

// isRule finds a line such as |---|:-:| or +----+----+.
func isRule(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.Trim(cell, "-=+:| ") != "" })
}

// Fold is the same for all spellings of a column's name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// IsIP reports whether a cell holds an IP address, with or without a prefix length.
func IsIP(cell string) bool {
	bare, _, _ := strings.Cut(strings.TrimSpace(cell), "/")
	_, err := netip.ParseAddr(bare)
	return err == nil
}

// IsMAC reports whether a cell holds a MAC.
func IsMAC(cell string) bool {
	mac, err := net.ParseMAC(strings.TrimSpace(cell))
	return err == nil && len(mac) == 6
}

// HoldsAddress reports whether a row has an IP address or a MAC, which no header has.
func HoldsAddress(cells []string) bool {
	return slices.ContainsFunc(cells, IsIP) || slices.ContainsFunc(cells, IsMAC)
}
