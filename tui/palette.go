package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
)

const nameWidth = 14

// palette offers every named action.
type palette struct {
	field textinput.Model
	under mode // of the screen that it was opened from
	found []action
	at    int
}

func (m *model) openPalette() {
	p := &palette{field: newField(m, " :"), under: m.top().mode()}
	p.search()
	m.push(p)
}

func (p *palette) mode() mode { return inPalette }

// search puts names that begin with the text before those that only contain it.
func (p *palette) search() {
	text := strings.Join(strings.Fields(strings.ToLower(p.field.Value())), " ")
	var begin, contain []action
	for _, a := range actions() {
		switch {
		case a.name == "":
		case strings.HasPrefix(a.name, text):
			begin = append(begin, a)
		case strings.Contains(a.name, text):
			contain = append(contain, a)
		}
	}
	p.found, p.at = slices.Concat(begin, contain), 0
}

func (p *palette) typed(_ *model, k key) {
	was := p.field.Value()
	if p.field, _ = p.field.Update(k.KeyMsg); p.field.Value() != was {
		p.search()
	}
}

func (p *palette) move(_ *model, by int) { p.at = max(min(p.at+by, len(p.found)-1), 0) }

func (p *palette) refusal(m *model, a action) string {
	if a.modes&p.under == 0 && a.name != "quit" {
		return "only in the table of nodes"
	}
	return a.refusal(m)
}

func (p *palette) choose(m *model) {
	if len(p.found) == 0 {
		return
	}
	a := p.found[p.at]
	if why := p.refusal(m, a); why != "" {
		m.remark = a.name + ": " + why
		return
	}
	m.pop()
	a.do(m)
}

func (p *palette) draw(m *model, height int) []string {
	pg := m.page
	var lines []string
	for i, a := range p.found {
		var shortcut string
		if len(a.keys) > 0 {
			shortcut = a.keys[0]
		}
		lead := look.Fit(a.name, nameWidth) + look.Fit(shortcut, 7)
		text, style := a.help, pg.Plain
		if why := p.refusal(m, a); why != "" {
			text, style = "can't: "+why, pg.Faint
		}
		if i == p.at {
			lines = append(lines, pg.Reverse.Render(look.Fit("›  "+lead+text, pg.Width)))
		} else {
			lines = append(lines, "   "+style.Render(lead+text))
		}
	}
	if len(lines) == 0 {
		lines = append(lines, "   No action has that name. Nodes are chosen in the table, not here.")
	}
	title := "Actions"
	if names, _ := m.chosen(); len(names) > 0 {
		title += " for " + fleet.Fold(names)
	}
	window := scroll{top: max(p.at-height+4, 0)}
	return append(window.frame(m, title, lines, height-1), p.field.View())
}

// help lists the keys, and the actions that have none.
type help struct{ scroll }

func (h *help) mode() mode { return inHelp }

func (h *help) draw(m *model, height int) []string {
	p := m.page
	var keyed, named []string
	entry := func(label, text string) []string {
		return look.Hang("   "+p.Accent.Bold(true).Render(look.Fit(label, nameWidth)), text, p.Plain, p.Width)
	}
	for _, a := range actions() {
		switch {
		case a.help == "":
		case len(a.keys) > 0 && a.name != "":
			keyed = append(keyed, entry(strings.Join(a.keys, ", "), a.name+": "+a.help)...)
		case len(a.keys) > 0:
			keyed = append(keyed, entry(strings.Join(a.keys, ", "), a.help)...)
		default:
			named = append(named, entry(":"+a.name, a.help)...)
		}
	}
	rule := look.Hang(" ", "An action takes the marked nodes, or else the cursor's. With no marks, p and a take the whole inventory. "+
		"In a node's details, all take that node.", p.Plain, p.Width)
	return h.frame(m, "Help", slices.Concat(rule, []string{""}, keyed, []string{""}, named), height)
}
