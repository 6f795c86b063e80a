package tui

import (
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// execution runs a command and shows its output. With marks it asks first, since some may be out of sight.
type execution struct {
	scroll
	gate
	script        string
	names, hidden []string
	running       *work.Execution // nil until it is confirmed

	lines          []string
	version, width int
	laidOut        time.Time
}

func (m *model) exec(script string) {
	names, _ := m.chosen()
	x := &execution{script: script, names: names}
	if m.push(x); m.takesMarks() {
		x.hidden = m.nodes.hidden
		x.hold(m, settleTime)
	} else {
		x.yes(m)
	}
}

func (x *execution) yes(m *model) { x.running = m.crew.Exec(x.names, x.script) }

func (x *execution) mode() mode {
	switch {
	case x.running != nil:
		return inOutput
	case x.open:
		return inQuestion
	}
	return inPlanning
}

func (x *execution) typed(m *model, _ key) {
	if x.mode() == inPlanning {
		x.typedAhead(m)
	}
}

func (x *execution) leave(*model) {
	if x.running != nil {
		x.running.Stop()
	}
}

func hasEnded(m *model) string {
	_, ended, _ := m.top().(*execution).running.Progress()
	return because(ended, "The command has ended.")
}

// outputPeriod is the least time between two layouts of a running command's output.
const outputPeriod = 250 * time.Millisecond

func (x *execution) update(m *model) {
	if x.running == nil {
		return
	}
	version, ended, err := x.running.Progress()
	if version == x.version && x.width == m.page.Width {
		return
	}
	if !ended && x.width == m.page.Width && m.page.Now.Sub(x.laidOut) < outputPeriod {
		m.tickIn(outputPeriod)
		return
	}
	x.version, x.width, x.laidOut = version, m.page.Width, m.page.Now
	if err != nil {
		x.lines = m.page.Error(err)
	} else {
		x.lines = m.page.Outcomes(x.running.Outcomes())
	}
	if len(x.names) == 1 && x.top >= x.last { // one node's output is followed, as at a terminal
		x.top = far
	}
}

func (x *execution) draw(m *model, height int) []string {
	p := m.page
	if x.running != nil {
		return x.frame(m, "$ "+fleet.Clean(x.script), x.lines, height)
	}
	lines := slices.Concat(p.Targets(x.names, x.hidden), p.Field("Command", x.script))
	return append(x.frame(m, "Exec", lines, height-promptRows), p.Rule("", "", p.Width),
		" It runs on "+look.Count(len(x.names), "node")+" at once, under no guard.", " "+p.Bold.Render(because(x.open, "Go ahead? [y/N]")))
}
