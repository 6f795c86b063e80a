package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// logPane shows a log, below the nodes or on a screen of its own.
type logPane struct {
	open    bool
	merged  bool // it shows all nodes, whichever are chosen
	subject work.Subject
	title   string
	style   page.LogStyle
	paused  *pausedLog // nil while following
	// The window, as last drawn.
	top, width, rows int
}

// A pausedLog is the log as it was when it was paused, so that no flood can shift it.
type pausedLog struct {
	log   work.Log
	below int // how many of its rows are below the window

	style page.LogStyle
	width int
	rows  []string
	ids   []int64
}

// layOut keeps the line at the window's foot in its place, whatever has changed.
func (l *pausedLog) layOut(p page.Page, logStyle page.LogStyle) {
	if l.rows != nil && l.width == p.Width && l.style == logStyle {
		return
	}
	anchor := int64(manyLines) << 32
	if i := len(l.ids) - 1 - l.below; l.below > 0 && i >= 0 {
		anchor = l.ids[i]
	}
	l.width, l.style = p.Width, logStyle
	l.rows, l.ids = page.Log(p, l.log, logStyle, manyLines)
	l.below = 0
	if slices.ContainsFunc(l.ids, func(id int64) bool { return id > anchor }) {
		l.below = len(l.ids) - slices.IndexFunc(l.ids, func(id int64) bool { return id > anchor })
	}
}

func toggleLog(m *model) {
	switch mode := m.top().mode(); {
	case mode&inFleet != 0:
		m.log.open, m.log.merged = !m.log.open, false
	case mode == inLog:
		m.log.open = false
		m.pop()
	default:
		m.log.merged = false
		m.push(logScreen{})
	}
}

func mergeLogs(m *model) {
	merged := !m.log.merged || !m.logShows()
	if !m.logShows() {
		toggleLog(m)
	}
	m.log.merged = merged
}

func (m *model) logShows() bool {
	return m.showing(inLog) || m.log.open && m.screens[0].mode()&inFleet != 0 && !m.showing(inDetails)
}

func zoomLog(m *model) {
	if m.top().mode() == inLog {
		m.pop()
	} else {
		m.push(logScreen{})
	}
}

// aim has the runner follow the chosen nodes for as long as their log shows.
func (l *logPane) aim(m *model) {
	var subject work.Subject
	subject.All = m.logShows() && l.merged
	if m.logShows() && !l.merged {
		subject.Nodes, _ = m.chosen()
	}
	if !subject.Equal(l.subject) {
		l.title, l.paused = fleet.Fold(subject.Nodes), nil
		if subject.All {
			l.title = "all nodes"
		}
		m.runner.Follow(subject)
		m.state.Log = m.runner.State().Log
	}
	l.subject = subject
}

func (l *logPane) togglePause(m *model) {
	if l.paused == nil {
		l.paused = &pausedLog{log: m.state.Log}
	} else {
		l.paused = nil
	}
}

func (l *logPane) move(m *model, by int) {
	if l.paused == nil && by < 0 {
		l.togglePause(m)
	}
	if paused := l.paused; paused != nil {
		p := m.page
		p.Width = l.width
		paused.layOut(p, l.style)
		paused.below = min(paused.below-by, len(paused.rows)-l.rows)
		if paused.below <= 0 {
			l.paused = nil
		}
	}
}

func (l *logPane) save(m *model) {
	name := fmt.Sprintf("rackhand-%s-%s.log", m.inv.Name, m.page.Now.Format("20060102-150405"))
	if path, err := filepath.Abs(name); err == nil {
		name = path
	}
	m.runner.SaveLog(l.subject, name)
}

