// Package style holds the console's styles and glyphs, and fits text to cells.
package style

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
)

// Theme uses only the terminal's own colours, so it suits light and dark ones alike.
type Theme struct {
	Plain, Bold, Faint, Reverse lipgloss.Style
	Accent, Good, Warn, Bad     lipgloss.Style

	ascii bool
}

// New returns the theme that the environment asks for.
func New(getenv func(string) string) *Theme {
	// Left to itself, lipgloss drops bold and reverse along with colour, and so hides the cursor.
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI)
	plain := renderer.NewStyle()
	colour := func(index string) lipgloss.Style {
		if getenv("NO_COLOR") != "" {
			return plain
		}
		return plain.Foreground(lipgloss.Color(index))
	}
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	return &Theme{
		Plain: plain, Bold: plain.Bold(true), Faint: plain.Faint(true), Reverse: plain.Reverse(true),
		Accent: colour("6"), Good: colour("2"), Warn: colour("3"), Bad: colour("1"),
		ascii: !strings.Contains(locale, "utf-8") && !strings.Contains(locale, "utf8"),
	}
}

// standIns are as wide as the glyphs that they replace, so a layout holds in any locale.
var standIns = map[rune]byte{
	'●': '*', '○': 'o', '◐': '~', '▲': '!', '✗': 'x', '✓': '+', '■': '=', '›': '>', '·': '-', '…': '~',
	'─': '-', '━': '#', '│': '|', '↑': '^', '↓': 'v', '→': '>', '┌': '+', '┐': '+', '└': '+', '┘': '+',
	'▁': '_', '▂': '_', '▃': '.', '▄': '-', '▅': '-', '▆': '^', '▇': '^',
}

// Encode makes drawn text fit the locale.
func (t *Theme) Encode(text string) string {
	if !t.ascii {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if r <= unicode.MaxASCII {
			b.WriteRune(r)
		} else if standIn, ok := standIns[r]; ok {
			b.WriteByte(standIn)
		} else {
			b.WriteString(strings.Repeat("?", ansi.StringWidth(string(r))))
		}
	}
	return b.String()
}

// Rule is a line across the width, with a title on the left and a remark on the right.
func (t *Theme) Rule(title, remark string, width int) string {
	left, right := "", ""
	if remark != "" {
		right = " " + remark + " " + t.Faint.Render("─")
	}
	if title != "" {
		left = t.Faint.Render("─") + " " + t.Bold.Render(Cut(title, width-Width(right)-4)) + " "
	}
	return left + t.Faint.Render(strings.Repeat("─", max(0, width-Width(left)-Width(right)))) + right
}

// Bar shows done out of total.
func (t *Theme) Bar(done, total, width int) string {
	full := min(max(done*width/max(total, 1), 0), width)
	return t.Accent.Render(strings.Repeat("━", full)) + t.Faint.Render(strings.Repeat("─", width-full))
}

// Highlight shows each place at which plain text holds the word, in any case.
func (t *Theme) Highlight(text, word string, textStyle lipgloss.Style) string {
	lower, word := strings.ToLower(text), strings.ToLower(word)
	if word == "" || len(lower) != len(text) { // a few letters change their length with their case
		return textStyle.Render(text)
	}
	var b strings.Builder
	for i := strings.Index(lower, word); i >= 0; i = strings.Index(lower, word) {
		b.WriteString(textStyle.Render(text[:i]) + t.Reverse.Render(text[i:i+len(word)]))
		text, lower = text[i+len(word):], lower[i+len(word):]
	}
	return b.String() + textStyle.Render(text)
}

// Tabs is a Rule whose title is one of several, each with its number. The others keep only their numbers if the
// remark needs the room.
func (t *Theme) Tabs(titles []string, at int, remark string, width int) string {
	left := t.Faint.Render("─")
	brief := left
	for i, title := range titles {
		if i == at {
			tab := t.Reverse.Bold(true).Render(fmt.Sprintf(" %d %s ", i+1, title))
			left, brief = left+tab, brief+tab
		} else {
			number := " " + t.Accent.Render(fmt.Sprint(i+1)) + " "
			left, brief = left+number+title+" ", brief+number
		}
	}
	const margin = 4
	if Width(left)+Width(remark)+margin > width {
		left = brief
	}
	return left + t.Rule("", Cut(remark, width-Width(left)-margin), width-Width(left))
}
