package tui

import (
	"cmp"
	"slices"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops/plan"
)

type actionGroup struct {
	title   string
	actions []action
}

// actionGroups is the table of actions. The footer shows their hints in this order.
func actionGroups() []actionGroup {
	return []actionGroup{
		{"Changing things", slices.Concat(planActions(), verbActions(command.Lifecycle, command.Records))},
		{"Looking", viewActions()},
		{"Where a node's details offer it", offerActions()},
		{"In a log", logActions()},
		{"Reaching a machine", slices.Concat(lineActions(), execActions(), verbActions(command.Machines))},
		{"Runs and the inventory", runActions()},
		{"Getting about", slices.Concat(answers(), movements())},
	}
}

func actions() (all []action) {
	for _, g := range actionGroups() {
		all = append(all, g.actions...)
	}
	return all
}

func planActions() []action {
	return []action{
		{name: "plan", keys: keys("p"), modes: browsing, hint: "plan",
			help:     "show what apply would do, and change nothing",
			disabled: nothingMatches, do: func(m *model) { m.request(plan.Request{Verb: plan.Apply}, false) }},
	}
}

func viewActions() []action {
	return []action{
		{name: "status", keys: keys("1"), modes: browsing, help: "the table of nodes", do: func(m *model) {
			m.show(m.nodes)
		}},
		{name: "racks", keys: keys("2"), modes: browsing, help: "the picture of the racks", do: func(m *model) {
			m.show(m.racks)
		}},
		{name: "clusters", keys: keys("3"), modes: browsing, help: "clusters and pools: who is wanted, and who is in",
			do: func(m *model) { m.show(m.services) }},
		{name: "hardware", keys: keys("4"), modes: browsing,
			help: "firmware and BIOS settings by model, odd nodes first",
			do:   func(m *model) { m.show(m.hardware) }},
		{name: "hardware read", keys: keys("ctrl+r"), modes: inHardware, hint: "read again",
			help: "in that view, read the nodes that the filter shows", do: func(m *model) { m.hardware.read(m) }},
		colourAction(),
		columnsAction(),
		{name: "details", keys: keys("enter"), modes: atHome, hint: "details",
			help:     "all that is known of the cursor's node",
			disabled: noCursor, do: func(m *model) { m.push(&details{name: m.cursor()}) }},
		{name: "logs", keys: keys("l"), modes: browsing, hint: "logs",
			help: "open or close the log of the chosen nodes", do: toggleLog},
		{name: "filter", keys: keys("/"), modes: inFleet, hint: "filter",
			help: "show nodes by text, serial, MAC, range or KEY=VALUE", do: openFilter},
		{name: "mark", keys: keys("space"), modes: inFleet, hint: "mark",
			help: "mark or unmark the cursor's node", disabled: noCursor, do: func(m *model) { m.nodes.markNode(m) }},
		{name: "mark rack", keys: keys("M"), modes: inFleet, help: "mark or unmark what shows of the cursor's rack",
			disabled: noCursor, do: func(m *model) { m.nodes.markRack(m) }},
		{name: "mark all", keys: keys("*"), modes: inFleet, help: "mark or unmark all that the filter shows",
			disabled: noCursor, do: func(m *model) { m.nodes.markShown(m) }},
		{name: "sort", keys: keys("o"), modes: inNodes, help: "sort by the next column, or as in the inventory",
			do: func(m *model) { m.nodes.nextOrder(m) }},
		{name: "sort reverse", keys: keys("O"), modes: inNodes, help: "turn the table upside down",
			do: func(m *model) { m.nodes.reverse(m) }},
		{name: "history", modes: browsing, help: "who did what to the chosen nodes",
			disabled: noneChosen, do: readHistory},
		{name: "erasures", modes: browsing, help: "the record of each secure erase of the chosen nodes",
			disabled: noneChosen, do: readErasures},
		{name: "sensors", modes: browsing, help: "read the BMC's sensors now", disabled: noBMC,
			do: readSensors},
		{name: "events", keys: keys("E"), modes: browsing, help: "read the end of the BMC's event log",
			disabled: noBMC, do: readEvents},
		{name: "facts", keys: keys("F"), modes: browsing, help: "read what the chosen nodes are made of",
			disabled: noneChosen, do: readFacts},
		{name: "bios", keys: keys("b"), modes: browsing, help: "read the chosen nodes' BIOS settings",
			disabled: noBMC, do: readBIOS},
	}
}

