package tui

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

const (
	nameWidth = 16
	// fewFound is how many actions leave room to say what may follow the cursor's.
	fewFound = 8
)

// palette offers every named action.
type palette struct {
	field textinput.Model
	under mode // of the screen that it was opened from
	title string
	found []action
	at    int
	// rest is what follows the name of the one action that was found.
	rest string
	// ending has the nodes, or other words, that could end it.
	ending completion
	recall recall
}

func (m *model) openPalette(text string) {
	p := &palette{field: newField(m, " :"), under: m.top().mode(), title: "Actions"}
	if names, _ := m.chosen(); len(names) > 0 {
		p.title += " for " + fleet.Fold(names)
	}
	p.field.CharLimit, p.field.Width = 4096, m.page.Width-3
	p.field.SetValue(text)
	p.search(m)
	m.push(p)
}

func (p *palette) mode() mode { return inPalette }

// search puts the action of that very name first, then names that begin with the text, then those that contain it.
// Text that begins no name is read as an action and what follows it.
func (p *palette) search(m *model) {
	typed := strings.TrimLeft(p.field.Value(), " ")
	text := strings.Join(strings.Fields(strings.ToLower(typed)), " ")
	tasks := taskActions(m.inv)
	p.found, p.at, p.rest, p.ending = nil, 0, "", completion{}
	if typed == taskPrefix && len(tasks) > 0 {
		p.found = tasks
		return
	}
	afterRun := slices.IndexFunc(m.actions, func(a action) bool { return a.name+" " == taskPrefix }) + 1
	var same, begin, contain []action
	var followed action
	for _, a := range slices.Concat(m.actions[:afterRun], tasks, m.actions[afterRun:]) {
		rest, named := strings.CutPrefix(typed, a.name+" ")
		switch name := strings.ToLower(a.name); {
		case name == "":
		case named && a.parse != nil && strings.TrimSpace(rest) != "":
			if len(a.name) > len(followed.name) { // "run patch", and not "run"
				followed = a
			}
		case name == text:
			same = append(same, a)
		case strings.HasPrefix(name, text):
			begin = append(begin, a)
		case strings.Contains(name, text):
			contain = append(contain, a)
		}
	}
	if followed.name != "" && len(same)+len(begin) == 0 {
		p.found, p.rest = []action{followed}, strings.TrimSpace(typed[len(followed.name):])
		p.ending = completeWord(typed, wordsAfter(m, followed))
		return
	}
	p.found = slices.Concat(same, begin, contain)
}

func (p *palette) typed(m *model, k key) {
	was := p.field.Value()
	p.field, _ = p.field.Update(k.KeyMsg)
	if p.field.Value() != was {
		p.recall = recall{}
		p.search(m)
	}
}

func wordsAfter(m *model, a action) iter.Seq[string] {
	if a.words != nil {
		return slices.Values(a.words(m))
	}
	return func(yield func(string) bool) {
		for _, n := range m.inv.Nodes {
			if !yield(n.Name) {
				return
			}
		}
	}
}

func (p *palette) setText(m *model, text string) {
	p.field.SetValue(text)
	p.field.CursorEnd()
	p.search(m)
}

// complete writes out the cursor's action, so that more can follow it, or else as much as is certain of the last word.
func (p *palette) complete(m *model) {
	p.recall = recall{}
	switch {
	case p.rest != "":
		p.setText(m, p.field.Value()+p.ending.addition())
	case len(p.found) > 0:
		p.setText(m, p.found[p.at].name+" ")
	}
}

func (p *palette) recallLine(m *model, back int) {
	p.setText(m, p.recall.step(m.typed, p.field.Value(), back))
}

// move goes on from the top of the list into the earlier lines, as at a shell's prompt.
func (p *palette) move(m *model, by int) {
	if abs(by) == 1 && (p.recall.back > 0 || p.at+by < 0) {
		p.recallLine(m, -by)
		return
	}
	p.at = max(min(p.at+by, len(p.found)-1), 0)
}

// prepare returns what choosing the action does, or why it can't be chosen.
func (p *palette) prepare(m *model, a action) (do func(), refusal string) {
	switch {
	case p.rest != "":
		do, err := a.parse(m, p.rest)
		if err != nil {
			return nil, err.Error()
		}
		return do, ""
	case a.modes&p.under == 0 && a.modes != 0 && a.name != "quit":
		return nil, "only " + a.modes.where()
	}
	return func() { a.do(m) }, a.refusal(m)
}

func (p *palette) choose(m *model) {
	if len(p.found) == 0 {
		return
	}
	do, why := p.prepare(m, p.found[p.at])
	if why != "" {
		m.message = p.found[p.at].name + ": " + why
		return
	}
	m.typed.add(strings.TrimSpace(p.found[p.at].name + " " + p.rest))
	m.pop()
	do()
}

func (p *palette) draw(m *model, height int) []string {
	pg := m.page
	var lines []string
	names := nameWidth
	for _, a := range p.found {
		names = min(max(names, style.Width(a.name)+1), pg.Width/2)
	}
	for i, a := range p.found {
		var shortcut string
		if len(a.keys) > 0 {
			shortcut = a.keys[0]
		}
		lead := style.Fit(a.name, names) + style.Fit(shortcut, 7)
		text, textStyle := a.help, pg.Plain
		if _, why := p.prepare(m, a); why != "" {
			text, textStyle = "can't: "+fleet.Clean(why), pg.Faint
		}
		if i == p.at {
			lines = append(lines, pg.Reverse.Render(style.Fit("›  "+lead+text, pg.Width)))
		} else {
			lines = append(lines, "   "+textStyle.Render(lead+text))
		}
	}
	title := p.title
	switch {
	case len(p.found) == 0:
		lines = append(lines, "   No action has that name.")
	case p.found[p.at].name == "exec":
		lines = append(lines, "", pg.Faint.Render("   Type the command after it, as in  :exec uptime"),
			pg.Faint.Render("   or, for other nodes,  :exec w[01-04] -- uptime"))
		if strings.Contains(p.rest, "--") { // it may name other nodes
			title = "Actions"
		}
	case p.found[p.at].name == "copy":
		lines = append(lines, "", pg.Faint.Render("   :copy FILE :PATH  sends, and  :copy :PATH FOLDER  fetches."),
			pg.Faint.Render("   For other nodes, write  w[01-04]:PATH"))
		if p.rest != "" { // it may name other nodes
			title = "Actions"
		}
	case len(p.found) <= fewFound && p.found[p.at].parse != nil:
		if _, why := p.prepare(m, p.found[p.at]); style.Width(why) > pg.Width-names-17 {
			lines = slices.Concat(lines, []string{""}, style.Hang("   ", why, pg.Plain, pg.Width))
		}
		lines = slices.Concat(lines, []string{""}, style.Hang("   ", p.found[p.at].follows, pg.Faint, pg.Width))
		if p.rest != "" { // they may name other nodes
			title = "Actions"
		}
	}
	if e := p.ending; e.begun != "" && len(e.words) > 0 && (len(e.words) > 1 || e.words[0] != e.begun) {
		const shown = 40
		text := strings.Join(e.words[:min(len(e.words), shown)], " ")
		if len(e.words) > shown {
			text += fmt.Sprintf(" and %d more", len(e.words)-shown)
		}
		lines = slices.Concat(lines, []string{""}, style.Hang("   "+hint(m.page, "tab", " "), text, pg.Plain, pg.Width))
	}
	window := scroll{top: max(p.at-height+4, 0)}
	return append(window.frame(m, title, lines, height-1), p.field.View())
}
