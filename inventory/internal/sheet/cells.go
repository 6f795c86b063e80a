package sheet

import (
	"encoding/xml"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// richText is a string, whole or in runs that each have a font.
type richText struct {
	Whole string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

// String undoes the escapes, such as _x000D_, for characters that XML can't hold.
func (t richText) String() string {
	const length = len("_x000D_")
	var b strings.Builder
	for rest := t.Whole + strings.Join(t.Runs, ""); ; {
		i := strings.Index(rest, "_x")
		if i < 0 || len(rest) < i+length {
			return b.String() + rest
		}
		b.WriteString(rest[:i])
		if code, err := strconv.ParseUint(rest[i+2:i+length-1], 16, 16); err == nil && rest[i+length-1] == '_' {
			b.WriteRune(rune(code))
			rest = rest[i+length:]
		} else {
			b.WriteString("_x")
			rest = rest[i+2:]
		}
	}
}

func (w *workbook) readStrings(part string) error {
	if w.parts[part] == nil {
		return nil // a cell that needs one is refused
	}
	return w.walk(part, func(d *xml.Decoder, e *xml.StartElement) error {
		if e.Name.Local != "si" {
			return nil
		}
		var text richText
		if d.DecodeElement(&text, e) != nil {
			return errDamaged
		}
		w.strings = append(w.strings, text.String())
		return nil
	})
}

// plainFormats are those of Excel's own that show a number's digits. Its others are dates, exponents and the like.
var plainFormats = map[int]string{0: "General", 1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 49: "@"}

func (w *workbook) readFormats(part string) error {
	if part == "" {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Custom []format `xml:"numFmts>numFmt"`
		Cells  []format `xml:"cellXfs>xf"`
	}
	if err := w.decode(part, &styles); err != nil {
		return err
	}
	custom := map[int]string{}
	for _, f := range styles.Custom {
		custom[f.ID] = f.Code
	}
	for _, f := range styles.Cells {
		code, isCustom := custom[f.ID]
		if !isCustom {
			code = plainFormats[f.ID]
		}
		w.formats = append(w.formats, code)
	}
	return nil
}

type cell struct {
	Ref     string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Value   *string   `xml:"v"`
	Formula *struct{} `xml:"f"`
	Inline  richText  `xml:"is"`
}

// readRows returns the rows that hold something. A row or a cell that doesn't say where it is follows the last.
func (w *workbook) readRows(name, part string) ([]Row, error) {
	var rows []Row
	var line, column int
	var hidden bool
	err := w.walk(part, func(d *xml.Decoder, e *xml.StartElement) error {
		switch e.Name.Local {
		case "row":
			given, _ := strconv.Atoi(attribute(e, "r"))
			line, column = max(line+1, given), -1
			hidden, _ = strconv.ParseBool(attribute(e, "hidden"))
		case "mergeCell":
			return w.merge(rows, attribute(e, "ref"))
		case "c":
			var c cell
			if d.DecodeElement(&c, e) != nil {
				return errDamaged
			}
			if column++; c.Ref != "" {
				column, _ = parseRef(c.Ref)
			}
			text, mark, ok := w.text(c)
			if !ok || column < 0 || column >= MaxColumns {
				return errDamaged
			}
			if text == "" {
				return nil
			}
			if len(rows) == 0 || rows[len(rows)-1].Line != line {
				rows = append(rows, Row{Sheet: name, Line: line, Hidden: hidden})
			}
			row := &rows[len(rows)-1]
			added := max(1, column+1-len(row.Cells)) + len(text)/bytesPerCell
			row.set(column, text, mark)
			return w.count(added)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, w.count(padding(rows))
}

// padding counts the empty cells that the rows get if the widest row at the top is the header.
func padding(rows []Row) (cells int) {
	width := 0
	for _, row := range rows {
		if row.Line <= MaxTitleLines {
			width = max(width, len(row.Cells))
		}
		cells += max(0, width-len(row.Cells))
	}
	return cells
}

func attribute(e *xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// parseRef reads a place such as C7. Columns count from 0, and a bad one is -1.
func parseRef(ref string) (column, line int) {
	digits := strings.TrimLeft(ref, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	line, err := strconv.Atoi(digits)
	letters := ref[:len(ref)-len(digits)]
	if err != nil || len(letters) > 3 {
		return -1, 0
	}
	for _, letter := range letters {
		column = column*26 + int(letter-'A') + 1
	}
	return column - 1, line
}

// lostText stands in a cell whose value is lost, so that the cell isn't taken for empty.
const lostText = "#VALUE!"

// text gives a formula's saved result. Nothing is calculated.
func (w *workbook) text(c cell) (text string, mark Mark, ok bool) {
	if c.Value != nil {
		text = *c.Value
	}
	noResult := c.Value == nil || text == "" && c.Type != "str" || text == "0" && w.uncalculated
	switch {
	case c.Type == "inlineStr":
		return c.Inline.String(), Mark{}, true
	case c.Formula != nil && noResult:
		return lostText, Mark{Lost: "is a formula with no saved result"}, true
	case text == "":
		return "", Mark{}, true
	}
	switch c.Type {
	case "s":
		i, err := strconv.Atoi(text)
		if err != nil || i < 0 || i >= len(w.strings) {
			return "", Mark{}, false
		}
		return w.strings[i], Mark{}, true
	case "str":
		return richText{Whole: text}.String(), Mark{}, true
	case "b":
		return strings.ToUpper(strconv.FormatBool(text == "1" || text == "true")), Mark{}, true
	case "e":
		return lostText, Mark{Lost: "is a formula's error"}, true
	case "d":
		return lostText, Mark{Lost: "is a date"}, true
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	format := "General"
	if c.Style >= 0 && c.Style < len(w.formats) {
		format = w.formats[c.Style]
	}
	text, mark = numberText(number, format)
	return text, mark, err == nil
}

// numberText gives a number's digits, unless the cell shows something else, or the spreadsheet has rounded it.
func numberText(number float64, format string) (string, Mark) {
	const exactDigits = 15
	plain := format != "" && (strings.EqualFold(format, "General") || strings.Trim(format, "0#,.@_ ") == "")
	switch {
	case math.Abs(number) >= math.Pow10(exactDigits):
		return lostText, Mark{Lost: "has been rounded to a number"}
	case !plain: // 12E4 becomes an exponent as it is typed, and 1-2 a date
		return lostText, Mark{Lost: "has been turned into a date or a formatted number"}
	case strings.Trim(format, "0") == "" && len(format) > 1 && len(format) < 64 && number == math.Trunc(number):
		return fmt.Sprintf("%0*.0f", len(format), number), Mark{}
	}
	return strconv.FormatFloat(number, 'g', exactDigits, 64), Mark{Number: true}
}

// Printable makes a title or a sheet's name one line that a terminal won't act on.
func Printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