func execActions() []action {
	cannotExec := func(m *model) string { return cmp.Or(textIf(m.readOnly, "rackhand is read-only"), noneChosen(m)) }
	return []action{
		{name: "exec", keys: keys("x"), modes: browsing, hint: "exec",
			help: "run a command; equal output shows once", disabled: cannotExec,
			do: func(m *model) { m.openPalette("exec ") }, parse: parseExec},
		{name: "copy", modes: browsing, help: "send a file to nodes, or fetch one from each", disabled: cannotExec,
			do: func(m *model) { m.openPalette("copy ") }, parse: parseCopy},
		{keys: keys("P"), modes: browsing, alone: true, help: "choose among power on, off, soft and cycle",
			disabled: func(m *model) string { return cmp.Or(m.cannotChange(), noneChosen(m)) },
			do:       func(m *model) { m.openPalette("power ") }},
		{keys: keys("c ctrl+c"), modes: inOutput, hint: "stop", disabled: hasEnded, do: func(m *model) {
			m.top().(*execution).leave(m)
		}},
	}
}

func runActions() []action {
	all := []action{
		{name: "runs", keys: keys("r"), modes: browsing, help: "runs under way, and summaries of those started here",
			disabled: noRuns, do: func(m *model) { m.push(&runList{}) }},
		{name: "cancel", keys: keys("c"), modes: browsing | inRuns, hint: "cancel",
			alwaysShown: true, help: "stop a run, whoever started it, after asking",
			disabled: cannotCancel, do: askToCancel},
		{keys: keys("R"), modes: inRuns, hint: "retry", help: "among the runs, go on with the last one that fell short",
			disabled: nothingToContinue, do: continueRun},
		{name: "edit", keys: keys("e"), modes: browsing, alone: true,
			help: "open the inventory in $EDITOR; any edit reloads it",
			disabled: func(m *model) string {
				return textIf(m.readOnly, "rackhand is read-only")
			}, do: editInventory},
		{name: "validate", keys: keys("v"), modes: browsing, help: "what is wrong with the inventory's file",
			do: func(m *model) { m.push(&validity{}) }},
	}
	// These work on files and pipes, or print tables for them. The palette knows them, to say so.
	for _, name := range keys("init import export scan metrics schema netboot-config trust-jump relay") {
		all = append(all, action{
			name: name, disabled: func(*model) string { return "run it in a shell: rackhand " + name },
		})
	}
	return all
}

// manyLines is more lines than any screen has.
const manyLines = 1 << 30

// A wide screen can also move left and right.
type wide interface{ sideways(m *model, by int) }

