package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rackhand/rackhand/ops/fleet"
)

// tint is a colour or weight, as its SGR code.
type tint string

const (
	plain  tint = ""
	bold   tint = "1"
	faint  tint = "2"
	red    tint = "1;31"
	green  tint = "32"
	yellow tint = "33"
)

// palette tints text for one stream. Colour only ever repeats what a word says.
type palette struct{ colour bool }

func (p palette) paint(t tint, text string) string {
	if !p.colour || t == plain || text == "" {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

type cell struct {
	text string
	tint tint
}

func heading(titles ...string) []cell {
	row := make([]cell, len(titles))
	for i, title := range titles {
		row[i] = cell{title, bold}
	}
	return row
}

// table aligns rows. text/tabwriter would count the colour codes as text.
func (p palette) table(rows [][]cell) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i].text = fleet.Clean(row[i].text)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].text))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		var line string
		for i, c := range row {
			line += p.paint(c.tint, c.text) + strings.Repeat(" ", widths[i]+2-utf8.RuneCountInString(c.text))
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return d.Round(time.Second).String()
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote makes a word safe to paste into a shell.
func quote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
