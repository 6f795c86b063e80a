package tui

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/compare"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// readUnasked is the most nodes that opening the hardware view reads. Each takes a login and many requests.
const readUnasked = 500

// A survey is one reading of some nodes' facts and BIOS settings.
type survey struct {
	nodes   int
	answers atomic.Int32 // two for each node
	abandon func()

	// The rest is set once it has ended.
	at     time.Time
	models []compare.Model
	err    error
}

func startSurvey(m *model, names []string) *survey {
	s := &survey{nodes: len(names)}
	s.abandon = ask(m, func(ctx context.Context, e work.Engine) ([]compare.Model, error) {
		machines, byName := make([]*compare.Machine, len(names)), map[string]*compare.Machine{}
		for i, name := range names {
			machines[i] = &compare.Machine{Facts: fleet.FactsReading{Node: name}}
			byName[name] = machines[i]
		}
		err := e.Facts(ctx, names, func(r fleet.FactsReading) { byName[r.Node].Facts = r; s.answers.Add(1) })
		if err == nil {
			err = e.BIOS(ctx, names, func(r fleet.BIOSReading) { byName[r.Node].BIOS = r; s.answers.Add(1) })
		}
		if err != nil {
			return nil, err
		}
		return compare.Models(machines), nil
	}, func(models []compare.Model, err error) { s.at, s.models, s.err = m.page.Now, models, err })
	return s
}

// hardware compares the nodes of each model. It shares the table's cursor, marks and filter.
type hardware struct {
	survey *survey // nil until one has begun
	rows   []page.ModelRow
	// first has each node's first row. The rows were made of that version of the table's.
	first     map[string]int
	version   int
	top, fits int
}

func (h *hardware) mode() mode { return inHardware }

// forget drops what was read, and stops a reading under way.
func (h *hardware) forget() {
	if h.survey != nil {
		h.survey.abandon()
	}
	*h = hardware{}
}

// read asks the nodes that the filter shows.
func (h *hardware) read(m *model) {
	h.forget()
	if names := m.nodes.matching(); len(names) > 0 {
		h.survey = startSurvey(m, names)
	}
}

func (h *hardware) update(m *model) {
	if h.survey == nil && len(m.nodes.rows) <= readUnasked && m.top() == h {
		h.read(m)
	}
	switch {
	case h.survey == nil:
	case h.survey.at.IsZero():
		m.tickIn(outputPeriod)
	case h.first == nil || h.version != m.nodes.version:
		h.layOut(m)
	}
}

func (h *hardware) layOut(m *model) {
	fresh := h.first == nil
	shown := make(map[string]bool, len(m.nodes.rows))
	for _, row := range m.nodes.rows {
		shown[row.Name] = true
	}
	h.rows = page.ModelRows(h.survey.models, func(name string) bool { return shown[name] })
	h.first, h.version = map[string]int{}, m.nodes.version
	for i, row := range h.rows {
		if row.Node != nil && row.Line == 0 {
			h.first[row.Node.Name] = i
		}
	}
	if fresh && m.top() == h { // no node was in sight, so the cursor can start on the oddest
		h.move(m, -manyLines)
	}
}

// cursor is the table's, if that node has a line here.
func (h *hardware) cursor(m *model) string {
	_, listed := h.first[m.nodes.cursor]
	return textIf(listed, m.nodes.cursor)
}

// move passes over titles, and over a node's further lines.
func (h *hardware) move(m *model, by int) {
	to, step := min(max(h.first[m.nodes.cursor]+by, 0), len(h.rows)-1), min(max(by, -1), 1)
	for _, step := range []int{step, -step} {
		for i := to; i >= 0 && i < len(h.rows); i += step {
			if row := h.rows[i]; row.Node != nil && row.Line == 0 {
				m.nodes.point(row.Node.Name)
				return
			}
		}
	}
}

func (h *hardware) click(m *model, _, y int) {
	if i := h.top + y - 2; y >= 2 && i < min(len(h.rows), h.top+h.fits) && h.rows[i].Node != nil {
		m.nodes.point(h.rows[i].Node.Name)
	}
}

// instead is what the view says while it has no rows.
func (h *hardware) instead(m *model) []string {
	p, s := m.page, h.survey
	switch {
	case len(m.nodes.rows) == 0:
		return []string{whyNoNodes(m)}
	case s == nil:
		const text = "Reading %d nodes takes a while. Press ctrl+r to begin, or choose fewer with /."
		return style.Hang("   ", fmt.Sprintf(text, len(m.nodes.rows)), p.Plain, p.Width)
	case s.at.IsZero():
		return []string{"   " + p.Accent.Render("◐") + " Reading the firmware and BIOS settings of " +
			view.Count(s.nodes, "node") + "  " + p.Bar(int(s.answers.Load()), 2*s.nodes, p.Width/6)}
	case s.err != nil:
		return p.Error(s.err)
	}
	return []string{"   None of these nodes has been read. Press ctrl+r to read them."}
}

func (h *hardware) draw(m *model, height int) []string {
	p, l := m.page, m.nodes
	if len(h.rows) == 0 {
		return append([]string{tabs(m, l.remarks(m, "")), ""}, h.instead(m)...)
	}
	at, listed := h.first[l.cursor]
	const factsRows = 5
	h.fits = min(len(h.rows), height-2-factsRows)
	if m.log.open {
		h.fits = min(h.fits, max(height/2-2, 2))
	}
	end := at + 1
	for end < len(h.rows) && h.rows[end].Line > 0 {
		end++
	}
	h.top = max(min(max(h.top, end-h.fits), at-1, len(h.rows)-h.fits), 0)
	remark := "read at " + h.survey.at.Format("15:04")
	if unread := len(l.rows) - len(h.first); unread > 0 {
		remark = p.Warn.Render(fmt.Sprint(unread, " not read"))
	} else if h.fits < len(h.rows) {
		remark = fmt.Sprintf("lines %d-%d of %d, %s", h.top+1, h.top+h.fits, len(h.rows), remark)
	}
	lines := slices.Concat([]string{tabs(m, l.remarks(m, remark))},
		page.ModelTable(p, h.rows[h.top:h.top+h.fits], m.log.style.NameWidth, l.cell))
	switch {
	case m.log.open:
		m.log.top = len(lines)
		return append(lines, m.log.draw(m, p, height-len(lines))...)
	case !listed:
		return lines
	}
	facts := page.Facts(p, h.rows[at].Node.Facts)
	hints := textIf(len(lines)+len(facts) >= height, hint(p, "F", "for the rest"))
	return slices.Concat(lines, []string{p.Rule(l.cursor, hints, p.Width)}, facts)
}