func movements() []action {
	move := func(by int) func(*model) { return func(m *model) { m.top().move(m, by) } }
	sideways := func(by int) func(*model) { return func(m *model) { m.top().(wide).sideways(m, by) } }
	return []action{
		{keys: keys("j down"), modes: everywhere, help: "down", do: move(1)},
		{keys: keys("k up"), modes: everywhere, help: "up", do: move(-1)},
		{keys: keys("H left"), modes: inRacks | inLog, help: "left, among the racks or in a log that isn't wrapped",
			do: sideways(-1)},
		{keys: keys("L right"), modes: inRacks | inLog, help: "right", do: sideways(1)},
		{keys: keys("g home"), modes: everywhere &^ typing, help: "to the top", do: move(-manyLines)},
		{keys: keys("G end"), modes: everywhere &^ typing, help: "to the end; a log follows again from there",
			do: move(manyLines)},
		{keys: keys("pgdown"), modes: everywhere, help: "a page down, in the log if it is open", do: func(m *model) {
			turnPage(m, 1)
		}},
		{keys: keys("pgup"), modes: everywhere, help: "a page up, in the log if it is open", do: func(m *model) {
			turnPage(m, -1)
		}},
		{name: "mouse", modes: browsing, help: "give the mouse to the terminal, or take it back",
			do: toggleMouse},

		{keys: keys(":"), modes: browsing, hint: "actions", alwaysShown: true,
			help: "every action, by name", do: func(m *model) { m.openPalette("") }},
		{keys: keys("ctrl+p"), modes: inPalette, hint: "earlier",
			help:     "after : or x, an earlier line; so does up, from the top",
			disabled: func(m *model) string { return textIf(len(m.typed) == 0, "Nothing has been typed here yet.") },
			do:       func(m *model) { m.top().(*palette).recallLine(m, 1) }},
		{keys: keys("ctrl+n"), modes: inPalette, help: "a later line",
			do: func(m *model) { m.top().(*palette).recallLine(m, -1) }},
		{name: "help", keys: keys("?"), modes: browsing | inRuns | inReview, hint: "help",
			alwaysShown: true, help: "the keys and the actions",
			do: func(m *model) { m.push(&help{}) }},
		{keys: keys("esc"), modes: inFleet, help: "back; among the nodes, drops the log, the filter, then the marks",
			do: func(m *model) { m.nodes.back(m) }},
		{keys: keys("esc"), modes: inServices, do: func(m *model) { m.show(m.nodes) }},
		{keys: keys("esc"), modes: inFilter, hint: "clear", alwaysShown: true, do: func(m *model) {
			m.nodes.setFilter(m, "")
			m.pop()
		}},
		{keys: keys("esc"), modes: inLog, hint: "back", alwaysShown: true, do: logScreen{}.back},
		{keys: keys("esc"), modes: everywhere &^ (atHome | inFilter | inSearch | inLog),
			hint: "back", alwaysShown: true, do: (*model).pop},
		{name: "quit", keys: keys("q ctrl+c"), modes: atHome, hint: "quit", alwaysShown: true,
			help: "close the console; asks first if work is running", do: (*model).quit},
		{keys: keys("q ctrl+c"), modes: everywhere &^ (atHome | inLeaving | inOutput), do: (*model).quit},
		{keys: keys("q"), modes: inOutput, do: (*model).quit},
	}
}

// answers are the keys of prompts. Each prompt explains its own, so they are not on the help page.
func answers() []action {
	return []action{
		{keys: keys("enter"), modes: inFilter, hint: "keep", do: (*model).pop},
		{keys: keys("enter"), modes: inPalette, hint: "choose", do: func(m *model) { m.top().(*palette).choose(m) }},
		{keys: keys("tab"), modes: inPalette, hint: "complete", do: func(m *model) { m.top().(*palette).complete(m) }},
		{keys: keys("a"), modes: inReview, hint: "apply", disabled: cannotGoOn, do: func(m *model) {
			m.top().(*review).ask(m)
		}},
		{keys: keys("s"), modes: inReview, hint: "skip the refused nodes", disabled: nothingToSkip,
			do: func(m *model) { m.top().(*review).skipRefused(m) }},
		{keys: keys("y Y"), modes: inQuestion, hint: "yes", alone: true, do: func(m *model) {
			m.top().(prompter).yes(m)
		}},
		{keys: keys("n N enter"), modes: inQuestion, hint: "no", do: (*model).pop},
		{keys: keys("enter"), modes: inPhrase, hint: "confirm", do: func(m *model) { m.top().(prompter).yes(m) }},
		{keys: keys("enter"), modes: inNote, hint: "save", do: func(m *model) { m.top().(prompter).yes(m) }},
		{keys: keys("w"), modes: inLeaving, hint: "wait, then quit", disabled: decided, do: func(m *model) {
			m.top().(*leaving).decided = true
		}},
		{keys: keys("c"), modes: inLeaving, hint: "cancel the work and quit", alone: true,
			disabled: nothingRuns, do: func(m *model) { m.top().(*leaving).cancel(m) }},
	}
}

// An prompter is a screen that puts a question.
type prompter interface {
	yes(m *model)
}

// turnPage keeps a line or two of the old page in sight.
func turnPage(m *model, direction int) {
	switch mode := m.top().mode(); {
	case mode&inFleet != 0 && m.log.open, mode&(inLog|inSearch) != 0:
		m.log.move(m, direction*max(m.log.rows-1, 1))
	case mode == inNodes:
		m.nodes.move(m, direction*max(m.nodes.fits-1, 1))
	default:
		m.top().move(m, direction*max(m.height-chrome-promptRows-3, 1))
	}
}
