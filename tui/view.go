package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

const (
	minWidth, minHeight = 60, 14
	headerRows          = 2
	// chrome is the header, the status line and the footer.
	chrome = headerRows + 2
	// outcomeTime is how long the outcome of a run keeps the status line from another process's run,
	// or from a cluster's trouble.
	outcomeTime = 30 * time.Second
)

func (m *model) tooSmall() bool { return m.page.Width < minWidth || m.height < minHeight }

func (m *model) View() string {
	if m.height == 0 {
		return ""
	}
	var lines []string
	switch _, isLeaving := m.top().(*leaving); {
	case !m.tooSmall():
		lines = slices.Concat(
			page.Header(m.page, m.inv.Name, m.readOnly),
			style.Fill(m.top().draw(m, m.height-chrome), m.height-chrome),
			[]string{statusLine(m), footer(m)})
	case isLeaving:
		lines = style.Wrap("Work is running. w waits for it, c cancels it, esc stays.", m.page.Width)
	default:
		lines = style.Wrap(fmt.Sprintf(
			"The window is too small: %dx%d, and rackhand needs %dx%d. Enlarge it, or press q to quit.",
			m.page.Width, m.height, minWidth, minHeight), m.page.Width)
	}
	lines = style.Fill(lines, m.height)
	for i, line := range lines {
		lines[i] = style.Cut(line, m.page.Width)
	}
	return m.page.Encode(strings.Join(lines, "\n"))
}

func statusLine(m *model) string {
	p, runs, others := m.page, m.state.Runs, m.state.Others
	switch snap := m.state.Snapshot; {
	case m.message != "":
		return " " + p.Warn.Render(fleet.Clean(m.message))
	case m.state.BadEdit != nil:
		first, _, _ := strings.Cut(m.state.BadEdit.Error(), "\n")
		first = strings.TrimPrefix(first, filepath.Dir(m.inv.Path)+"/")
		return style.Ends(" "+p.Bad.Render("✗ not reloaded: "+fleet.Clean(first)),
			textIf(m.top().mode()&browsing != 0, hint(m.page, "v", "more")+" "), p.Width)
	case snap != nil && snap.Problem != nil:
		return " " + p.Bad.Render("✗ these records are old: "+fleet.Clean(snap.Problem.Reason))
	case m.top().mode()&(browsing|inFilter) == 0:
		return ""
	}
	active := m.state.Active()
	quiet := len(active)+len(others) == 0 && (len(runs) == 0 || p.Now.Sub(lastEnded(runs).Ended) > outcomeTime)
	if trouble := page.ClusterTrouble(p); trouble != "" && quiet && !m.showing(inServices) {
		return style.Ends(" "+trouble, hint(m.page, "3", "for more")+" ", p.Width)
	}
	if len(runs)+len(others) == 0 {
		return ""
	}
	if len(active) == 0 && len(others) > 0 && (len(runs) == 0 || m.page.Now.Sub(lastEnded(runs).Ended) > outcomeTime) {
		return style.Ends(" "+page.ClaimLine(p, others[len(others)-1]),
			hint(m.page, "r", view.Count(len(others), "run"))+" ", p.Width)
	}
	if len(active) == 0 {
		return style.Ends(" "+page.RunLine(p, lastEnded(runs)), hint(m.page, "r", "summary")+" ", p.Width)
	}
	newest, label := active[len(active)-1], "progress"
	if n := len(active) + len(others); n > 1 {
		label = view.Count(n, "run")
	}
	// A run that is refused at once must not go unseen behind one that goes on.
	if last := runs[len(runs)-1]; !last.Active() && (last.Summary == nil || !last.Summary.OK()) {
		newest, label = last, "runs"
	}
	return style.Ends(" "+page.RunLine(p, newest), hint(m.page, "r", label)+" ", p.Width)
}

func lastEnded(runs []work.Run) work.Run {
	return slices.MaxFunc(runs, func(a, b work.Run) int { return a.Ended.Compare(b.Ended) })
}

func tabs(m *model, remark string) string {
	at := slices.Index([]screen{m.nodes, m.racks, m.services, m.hardware}, m.screens[0])
	return m.page.Tabs([]string{"Nodes", "Racks", "Clusters", "Hardware"}, at, remark, m.page.Width)
}

func hint(p page.Page, key, label string) string {
	return p.Accent.Bold(true).Render(key) + " " + label
}

// footer shows the keys that can be used now. When they don't all fit, the vital ones are kept.
func footer(m *model) string {
	var hints, vital []string
	for _, a := range m.actions {
		switch {
		case a.hint == "" || a.modes&m.top().mode() == 0 || a.refusal(m) != "":
		case m.top().mode() == inLog && !a.alwaysShown && !strings.HasPrefix(a.name, "log ") && a.name != "":
		case a.alwaysShown:
			vital = append(vital, hint(m.page, a.keys[0], a.hint))
		case (a.name == "plan" || a.name == "apply") && takesFilter(m):
			hints = append(hints, hint(m.page, a.keys[0], fmt.Sprint(a.hint, " ", m.nodes.matches, " shown")))
		default:
			hints = append(hints, hint(m.page, a.keys[0], a.hint))
		}
	}
	for {
		line := " " + strings.Join(slices.Concat(hints, vital), "  ")
		if style.Width(line) < m.page.Width || len(hints) == 0 { // the last cell is lost when a window shrinks
			return line
		}
		hints = hints[:len(hints)-1]
	}
}

// A scroll is a window on lines that may not all fit.
type scroll struct{ top, last int }

func (s *scroll) move(_ *model, by int) { s.top = min(max(s.top+by, 0), s.last) }

// frame draws a title, then as many of the lines as fit, and says so when there are more.
func (s *scroll) frame(m *model, title string, lines []string, height int) []string {
	rows, remark := max(height-1, 1), ""
	if len(lines) > rows {
		rows = max(rows-1, 1)
	}
	s.last = max(len(lines)-rows, 0)
	s.top = min(s.top, s.last)
	shown := style.Fill(lines[s.top:], rows)
	if s.top > 0 {
		remark = fmt.Sprintf("↑ %d more", s.top)
	}
	if below := s.last - s.top; below > 0 {
		shown = append(shown, m.page.Accent.Render(" ↓ "+view.Count(below, "more line")))
	}
	return style.Fill(append([]string{m.page.Rule(title, remark, m.page.Width)}, shown...), height)
}
