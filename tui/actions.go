package tui

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/plan"
)

// A mode is what the top screen is doing. As a set, it says where an action applies.
type mode uint

const (
	inNodes mode = 1 << iota
	inDetails
	inLog
	inRuns
	inHelp
	inFilter
	inPalette
	inPlanning // a question is on its way
	inReview   // a plan is on show, and nothing is asked
	inQuestion // y or n
	inPhrase
	inLeaving

	browsing   = inNodes | inDetails | inLog
	typing     = inFilter | inPalette | inPhrase
	everywhere = ^mode(0)
)

// An action is something that an operator can do. The one table of them feeds the keys, the footer,
// the help and the palette.
type action struct {
	name  string // in the palette; an action that only makes sense as a key has none
	keys  []string
	modes mode
	hint  string // in the footer
	help  string // on the help page and in the palette
	// vital keeps the hint in a footer that is too short for all.
	vital bool
	// confirms says that the key must be pressed alone.
	confirms bool
	// unless returns why the action can't be used now, or "".
	unless func(*model) string
	do     func(*model)
}

func (a action) refusal(m *model) string {
	if a.unless == nil {
		return ""
	}
	return a.unless(m)
}

// far is more lines than any screen has.
const far = 1 << 30

func actions() []action {
	keys := strings.Fields
	move := func(by int) func(*model) { return func(m *model) { m.top().move(m, by) } }
	return slices.Concat([]action{
		{name: "plan", keys: keys("p"), modes: browsing, hint: "plan", help: "show what apply would do, and change nothing",
			do: func(m *model) { m.request(plan.Request{Verb: plan.Apply}, false) }},
		verb(plan.Apply, "", "bring the marked nodes, or all, to the inventory").on("a"),
		{name: "details", keys: keys("enter"), modes: inNodes, hint: "details", help: "all that is known of the cursor's node",
			unless: noCursor, do: func(m *model) { m.push(&details{}) }},
		{name: "logs", keys: keys("l"), modes: browsing, hint: "logs", help: "open or close the log of the chosen nodes",
			do: (*model).toggleLog},
		{keys: keys("tab"), modes: inNodes | inLog, hint: "zoom", help: "give the open log the whole screen, or undo that",
			unless: noLogPane, do: (*model).zoomLog},
		{name: "mark", keys: keys("space"), modes: inNodes, hint: "mark", help: "mark or unmark the cursor's node",
			unless: noCursor, do: func(m *model) { m.nodes.toggleMark(m) }},
		{name: "filter", keys: keys("/"), modes: inNodes, hint: "filter", help: "show nodes by name, state, rack or reason",
			do: (*model).openFilter},
		verb(plan.Teardown, "", "leave, run the teardown steps and power off").on("X"),
		{name: "runs", keys: keys("r"), modes: browsing, help: "runs under way, and summaries of those started here",
			unless: noRuns, do: func(m *model) { m.push(&runList{}) }},
		{name: "cancel", keys: keys("c"), modes: browsing | inRuns, hint: "cancel", vital: true, help: "stop a run, whoever started it, after asking",
			unless: cannotCancel, do: (*model).askToCancel},

		verb(plan.Retry, "", "clear an error and go on from the failed step"),
		verb(plan.Provision, "", "run the workflow again from the start"),
		verb(plan.Reboot, "", "drain, restart and bring back, in waves"),
		verb(plan.Drain, "", "take out of pools, and hold; stays a member"),
		verb(plan.Leave, "", "drain, take out of the cluster, and hold"),
		verb(plan.Join, "", "bring back into service from any hold"),
		verb(plan.PowerOn, "", "power on through the BMC"),
		verb(plan.PowerOff, "", "cut the power, with no drain"),
		verb(plan.PowerSoft, "", "shut down, with no drain"),
		verb(plan.PowerCycle, "", "cycle the power, with no drain"),
		verb(plan.Boot, "pxe", "boot from the network next time"),
		verb(plan.Boot, "disk", "boot from disk next time"),
		verb(plan.Boot, "bios", "boot into the firmware's setup next time"),
		verb(plan.Identify, "on", "turn the identify light on"),
		verb(plan.Identify, "off", "turn the identify light off"),
		verb(plan.Adopt, "", "take over a running node as it is"),
		verb(plan.Forget, "", "drop the node's record"),
		verb(plan.Discover, "", "find the MACs and disks; writes no disk"),
		verb(plan.Trust, "", "show the SSH host key, and pin it"),
	}, lineActions(), answers(), []action{
		{keys: keys("j down"), modes: everywhere, help: "down", do: move(1)},
		{keys: keys("k up"), modes: everywhere, help: "up", do: move(-1)},
		{keys: keys("g home"), modes: everywhere &^ typing, help: "to the top", do: move(-far)},
		{keys: keys("G end"), modes: everywhere &^ typing, help: "to the end; a log follows again from there", do: move(far)},
		{keys: keys("pgdown"), modes: everywhere, help: "a page down, in the log if it is open", do: func(m *model) { m.turnPage(1) }},
		{keys: keys("pgup"), modes: everywhere, help: "a page up, in the log if it is open", do: func(m *model) { m.turnPage(-1) }},

		{keys: keys(":"), modes: browsing, hint: "actions", vital: true, help: "every action, by name", do: (*model).openPalette},
		{name: "help", keys: keys("?"), modes: browsing | inRuns | inReview, hint: "help", vital: true, help: "the keys and the actions",
			do: func(m *model) { m.push(&help{}) }},
		{keys: keys("esc"), modes: inNodes, help: "back; in the table, drops the log, the filter, then the marks",
			do: func(m *model) { m.nodes.back(m) }},
		{keys: keys("esc"), modes: inFilter, hint: "clear", vital: true, do: func(m *model) { m.nodes.setFilter(m, ""); m.pop() }},
		{keys: keys("esc"), modes: everywhere &^ (inNodes | inFilter), hint: "back", vital: true, do: (*model).pop},
		{name: "quit", keys: keys("q ctrl+c"), modes: inNodes, hint: "quit", vital: true, help: "close the console; asks first if work is running", do: (*model).quit},
		{keys: keys("q ctrl+c"), modes: everywhere &^ (inNodes | inLeaving), do: (*model).quit},
	})
}

