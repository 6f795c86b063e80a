package tui

import (
	"context"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// details shows one node.
type details struct {
	scroll
	name    string
	history []fleet.Entry
	// asked is how the node stood when its history was last asked for.
	asked  string
	asking bool
}

// recentHistory is how many entries a node's details are drawn from.
const recentHistory = 40

func (d *details) mode() mode { return inDetails }

// update reads the history again whenever the node has moved on.
func (d *details) update(m *model) {
	n := m.state.Snapshot.Node(d.name)
	stands := fmt.Sprint(n.State, n.Holder != nil)
	if w := n.Record.Work; w != nil {
		stands += w.Step
	}
	if d.asking || stands == d.asked {
		return
	}
	d.asked, d.asking = stands, true
	ask(m, func(ctx context.Context, e work.Engine) ([]fleet.Entry, error) {
		return e.History(ctx, []string{d.name}, recentHistory)
	}, func(history []fleet.Entry, err error) {
		d.asking = false
		if err == nil { // the status line tells of a store that can't be read
			d.history = history
		}
	})
}

func (d *details) draw(m *model, height int) []string {
	s := rowOf(m.state, slices.Index(m.inv.Nodes, m.inv.Node(d.name)))
	lines := page.Details(m.page, m.nodes.row(m, s), m.inv, m.adviser.shown(m), d.history)
	return d.frame(m, d.name, lines, height)
}

const (
	// previewRows is the least spare height in which the cursor's details are worth showing.
	previewRows = 16
	// sideBySide is the least width for details beside the log.
	sideBySide = 140
)

// below puts the height that the table or the racks leave to use.
func below(m *model, top, height int) []string {
	p := m.page
	m.log.top = top
	switch {
	case !m.log.open:
		return preview(m, p, height)
	case p.Width < sideBySide || height < previewRows:
		return m.log.draw(m, p, height)
	}
	left, right := p, p
	left.Width = p.Width * 9 / 20
	right.Width = p.Width - left.Width - 2
	lines := style.Fill(preview(m, left, height), height)
	for i, line := range style.Fill(m.log.draw(m, right, height), height) {
		lines[i] = style.Fit(lines[i], left.Width) + "  " + line
	}
	return lines
}

func preview(m *model, p page.Page, height int) []string {
	name := m.nodes.cursor
	if name == "" || height < 3 {
		return nil
	}
	row, offers := m.nodes.row(m, m.nodes.rows[m.nodes.at]), m.adviser.shown(m)
	lines, remark := page.Trouble(p, row.Node, offers), ""
	if height >= previewRows {
		lines = page.Details(p, row, m.inv, offers, nil)
	}
	if len(lines) == 0 {
		return nil
	}
	if len(lines) >= height {
		remark = hint(m.page, "enter", "for the rest")
	}
	return append([]string{p.Rule(name, remark, p.Width)}, lines...)
}
