package tui

import (
	"errors"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/page"
)

// notePrompt asks for the text of a note, which needs no quotes there.
type notePrompt struct {
	scroll
	field textinput.Model
	// Its targets are fixed when it opens, since an edit of the inventory may move the cursor meanwhile.
	names, hidden []string
	marks         bool // they are the marked nodes
}

// askForText turns the action of the command note into one that asks for the text, unless that was typed too.
func askForText(c command.Command, a action) action {
	parseAll := a.parse
	a.follows = "Enter asks for the text. Or give it here, as in  :note w01 'DIMM on order'"
	a.do = func(m *model) { openNotePrompt(m, nil) }
	a.parse = func(m *model, text string) (func(), error) {
		unknown := func(name string) bool { return m.inv.Node(name) == nil }
		names, err := inventory.Expand(strings.Fields(text)...)
		if err == nil && len(names) > 0 && !slices.ContainsFunc(names, unknown) && m.cannotChange() == "" {
			return func() { openNotePrompt(m, names) }, nil
		}
		req, _, err := parseRequest(c, "", text)
		if i := slices.IndexFunc(req.Select.Names, unknown); err == nil && req.Argument == "" && i >= 0 {
			return nil, errors.New("the inventory has no node " + req.Select.Names[i] + "; put the text in quotes")
		}
		return parseAll(m, text)
	}
	return a
}

func openNotePrompt(m *model, named []string) {
	p := &notePrompt{field: newField(m, " Note: "), names: named}
	if len(named) == 0 {
		p.names, _ = m.chosen()
		p.marks = m.takesMarks()
	}
	if p.marks {
		p.hidden = m.nodes.hidden
	}
	p.field.CharLimit = 0 // the planner says if it is too long, where the field would cut it in silence
	if len(p.names) == 1 && noteOf(m, p.names[0]) != nil {
		p.field.SetValue(noteOf(m, p.names[0]).Text)
	}
	m.push(p)
}

// noteOf returns the node's note, or nil. Nodes can be named before the store has been read.
func noteOf(m *model, name string) *fleet.Note {
	if m.state.Snapshot == nil {
		return nil
	}
	return m.state.Snapshot.Record(name).Note
}

func (p *notePrompt) mode() mode { return inNote }

func (p *notePrompt) typed(_ *model, k key) { p.field, _ = p.field.Update(k.KeyMsg) }

func (p *notePrompt) yes(m *model) {
	text := strings.TrimSpace(p.field.Value())
	if text == "" {
		m.message = "The note is empty. To remove one, use :note --clear."
		return
	}
	if why := m.cannotChange(); why != "" { // the text stays, for when that is fixed
		m.message = "note: " + why
		return
	}
	m.pop()
	r := m.newReview(plan.Request{Verb: plan.Note, Operand: text, Select: inventory.Selector{Names: p.names}}, true)
	r.marks, r.hidden = p.marks, p.hidden
	r.begin(m)
}

func (p *notePrompt) draw(m *model, height int) []string {
	pg := m.page
	lines, rest := page.Targets(pg, p.names, p.hidden)
	var replaced []plan.Refusal
	for _, name := range p.names {
		if note := noteOf(m, name); note != nil {
			replaced = append(replaced, plan.Refusal{Node: name, Reason: note.String()})
		}
	}
	for _, text := range view.Refusals(replaced) {
		lines = append(lines, pg.Field("Replaces", text)...)
	}
	p.field.Width = pg.Width - len(p.field.Prompt) - 2
	title := "Note on " + fleet.Clean(fleet.Fold(p.names))
	return append(p.frame(m, title, append(lines, rest...), height-promptRows), pg.Rule("", "", pg.Width),
		" Everyone sees it in the table, in status and in plans.", p.field.View())
}
