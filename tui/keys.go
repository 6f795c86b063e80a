package tui

import (
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
)

// A key is one press, or one paste.
type key struct {
	tea.KeyMsg
	// burst says that it arrived in one piece with others, as does a paste that the terminal didn't mark.
	burst bool
}

func (k key) name() string {
	if k.Type == tea.KeySpace {
		return "space"
	}
	return k.String()
}

// split undoes what a slow link does to typing: it joins letters, and makes alt+x of esc and x.
// burst says that more than this was read with it.
func split(msg tea.KeyMsg, burst bool) []key {
	// Bubble Tea gives every space the same slice, and text fields write to what they are given.
	msg.Runes = slices.Clone(msg.Runes)
	var keys []key
	if msg.Alt {
		keys, msg.Alt = append(keys, key{KeyMsg: tea.KeyMsg{Type: tea.KeyEsc}}), false
	}
	if msg.Type != tea.KeyRunes || msg.Paste {
		return append(keys, key{msg, burst})
	}
	burst = burst || len(keys)+len(msg.Runes) > 1
	for _, r := range msg.Runes {
		keys = append(keys, key{tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}, burst})
	}
	return keys
}

// A keyReceiver is a screen that takes the keys that no action has: into a field, or to notice them.
type keyReceiver interface {
	typed(m *model, k key)
}

func (m *model) press(k key) {
	if m.closing {
		return
	}
	if m.page.Now.Before(m.ignoreKeysUntil) {
		m.ignoreKeysUntil = m.page.Now.Add(repeatTime)
		return
	}
	m.message, m.key = "", k
	mode := m.top().mode()
	// What can't be seen can't be answered.
	if m.tooSmall() && mode != inLeaving {
		if name := k.name(); name == "q" || name == "ctrl+c" {
			m.quit()
		}
		return
	}
	text := k.Paste || mode&typing != 0 && (k.Type == tea.KeyRunes || k.Type == tea.KeySpace)
	all := m.actions
	i := slices.IndexFunc(all, func(a action) bool { return a.modes&mode != 0 && slices.Contains(a.keys, k.name()) })
	switch t, ok := m.top().(keyReceiver); {
	case i >= 0 && !text && all[i].alone && k.burst:
		m.message = "That key came in a burst with others, so it was ignored. Press it alone."
	case i >= 0 && !text:
		m.perform(all[i])
	case k.Paste && mode&(typing|inPlanning) == 0:
		m.message = "A paste outside a text field is ignored."
	case ok:
		t.typed(m, k)
	}
}

func (m *model) perform(a action) {
	switch why := a.refusal(m); {
	case why == "":
		a.do(m)
	case a.name == "":
		m.message = why
	default:
		m.message = a.name + ": " + why
	}
}

const (
	// settleTime lets keys that were already on their way arrive before a question is put.
	settleTime = 250 * time.Millisecond
	// repeatTime outlasts the pause before a held key starts to repeat.
	repeatTime = 750 * time.Millisecond
)

// A promptDelay holds a question back until the keyboard has been quiet, so that only someone who has seen
// the question can answer it.
type promptDelay struct {
	open  bool
	until time.Time
}

// hold keeps the gate shut for at least that long.
func (g *promptDelay) hold(m *model, d time.Duration) {
	if until := m.page.Now.Add(d); until.After(g.until) {
		g.open, g.until = false, until
		m.after(d, func() { g.open = g.open || g.until.Equal(until) })
	}
}

func (g *promptDelay) typedAhead(m *model) {
	g.hold(m, repeatTime)
	m.message = "Keys typed before the question appears are ignored."
}

func newField(m *model, prompt string) textinput.Model {
	f := textinput.New()
	f.Prompt, f.PromptStyle, f.TextStyle = prompt, m.page.Accent, m.page.Plain
	f.Cursor.Style, f.Cursor.TextStyle = m.page.Plain, m.page.Plain
	f.CharLimit = 512
	f.KeyMap.Paste.SetEnabled(false) // it would run a clipboard program
	f.Cursor.SetMode(cursor.CursorStatic)
	f.Focus()
	return f
}
