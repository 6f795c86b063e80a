package tui

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/tui/internal/style"
)

// help lists the keys, and the actions that have none.
type help struct{ scroll }

func (h *help) mode() mode { return inReading }

const whichNodes = "An action takes the marked nodes, or else the cursor's. With no marks, p and a take the whole inventory. " +
	"In a node's details, all take that node."

func (h *help) draw(m *model, height int) []string {
	p := m.page
	lines := style.Hang(" ", whichNodes, p.Plain, p.Width)
	for _, g := range actionGroups() {
		lines = append(lines, "", " "+p.Bold.Render(g.title))
		for _, a := range slices.DeleteFunc(g.actions, func(a action) bool { return a.help == "" }) {
			lead := "   " + p.Accent.Bold(true).Render(style.Fit(strings.Join(a.keys, " "), 10)) +
				style.Fit(textIf(a.name != "", ":"+a.name), nameWidth+1)
			lines = append(lines, style.Hang(lead, a.help, p.Plain, p.Width)...)
		}
	}
	return h.frame(m, "Help", lines, height)
}
