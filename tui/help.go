package tui

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// help opens on what a newcomer needs. All the keys, and the actions that have none, follow.
type help struct{ scroll }

func (h *help) mode() mode { return inReading }

const whichNodes = "An action takes the marked nodes, or else the cursor's. With no marks, p and a take " +
	"what the filter shows, or the whole inventory. In a node's details, all take that node."

// firstThings each fit one line of 80 columns.
var firstThings = [10]struct{ keys, does string }{
	{"j k", "move down and up; the arrows do too"},
	{"enter", "what is wrong with a node, and the keys that would help"},
	{"1 2 3 4", "the views: nodes, racks, clusters, hardware"},
	{"/", "find by name, state, rack, serial, MAC, BMC address or model"},
	{"space", "mark nodes, so that an action takes them all"},
	{"p a", "plan, or apply, the inventory: you see the plan before any change"},
	{"l s C", "a node's log, a shell on it, its serial console"},
	{"P B D J", "power, reboot, drain, join"},
	{":", "every action by name; tab completes, and up recalls"},
	{"esc q", "go back, quit"},
}

func (h *help) draw(m *model, height int) []string {
	p := m.page
	keyed := func(keys string) string { return "   " + p.Accent.Bold(true).Render(style.Fit(keys, 10)) }
	var lines []string
	for _, thing := range firstThings {
		lines = append(lines, style.Hang(keyed(thing.keys), thing.does, p.Plain, p.Width)...)
	}
	lines = slices.Concat(lines, []string{""}, page.Glyphs(p), []string{""},
		style.Hang(" ", whichNodes, p.Plain, p.Width))
	for _, g := range actionGroups() {
		lines = append(lines, "", " "+p.Bold.Render(g.title))
		for _, a := range slices.DeleteFunc(g.actions, func(a action) bool { return a.help == "" }) {
			lead := keyed(strings.Join(a.keys, " ")) + style.Fit(textIf(a.name != "", ":"+a.name), nameWidth+5)
			lines = append(lines, style.Hang(lead, a.help, p.Plain, p.Width)...)
		}
	}
	return h.frame(m, "Help: ten things first, then every key", lines, height)
}
