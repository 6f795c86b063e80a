// Package sheet reads a spreadsheet that was saved as CSV. No error of it shows a cell, which may be a password.
package sheet

import (
	"encoding/csv"
	"strings"
	"unicode"
)

const (
	// MaxTitleLines is how far down the header may stand.
	MaxTitleLines = 50
	// BlankRow has the characters that a row with no values consists of.
	BlankRow = ",;|\"\t \n"
)

// A Header is the row that names the columns.
type Header struct {
	Line   int
	Rest   string // the text from that line on
	Comma  rune
	Titled bool // text stands above it

	spaced bool // a space follows each separator
}

// Reader splits text as the header is split.
func (h Header) Reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = h.Comma, -1, h.spaced
	return r
}

// FindHeader takes the first line that is accepted, with any of the usual separators.
func FindHeader(text string, accept func(h Header, cells []string) bool) (Header, bool) {
	h := Header{Rest: text}
	for line := range strings.Lines(text) {
		h.Line++
		if h.Line > MaxTitleLines || len(line) > 1<<16 {
			break
		}
		for _, h.Comma = range ",;\t|" {
			h.spaced = h.Comma != '\t' &&
				strings.Count(line, string(h.Comma)+" ") == strings.Count(line, string(h.Comma))
			cells, _ := h.Reader(line).Read() // a title need not be valid CSV
			if accept(h, cells) {
				return h, true
			}
		}
		h.Titled = h.Titled || strings.Trim(line, BlankRow) != "" && !strings.HasPrefix(line, "sep=")
		h.Rest = h.Rest[len(line):]
	}
	return Header{}, false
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
