package tui

import (
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// use makes the screen that of an inventory.
func (m *model) use(inv *inventory.Inventory) {
	if m.inv != nil {
		mention(m, "The inventory was reloaded: "+view.Count(len(inv.Nodes), "node")+".")
		// A question or a name that was meant for the old one must not pass to the new.
		gone := func(s screen) bool {
			d, isDetails := s.(*details)
			return isDetails && inv.Node(d.name) == nil ||
				s.mode()&(inPlanning|inReview|inQuestion|inPhrase|inPalette) != 0
		}
		for slices.ContainsFunc(m.screens, gone) {
			m.pop()
			m.message = "The inventory was reloaded, so what was open has been closed."
			m.ignoreKeysUntil = m.page.Now.Add(repeatTime)
		}
		if m.nodes.cursor != "" && inv.Node(m.nodes.cursor) == nil {
			m.message, m.ignoreKeysUntil = "The inventory was reloaded, and no longer has "+m.nodes.cursor+".",
				m.page.Now.Add(repeatTime)
		}
		maps.DeleteFunc(m.nodes.marks, func(name string, _ bool) bool { return inv.Node(name) == nil })
		m.runner.Follow(work.Subject{}) // the store may be another
		m.log.subject = work.Subject{}
	}
	m.inv, m.log.style.NameWidth = inv, 0
	for _, n := range inv.Nodes {
		m.log.style.NameWidth = max(m.log.style.NameWidth, len(n.Name))
	}
	m.racks.floor, m.adviser.node = nil, nil
	m.services.forget()
	m.hardware.forget()
}

// mentionTime is how long routine news keeps the status line.
const mentionTime = 10 * time.Second

// mention shows a message that goes by itself. Nobody may be at the keyboard, and it hides a run's outcome or a
// cluster's trouble.
func mention(m *model, text string) {
	m.message = text
	m.after(mentionTime, func() {
		if m.message == text {
			m.message = ""
		}
	})
}

// validity shows what is wrong with the inventory's file, for as long as something is.
type validity struct{ scroll }

func (v *validity) mode() mode { return inReading }

func (v *validity) draw(m *model, height int) []string {
	p := m.page
	lines := style.Hang(" "+p.Good.Render("✓")+" ", m.inv.Path+" is valid: "+view.Count(len(m.inv.Nodes), "node")+".",
		p.Plain, p.Width)
	if err := m.state.BadEdit; err != nil {
		lines = slices.Concat(p.Error(err), []string{""},
			style.Hang(" ",
				"The console shows the last inventory that was valid, and changes nothing until this is fixed.",
				p.Plain, p.Width))
	}
	return v.frame(m, "Inventory", append([]string{""}, lines...), height)
}
