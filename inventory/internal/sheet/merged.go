package sheet

import (
	"cmp"
	"slices"
	"strings"
)

// merge gives the text of a range such as C2:C9 to each row that it covers. Only the range's first column gets it, so
// that one value never stands under two titles.
func (w *workbook) merge(rows []Row, ref string) error {
	from, to, _ := strings.Cut(ref, ":")
	left, top := parseRef(from)
	right, bottom := parseRef(to)
	i, found := slices.BinarySearchFunc(rows, top, func(r Row, line int) int { return cmp.Compare(r.Line, line) })
	if !found || left < 0 || right < left || left >= len(rows[i].Cells) || rows[i].Cells[left] == "" {
		return nil
	}
	text, mark := rows[i].Cells[left], rows[i].Marks[left]
	mark.Span = right - left
	for ; i < len(rows) && rows[i].Line <= bottom; i++ {
		if err := w.count(1 + max(0, left-len(rows[i].Cells)) + len(text)/bytesPerCell); err != nil {
			return err
		}
		rows[i].set(left, text, mark)
		mark.Continued = true
	}
	return nil
}

func (r *Row) set(column int, text string, mark Mark) {
	if missing := column + 1 - len(r.Cells); missing > 0 {
		r.Cells = append(r.Cells, make([]string, missing)...)
	}
	r.Cells[column] = text
	if mark != (Mark{}) {
		if r.Marks == nil {
			r.Marks = map[int]Mark{}
		}
		r.Marks[column] = mark
	}
}

func findHeaderRow(rows []Row, accept func(Header) bool) (Header, bool) {
	at := func(i int) Header {
		h := Header{Line: rows[i].Line, Titles: rows[i].Cells, Titled: i > 0, rows: rows[i+1:]}
		if i > 0 && rows[i-1].Line == h.Line-1 {
			h.cellsAbove = rows[i-1].Cells
		}
		return h
	}
	for i := 0; i < len(rows) && rows[i].Line <= MaxTitleLines; i++ {
		alone := accept(at(i))
		if i+1 < len(rows) && groups(rows[i], rows[i+1]) {
			// Below a row that is a header by itself, the next may well be a server's.
			twoRows := !alone || continues(rows[i+1]) || accept(at(i+1))
			h := at(i + 1)
			h.Titles, h.Titled, h.cellsAbove = joinTitles(rows[i], rows[i+1]), i > 0, nil
			if twoRows && accept(h) {
				return h, true
			}
		}
		if alone {
			return at(i), true
		}
	}
	return Header{}, false
}

// groups reports whether the upper row has a title such as "iDRAC" over several of the lower, such as "IP" and "User".
// A banner over all of them is no group.
func groups(upper, lower Row) bool {
	if lower.Line != upper.Line+1 || HoldsAddress(lower.Cells) {
		return false
	}
	for column, mark := range upper.Marks {
		end := min(column+mark.Span+1, len(lower.Cells))
		below := filled(lower.Cells[min(column, end):end])
		banner := filled(upper.Cells) == 1 && filled(lower.Cells[:min(column, end)]) == 0
		if below > 1 && !banner {
			return true
		}
	}
	return false
}

func continues(row Row) bool {
	for _, mark := range row.Marks {
		if mark.Continued {
			return true
		}
	}
	return false
}

func joinTitles(upper, lower Row) []string {
	titles := padded(lower.Cells, len(upper.Cells))
	for first, group := range upper.Cells {
		for i := first; group != "" && i <= first+upper.Marks[first].Span && i < len(titles); i++ {
			if !strings.HasPrefix(Fold(titles[i]), Fold(group)) && (i == first || titles[i] != "") {
				titles[i] = strings.TrimSpace(group + " " + titles[i])
			}
		}
	}
	return titles
}
