package page

import (
	"errors"
	"strings"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui/internal/style"
)

func (p Page) hang(lead, text string) []string { return style.Hang(lead, text, p.Plain, p.Width) }

func (p Page) label(text string) string { return p.Faint.Render(style.Fit(" "+text, 11)) }

// Field is a labelled text, or nothing if the text is empty.
func (p Page) Field(label, text string) []string {
	if text == "" {
		return nil
	}
	return p.hang(p.label(label), text)
}

func (p Page) notes(notes []string) []string { return p.list("·", notes) }

// list draws each text after a lead.
func (p Page) list(lead string, texts []string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, p.hang("   "+lead+" ", text)...)
	}
	return lines
}

// Error draws an error of the engine's in full.
func (p Page) Error(err error) []string {
	glyph := p.Bad.Render("✗")
	if refused, ok := errors.AsType[*ops.RefusedError](err); ok {
		return append(p.hang("   "+glyph+" ", refused.Reason), p.list(glyph, view.Refusals(refused.Refusals))...)
	}
	var lines []string
	for line := range strings.Lines(err.Error()) {
		lines, glyph = append(lines, p.hang("   "+glyph+" ", strings.TrimSpace(line))...), " "
	}
	return lines
}
