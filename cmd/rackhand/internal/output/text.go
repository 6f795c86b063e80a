package output

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Color is a colour or weight, as its SGR code.
type Color string

// The colours.
const (
	plain  Color = ""
	Bold   Color = "1"
	Faint  Color = "2"
	Red    Color = "1;31"
	Green  Color = "32"
	Yellow Color = "33"
)

// Palette colours text for one stream. Colour only ever repeats what a word says.
type Palette struct{ enabled bool }

// Paint colours text, if the stream takes colour.
func (p Palette) Paint(t Color, text string) string {
	if !p.enabled || t == plain || text == "" {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

// Cell is one entry of a table.
type Cell struct {
	Text  string
	Color Color
}

// Heading is the first row of a table.
func Heading(titles ...string) []Cell {
	row := make([]Cell, len(titles))
	for i, title := range titles {
		row[i] = Cell{title, Bold}
	}
	return row
}

// Table aligns rows. text/tabwriter would count the colour codes as text.
func (p Palette) Table(rows [][]Cell) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i].Text = fleet.Clean(row[i].Text)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].Text))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		var line string
		for i, c := range row {
			line += p.Paint(c.Color, c.Text) + strings.Repeat(" ", widths[i]+2-utf8.RuneCountInString(c.Text))
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// Duration writes a length of time for people.
func Duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return d.Round(time.Second).String()
}
