package tui

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// execution runs a command and shows its output. It asks first, unless there is one node and no doubt of it.
type execution struct {
	scroll
	promptDelay
	script        string
	names, hidden []string
	running       *work.Execution // nil until it is confirmed

	lines          []string
	version, width int
	laidOut        time.Time
}

// parseExec reads a command, which may have nodes and "--" before it, as on the command line.
func (m *model) parseExec(text string) (do func(), _ error) {
	if m.readOnly {
		return nil, errors.New("rackhand is read-only")
	}
	before, script, dashed := strings.Cut(" "+text+" ", " -- ")
	words := strings.Fields(before)
	unknown := func(name string) bool { return m.inv.Node(name) == nil }
	first, _ := inventory.Expand(words[:min(len(words), 1)]...)
	x := &execution{script: strings.TrimSpace(script)}
	asks := false
	switch named := len(first) > 0 && !unknown(first[0]); {
	case len(words) > 0 && strings.HasPrefix(words[0], "-"):
		return nil, errors.New("it takes no flags here; mark the nodes, or name them before --")
	case named && !dashed:
		return nil, errors.New("put -- between the nodes and the command")
	case named:
		names, err := inventory.Expand(words...)
		if err != nil {
			return nil, err
		} else if i := slices.IndexFunc(names, unknown); i >= 0 {
			return nil, errors.New("the inventory has no node " + names[i])
		}
		seen := map[string]bool{}
		x.names = slices.DeleteFunc(names, func(name string) (again bool) {
			again, seen[name] = seen[name], true
			return again
		})
		asks = len(x.names) > 1
	case noneChosen(m) != "":
		return nil, errors.New(noneChosen(m))
	default:
		if len(words) > 0 {
			x.script, asks = text, dashed // what stands before -- may be a misspelt node
		}
		x.names, _ = m.chosen()
		if m.takesMarks() {
			x.hidden, asks = m.nodes.hidden, true
		}
	}
	if x.script == "" {
		return nil, errors.New("give a command after --")
	}
	return func() {
		m.push(x)
		if asks || m.key.burst {
			x.hold(m, settleTime)
		} else {
			x.yes(m)
		}
	}, nil
}

func (x *execution) yes(m *model) { x.running = m.runner.Exec(x.names, x.script) }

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
	return textIf(ended, "The command has ended.")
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
		x.top = manyLines
	}
}

func (x *execution) draw(m *model, height int) []string {
	p := m.page
	if x.running != nil {
		return x.frame(m, "$ "+fleet.Clean(x.script), x.lines, height)
	}
	targets, inFull := p.Targets(x.names, x.hidden)
	lines := slices.Concat(targets, p.Field("Command", x.script), inFull)
	return append(x.frame(m, "Exec", lines, height-promptRows), p.Rule("", "", p.Width),
		" It runs on "+view.Count(len(x.names), "node")+" at once, under no guard.",
		" "+p.Bold.Render(textIf(x.open, "Go ahead? [y/N]")))
}