// answers are the keys of prompts. Each prompt explains its own, so they are not on the help page.
func answers() []action {
	keys := strings.Fields
	return []action{
		{keys: keys("enter"), modes: inFilter, hint: "keep", do: (*model).pop},
		{keys: keys("enter"), modes: inPalette, hint: "choose", do: func(m *model) { m.top().(*palette).choose(m) }},
		{keys: keys("a"), modes: inReview, hint: "apply", unless: cannotGoOn, do: func(m *model) { m.top().(*review).ask(m) }},
		{keys: keys("s"), modes: inReview, hint: "skip the refused nodes", unless: nothingToSkip, do: func(m *model) { m.top().(*review).skipRefused(m) }},
		{keys: keys("y Y"), modes: inQuestion, hint: "yes", confirms: true, do: func(m *model) { m.top().(asker).yes(m) }},
		{keys: keys("n N enter"), modes: inQuestion, hint: "no", do: (*model).pop},
		{keys: keys("enter"), modes: inPhrase, hint: "confirm", do: func(m *model) { m.top().(asker).yes(m) }},
		{keys: keys("w"), modes: inLeaving, hint: "wait, then quit", unless: decided, do: func(m *model) { m.top().(*leaving).decided = true }},
		{keys: keys("c"), modes: inLeaving, hint: "cancel the work and quit", confirms: true, unless: nothingRuns, do: func(m *model) { m.top().(*leaving).cancel(m) }},
	}
}

// An asker is a screen that puts a question.
type asker interface {
	yes(m *model)
}

func verb(v plan.Verb, argument, help string) action {
	return action{
		name: strings.TrimSpace(string(v) + " " + argument), modes: browsing, help: help,
		do: func(m *model) { m.request(plan.Request{Verb: v, Argument: argument}, true) },
		unless: func(m *model) string {
			names, _ := m.chosen()
			hasBMC := func(name string) bool { return m.inv.Node(name).BMC != nil }
			switch {
			case m.readOnly:
				return "rackhand is read-only"
			case len(names) == 0 && v != plan.Apply:
				return "no node is chosen"
			case (v == plan.Boot || v == plan.Identify) && !slices.ContainsFunc(names, hasBMC):
				return "no chosen node has a BMC"
			}
			return ""
		},
	}
}

func (a action) on(key string) action {
	a.keys, a.hint = []string{key}, a.name
	return a
}

func because(cond bool, why string) string {
	if cond {
		return why
	}
	return ""
}

func noCursor(m *model) string { return because(m.nodes.cursor == "", "no node is chosen") }

func noRuns(m *model) string {
	return because(len(m.state.Runs)+len(m.state.Others) == 0, "nothing has run yet")
}

func cannotCancel(m *model) string {
	if m.readOnly {
		return "rackhand is read-only"
	}
	return because(len(m.candidates()) == 0, "nothing is running")
}

func nothingRuns(m *model) string {
	return because(len(m.cancellable()) == 0, "this console is running nothing")
}

func noLogPane(m *model) string {
	return because(!m.log.open, "The log pane is closed; l opens it.")
}

// turnPage keeps a line or two of the old page in sight.
func (m *model) turnPage(direction int) {
	switch mode := m.top().mode(); {
	case mode == inNodes && m.log.open, mode == inLog:
		m.log.move(m, direction*max(m.log.rows-1, 1))
	case mode == inNodes:
		m.nodes.move(m, direction*max(m.nodes.fits-1, 1))
	default:
		m.top().move(m, direction*max(m.height-chrome-promptRows-3, 1))
	}
}
