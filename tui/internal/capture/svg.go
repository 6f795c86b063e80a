package main

import (
	"fmt"
	"html"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// A scheme is a terminal's colours.
type scheme struct {
	paper, ink string
	basic      [8]string
}

var (
	dark = scheme{
		"#16181d", "#d7dae0",
		[8]string{"#16181d", "#f2777a", "#8fcf7a", "#f0c674", "#6699cc", "#cc99cc", "#66cccc", "#d7dae0"},
	}
	light = scheme{
		"#ffffff", "#24292f",
		[8]string{"#24292f", "#cd3131", "#107c10", "#949800", "#0451a5", "#bc05bc", "#0598bc", "#555555"},
	}
)

const (
	cellWidth, cellHeight = 9, 18
	margin                = 10
)

func svg(term *vt.Emulator, colours scheme) string {
	var b strings.Builder
	fmt.Fprintf(&b,
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-size="15" `+
			`font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace">`+"\n",
		term.Width()*cellWidth+2*margin, term.Height()*cellHeight+2*margin)
	fmt.Fprintf(&b, `<rect width="100%%" height="100%%" rx="6" fill="%s"/>`+"\n", colours.paper)
	for y := range term.Height() {
		for x := 0; x < term.Width(); {
			first, style, text := x, term.CellAt(x, y).Style, ""
			for ; x < term.Width() && term.CellAt(x, y).Style.Equal(&style); x++ {
				text += term.CellAt(x, y).Content
			}
			drawRun(&b, margin+first*cellWidth, margin+y*cellHeight, text, style, colours)
		}
	}
	return b.String() + "</svg>\n"
}

func drawRun(b *strings.Builder, x, y int, text string, style uv.Style, colours scheme) {
	ink, attributes := colours.ink, ""
	if basic, ok := style.Fg.(ansi.BasicColor); ok {
		ink = colours.basic[basic%8]
	}
	if style.Attrs&uv.AttrReverse != 0 {
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y,
			ansi.StringWidth(text)*cellWidth, cellHeight, ink)
		ink = colours.paper
	}
	if style.Attrs&uv.AttrBold != 0 {
		attributes += ` font-weight="bold"`
	}
	if style.Attrs&uv.AttrFaint != 0 {
		attributes += ` opacity=".55"`
	}
	// Each word is placed and sized by itself, so the columns hold in any font.
	for word := range strings.SplitSeq(text, " ") {
		width := ansi.StringWidth(word) * cellWidth
		if word != "" {
			fmt.Fprintf(b, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`+"\n",
				x, y+14, width, ink, attributes, html.EscapeString(word))
		}
		x += width + cellWidth
	}
}
