package tui

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// services shows the clusters and the pools. It has a cursor of its own, held by key, and takes no notice of marks.
type services struct {
	// of is the snapshot that the rows are of, and next is the one whose rows are being made.
	of, next *fleet.Snapshot
	width    int
	rows     []page.ServiceRow
	cursor   string
	// lost says that the cursor's line has gone. Nothing is chosen until the operator moves.
	lost          bool
	at, top, fits int
}

func (s *services) mode() mode { return inServices }

// forget has the rows made afresh before they are next shown.
func (s *services) forget() { s.of, s.next = nil, nil }

// update makes a new snapshot's rows in the background, since each cluster and pool takes a pass over the fleet.
func (s *services) update(m *model) {
	p, inv := m.page, m.inv
	switch {
	case s.of == nil || s.width != p.Width:
		s.take(m, p, page.ServiceRows(p, inv))
	case s.of != p.Snapshot && s.next == nil:
		s.next = p.Snapshot
		m.cmds = append(m.cmds, func() tea.Msg {
			rows := page.ServiceRows(p, inv)
			return later(func() {
				if s.next == p.Snapshot {
					s.take(m, p, rows)
				}
			})
		})
	}
}

func (s *services) take(m *model, p page.Page, rows []page.ServiceRow) {
	s.of, s.next, s.width, s.rows = p.Snapshot, nil, p.Width, rows
	i := slices.IndexFunc(s.rows, func(line page.ServiceRow) bool { return line.Key == s.cursor })
	if s.cursor == "" {
		s.move(m, -manyLines)
		return
	}
	s.lost = i < 0
	if !s.lost {
		s.at = i
	}
}

func (s *services) chosen() page.ServiceRow {
	if s.lost || s.cursor == "" {
		return page.ServiceRow{}
	}
	return s.rows[s.at]
}

// move passes over titles.
func (s *services) move(_ *model, by int) {
	to, step := min(max(s.at+by, 0), len(s.rows)-1), min(max(by, -1), 1)
	for _, step := range []int{step, -step} {
		for i := to; i >= 0 && i < len(s.rows); i += step {
			if s.rows[i].Key != "" {
				s.at, s.cursor, s.lost = i, s.rows[i].Key, false
				return
			}
		}
	}
}

func (s *services) click(_ *model, _, y int) {
	if i := s.top + y - 2; y >= 2 && i < min(len(s.rows), s.top+s.fits) && s.rows[i].Key != "" {
		s.at, s.cursor, s.lost = i, s.rows[i].Key, false
	}
}

func (s *services) draw(m *model, height int) []string {
	if len(s.rows) == 0 {
		return []string{tabs(m, ""), "", "   The inventory has no cluster and no pool."}
	}
	detail := page.ServiceDetail(m.page, s.chosen())
	detail = detail[:min(len(detail), height/3)]
	s.fits = height - 2 - len(detail)
	titles := 0 // those just above the cursor stay in sight with it, since the cursor can't reach them
	for s.at > titles && s.rows[s.at-titles-1].Key == "" {
		titles++
	}
	s.top = max(min(s.top, s.at-titles, len(s.rows)-s.fits), s.at-s.fits+1, 0)
	shown := s.rows[min(s.top, len(s.rows)):min(s.top+s.fits, len(s.rows))]
	extent := textIf(len(shown) < len(s.rows), fmt.Sprintf("lines %d-%d of %d", s.top+1, s.top+len(shown), len(s.rows)))
	return slices.Concat([]string{tabs(m, extent)},
		style.Fill(page.ServiceTable(m.page, shown, s.cursor, m.log.style.NameWidth), s.fits+1), detail)
}
