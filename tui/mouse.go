package tui

import tea "github.com/charmbracelet/bubbletea"

// wheelLines is how far one notch of the wheel scrolls.
const wheelLines = 3

// A clickable screen moves its cursor to a place, counted from its own top left corner.
type clickable interface {
	click(m *model, x, y int)
}

// mouse only scrolls and points. It never marks, acts or answers.
func (m *model) mouse(e tea.MouseMsg) {
	if m.closing || m.tooSmall() || e.Action != tea.MouseActionPress {
		return
	}
	y := e.Y - headerRows
	by := map[tea.MouseButton]int{tea.MouseButtonWheelUp: -wheelLines, tea.MouseButtonWheelDown: wheelLines}[e.Button]
	switch s, ok := m.top().(clickable); {
	case by != 0 && m.top().mode()&inFleet != 0 && m.log.open && y >= m.log.top:
		m.log.move(m, by)
	case by != 0:
		m.top().move(m, by)
	case ok && e.Button == tea.MouseButtonLeft:
		s.click(m, e.X, y)
	}
}

func toggleMouse(m *model) {
	m.mouseOff = !m.mouseOff
	if m.mouseOff {
		m.cmds, m.message = append(m.cmds, tea.DisableMouse),
			"The terminal has the mouse, to select text. :mouse takes it back."
	}
	m.takeMouse()
}

// takeMouse is needed at the start, and whenever another program has had the terminal.
func (m *model) takeMouse() {
	if !m.mouseOff {
		m.cmds = append(m.cmds, tea.EnableMouseCellMotion)
	}
}