func (l *logPane) draw(m *model, p page.Page, height int) []string {
	l.width, l.rows = p.Width, height-1
	remarks := []string{p.Faint.Render("following")}
	var rows []string
	switch paused := l.paused; {
	case !l.subject.All && len(l.subject.Nodes) == 0:
		return []string{p.Rule("Log", "", p.Width), p.Faint.Render(" No node is chosen. m shows the log of all.")}
	case paused == nil:
		rows, _ = page.Log(p, m.state.Log, l.style, l.rows)
	default:
		paused.layOut(p, l.style)
		top := max(len(paused.rows)-paused.below-l.rows, 0)
		rows = paused.rows[top:min(top+max(l.rows, 0), len(paused.rows))]
		remarks[0] = p.Warn.Render("paused" + textIf(paused.below > 0, fmt.Sprintf(", ↓ %d more", paused.below)))
	}
	if l.style.Search != "" {
		remarks = slices.Insert(remarks, 0, p.Bold.Render("/"+style.Cut(fleet.Clean(l.style.Search), p.Width/4)))
	}
	return append([]string{p.Rule("Log "+fleet.Clean(l.title), strings.Join(remarks, ", "), p.Width)}, rows...)
}

type logScreen struct{}

func (logScreen) mode() mode { return inLog }

func (logScreen) move(m *model, by int) { m.log.move(m, by) }

func (logScreen) sideways(m *model, by int) {
	if m.log.style.NoWrap {
		m.log.style.Shift = max(m.log.style.Shift+by*m.page.Width/4, 0)
	}
}

func (logScreen) draw(m *model, height int) []string { return m.log.draw(m, m.page, height) }

// back drops the search first.
func (logScreen) back(m *model) {
	if m.log.style.Search == "" {
		m.pop()
	}
	m.log.style.Search = ""
}

func (logScreen) leave(m *model) { m.log.style.Search, m.log.style.Shift = "", 0 }

// searchPrompt narrows the log as it is typed.
type searchPrompt struct{ field textinput.Model }

func searchLog(m *model) {
	if m.top().mode() != inLog {
		m.push(logScreen{})
	}
	s := &searchPrompt{newField(m, " /")}
	s.field.SetValue(m.log.style.Search)
	m.push(s)
}

func (s *searchPrompt) mode() mode { return inSearch }

func (s *searchPrompt) move(m *model, by int) { m.log.move(m, by) }

func (s *searchPrompt) typed(m *model, k key) {
	s.field, _ = s.field.Update(k.KeyMsg)
	m.log.style.Search = s.field.Value()
}

func (s *searchPrompt) draw(m *model, height int) []string {
	return append(style.Fill(m.log.draw(m, m.page, height-1), height-1), s.field.View())
}

func logActions() []action {
	noLog := func(m *model) string { return textIf(!m.logShows(), "no log is open; l opens one") }
	return []action{
		{name: "logs all", keys: keys("m"), modes: browsing, help: "merge the logs of all nodes, or undo that",
			do: mergeLogs},
		{keys: keys("tab"), modes: inFleet | inLog, hint: "zoom",
			help: "give the open log the whole screen, or undo that",
			disabled: func(m *model) string {
				return textIf(!m.log.open || !m.logShows(), "The log pane is closed; l opens it.")
			}, do: zoomLog},
		{name: "log search", keys: keys("/"), modes: inLog, hint: "search",
			help: "in a whole-screen log, keep the lines that hold a text", do: searchLog},
		{name: "log pause", keys: keys("f"), modes: browsing, hint: "pause",
			help: "pause the log, or follow it again", disabled: noLog,
			do: func(m *model) { m.log.togglePause(m) }},
		{name: "log wrap", keys: keys("w"), modes: browsing, hint: "wrap",
			help: "wrap the log's long lines, or cut them", disabled: noLog,
			do: func(m *model) { m.log.style.NoWrap, m.log.style.Shift = !m.log.style.NoWrap, 0 }},
		{name: "log save", keys: keys("S"), modes: browsing, hint: "save",
			help: "save the whole log in a new file", disabled: noLog,
			do: func(m *model) { m.log.save(m) }},
		{keys: keys("enter"), modes: inSearch, hint: "keep", do: (*model).pop},
		{keys: keys("esc"), modes: inSearch, hint: "clear", alwaysShown: true, do: func(m *model) {
			m.log.style.Search = ""
			m.pop()
		}},
	}
}
