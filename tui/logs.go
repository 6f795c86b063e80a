package tui

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
)

// logPane shows the log of the chosen nodes, below the table or on a screen of its own.
type logPane struct {
	open  bool
	nodes []string
	// paused is a copy of the log as it was drawn when scrolling began, so that no flood can shift it.
	// It is nil while following.
	paused []string
	below  int // how many of its rows are below the window
	// The size of the window, as last drawn.
	width, rows int
}

func (m *model) toggleLog() {
	switch m.top().mode() {
	case inNodes:
		m.log.open = !m.log.open
	case inDetails:
		m.push(logScreen{})
	default:
		m.log.open = false
		m.pop()
	}
}

func (m *model) zoomLog() {
	if m.top().mode() == inLog {
		m.pop()
	} else {
		m.push(logScreen{})
	}
}

// aim has the crew follow the chosen nodes for as long as their log shows.
func (l *logPane) aim(m *model) {
	var nodes []string
	if l.open || m.showing(inLog) {
		nodes, _ = m.chosen()
	}
	if !slices.Equal(nodes, l.nodes) {
		l.nodes, l.paused, l.below = nodes, nil, 0
		m.crew.Follow(nodes)
		m.state.Log = m.crew.State().Log
	}
}

func (l *logPane) move(m *model, by int) {
	if l.paused == nil && by < 0 {
		p := m.page
		p.Width = l.width
		l.paused = p.Log(m.state.Log, far)
	}
	if l.below = min(l.below-by, len(l.paused)-l.rows); l.below <= 0 {
		l.paused, l.below = nil, 0
	}
}

func (l *logPane) draw(m *model, p page.Page, height int) []string {
	if p.Width < l.width { // the copy no longer fits
		l.paused, l.below = nil, 0
	}
	l.width, l.rows = p.Width, height-1
	title := "Log " + fleet.Fold(l.nodes)
	if l.paused == nil {
		return append([]string{p.Rule(title, p.Faint.Render("following"), p.Width)}, p.Log(m.state.Log, l.rows)...)
	}
	top := max(len(l.paused)-l.below-l.rows, 0)
	remark := p.Warn.Render(fmt.Sprintf("paused, ↓ %d more", l.below))
	return append([]string{p.Rule(title, remark, p.Width)}, l.paused[top:min(top+l.rows, len(l.paused))]...)
}

type logScreen struct{}

func (logScreen) mode() mode { return inLog }

func (logScreen) move(m *model, by int) { m.log.move(m, by) }

func (logScreen) draw(m *model, height int) []string { return m.log.draw(m, m.page, height) }
