package tui

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// execution runs a command or a copy, and shows its output.
// It asks first, unless there is one node and no doubt of it.
type execution struct {
	scroll
	promptDelay
	script        string
	transfer      *ops.Transfer // set for a copy
	names, hidden []string
	running       *work.Execution // nil until it is confirmed

	lines          []string
	version, width int
	laidOut        time.Time
}

// parseExec reads a command, which may have nodes and "--" before it, as on the command line.
func parseExec(m *model, text string) (do func(), _ error) {
	if m.readOnly {
		return nil, errors.New("rackhand is read-only")
	}
	before, script, dashed := strings.Cut(" "+text+" ", " -- ")
	words := strings.Fields(before)
	first, _ := inventory.Expand(words[:min(len(words), 1)]...)
	x := &execution{script: strings.TrimSpace(script)}
	doubtful := false
	switch named := len(first) > 0 && m.inv.Node(first[0]) != nil; {
	case len(words) > 0 && strings.HasPrefix(words[0], "-"):
		return nil, errors.New("it takes no flags here; mark the nodes, or name them before --")
	case named && !dashed:
		return nil, errors.New("put -- between the nodes and the command")
	case !named && len(words) > 0:
		x.script, words, doubtful = text, nil, dashed // what stands before -- may be a misspelt node
	}
	asks, err := x.choose(m, words)
	if err != nil {
		return nil, err
	}
	if x.script == "" {
		return nil, errors.New("give a command after --")
	}
	return func() { x.begin(m, asks || doubtful) }, nil
}

// choose takes the nodes that the words name or, with no words, the chosen ones. It reports whether to ask first.
func (x *execution) choose(m *model, words []string) (asks bool, _ error) {
	if len(words) == 0 {
		if why := noneChosen(m); why != "" {
			return false, errors.New(why)
		}
		x.names, _ = m.chosen()
		if m.takesMarks() {
			x.hidden = m.nodes.hidden
		}
		return m.takesMarks(), nil
	}
	names, err := inventory.Expand(words...)
	if err != nil {
		return false, err
	}
	seen := map[string]bool{}
	for _, name := range names {
		if m.inv.Node(name) == nil {
			return false, errors.New("the inventory has no node " + name)
		}
		if !seen[name] {
			x.names, seen[name] = append(x.names, name), true
		}
	}
	if len(x.names) == 0 {
		return false, errors.New("the list of nodes is empty")
	}
	return len(x.names) > 1, nil
}

func (x *execution) begin(m *model, asks bool) {
	m.push(x)
	if asks || m.key.burst {
		x.hold(m, settleTime)
	} else {
		x.yes(m)
	}
}

func (x *execution) yes(m *model) {
	if x.transfer != nil {
		x.running = m.runner.Copy(x.names, *x.transfer)
	} else {
		x.running = m.runner.Exec(x.names, x.script)
	}
}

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
		x.lines = page.Outcomes(m.page, x.running.Outcomes())
	}
	if len(x.names) == 1 && x.top >= x.last { // one node's output is followed, as at a terminal
		x.top = manyLines
	}
}

func (x *execution) draw(m *model, height int) []string {
	p := m.page
	title, text, heading := "Exec", x.script, "$ "+x.script
	if x.transfer != nil {
		title, text, heading = "Copy", x.transfer.String(), "Copy: "+x.transfer.String()
	}
	if x.running != nil {
		return x.frame(m, fleet.Clean(heading), x.lines, height)
	}
	targets, inFull := page.Targets(p, x.names, x.hidden)
	lines := slices.Concat(targets, p.Field("Command", text), inFull)
	return append(x.frame(m, title, lines, height-promptRows), p.Rule("", "", p.Width),
		" It runs on "+view.Count(len(x.names), "node")+" at once, under no guard.",
		" "+p.Bold.Render(textIf(x.open, "Go ahead? [y/N]")))
}
