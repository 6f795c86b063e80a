package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

const maintained = `
name: dc1
defaults: {workflow: base}
workflows:
  base:
    provision: [{name: install, run: "true"}]
    configure: [{name: write ntp, run: a}, {name: tune, run: b, when: c}, {name: reload, run: d}]
tasks:
  patch:
    steps: [{name: upgrade, run: e}, {name: restart, reboot: true, when: f}, {name: tidy, run: g}]
  patch-firmware-of-the-cards:
    steps: [{name: flash, run: h}]
nodes:
  - {name: "w[1-4]", address: "192.0.2.[1-4]"}
`

// finishes lets the next run succeed, waits for the console to say so, and returns what had been asked for.
func (o *operator) finishes(f *fakeEngine, title string) plan.Request {
	o.t.Helper()
	run := f.nextRun(o.t)
	run.succeed()
	o.sees("✓ " + title + ":")
	return run.plan.Request
}

func TestATaskIsChosenFromAListOrNamed(t *testing.T) {
	f := newFake(t, maintained)
	o := sitDown(t, f)
	o.types("j:run" + enter)
	o.sees("› run patch upgrade; restart; tidy run patch-firmware-of-the-cards flash", "--canary N")
	o.types(enter)
	req := o.finishes(f, "run patch w2")
	assert.Equal(t, []string{"run", "patch"}, []string{string(req.Verb), req.Operand})

	o.types(":run patch-f" + tab + "w3 --plan" + enter)
	o.sees("Plan: run patch-firmware-of-the-cards", "Targets w3")

	o.types(esc + ":run patch --all --canary 2 --pause 5m --max-unavailable 50% --max-failures 1" + enter)
	req = o.finishes(f, "run patch w[1-4]")
	assert.Equal(t, new(2), req.Canary)
	assert.Equal(t, new(5*time.Minute), req.Pause)
	assert.Equal(t, []int{50, 1}, []int{req.MaxUnavailable, req.MaxFailures})
	assert.True(t, req.Percent)

	o.types(":configure --canary many")
	o.sees("it takes a number of nodes")
	o.types(eraseLine + "configure" + enter)
	assert.Equal(t, plan.Configure, o.finishes(f, "configure w2").Verb)
}

func TestWithNoTasksRunSaysSo(t *testing.T) {
	o := sitDown(t, newFake(t, smallRack))
	o.types(":run" + enter)
	o.sees("run: the inventory has no tasks")
}

func TestGoingOnWithATaskKeepsItsNameAndPace(t *testing.T) {
	f := newFake(t, maintained)
	o := sitDown(t, f)
	o.types(":run patch w1 --canary 1" + enter)
	f.nextRun(t).end <- fleet.Summary{Blocked: []fleet.Setback{{Node: "w1"}}}
	o.sees("1 blocked")
	o.types("r")
	o.sees("R retry")
	o.types("R")
	req := o.finishes(f, "run patch w1")
	assert.Equal(t, "patch", req.Operand)
	assert.Equal(t, new(1), req.Canary)
}

func TestANoteIsAskedForShownAndCleared(t *testing.T) {
	const text = `"B2" isn't in; --clear later`
	f := newFake(t, maintained)
	o := sitDown(t, f)
	o.types(":note" + enter + enter)
	o.sees("Note on w1", "The note is empty")
	o.types(text + enter)
	req := o.finishes(f, "note w1")
	assert.Equal(t, []string{"", text}, []string{req.Argument, req.Operand})

	f.set("w1", func(n *fleet.Node) { n.Record.Note = &fleet.Note{Text: text, Who: "ann@desk"} })
	o.sees("w1 ● ready on - note: "+text, "Note "+text+" (ann@desk,")
	f.fail("w1", "a reason that leaves little room")
	o.sees("w1 ✗ error on - a reason that leaves little room · note")
	o.types(enter)
	o.sees("Note "+text, "Workflow base")

	o.types(esc + ":note w[1-2]" + enter)
	o.sees("Note on w[1-2]", "Replaces w1: "+text)
	o.types("both" + enter)
	assert.Equal(t, "both", o.finishes(f, "note w[1-2]").Operand)

	o.types(":note fan is loud")
	o.sees("no node fan; put the text in quotes")
	o.types(eraseLine + "note w3 'fan is loud'" + enter)
	assert.Equal(t, "fan is loud", o.finishes(f, "note w3").Operand)

	o.types(":note --c" + enter)
	req = o.finishes(f, "note --clear w1")
	assert.Equal(t, []string{"clear", ""}, []string{req.Argument, req.Operand})
}

func TestARescuedNodeSaysHowToGetInAndOut(t *testing.T) {
	f := newFake(t, maintained)
	o := sitDown(t, f)
	o.types(":rescue --reason fstab" + enter)
	assert.Equal(t, "fstab", o.finishes(f, "rescue w1").Reason)
	f.set("w1", func(n *fleet.Node) { n.Record.Holds, n.Seen.InInstaller = []fleet.Hold{{Kind: fleet.HoldRescue}}, true })
	o.sees("s ssh open a shell in its in-memory Linux I rescue --end boot from disk")
	f.set("w1", func(n *fleet.Node) { n.Seen.InInstaller = false })
	o.seesNo("open a shell")

	o.types(":rescue --end" + enter)
	assert.Equal(t, "end", o.finishes(f, "rescue --end w1").Argument)
	o.types(":rescue w2 --end" + enter)
	assert.Equal(t, "end", o.finishes(f, "rescue --end w2").Argument)
}

func TestAPlanShowsItsDiffsAndCanary(t *testing.T) {
	f := newFake(t, maintained)
	long := "+" + strings.Repeat("x", 90) + "end"
	lines := []string{"@@ -1,2 +1,2 @@", "     indented", "-server old", "+server new\x1b[2J", long}
	for i := range 30 {
		lines = append(lines, fmt.Sprint(" line ", i))
	}
	f.amend = func(p *plan.Plan) {
		p.Diffs = []plan.Diff{
			{Path: "/etc/ntp.conf", Nodes: []string{"w1", "w2"}, Lines: lines},
			{Path: "/etc/token", Nodes: []string{"w1"}, Reason: "it holds secrets"},
		}
		p.Waves = []plan.Wave{{Number: 1, Nodes: []string{"w1"}, Canary: true}, {Number: 2, Nodes: []string{"w2"}}}
	}
	o := sitDown(t, f)
	o.types("a")
	o.sees("Files /etc/ntp.conf, /etc/token", "Canary w1;", "/etc/ntp.conf on w[1-2]", "more lines", "[y/N]")
	assert.Contains(t, o.screen(), "\n        indented")
	assert.Contains(t, strings.ReplaceAll(o.reading(), " …", ""), long, "a long line is wrapped, and not cut")
	assert.Contains(t, o.output(), "\x1b[31m-server old\x1b[0m")
	assert.Contains(t, o.output(), "\x1b[32m+server new\x1b[0m")
	o.types("G")
	o.sees("/etc/token on w1: not compared, since it holds secrets", "1 w1, canary 2 w2", "[y/N]")
}

func TestDriftAndOutdatedNodesSayWhatChanged(t *testing.T) {
	f := newFake(t, maintained)
	ntp := func(sum string) *fleet.Run {
		step := fleet.StepRun{Key: "k", Title: "write ntp", Sum: sum, Outcome: fleet.Done}
		return &fleet.Run{ID: "1", Sum: sum, Ran: true, Closed: true, Steps: []fleet.StepRun{step}}
	}
	f.nodes[0].Record.Configure, f.nodes[0].Want.Configure = *ntp("old"), ntp("new")
	f.nodes[0].Want.Steps, f.nodes[0].Want.Titles = []string{"k"}, []string{"install"}
	f.nodes[1].Want.Steps, f.nodes[1].Want.Titles = []string{"k"}, []string{"install"}
	f.nodes[2].Want.Configure = ntp("new")
	f.nodes[3].Record.Configure, f.nodes[3].Want.Configure = *ntp("new"), ntp("new")
	o := sitDown(t, f)
	o.sees("3 drifted", "w1 ● ready on - drift: write ntp", `w2 ● ready on - outdated: "install" is new or edited`,
		"w3 ● ready on - drift: never configured")
	o.types(enter)
	o.sees(`Drift write ntp Outdated "install" is new or edited Next a apply see what will change`, "V provision build it again")
}

func TestRebootingAndUpdatingShowInEveryView(t *testing.T) {
	f := newClustered(t)
	for i, doing := range []fleet.State{fleet.Updating, fleet.Rebooting} {
		f.nodes[i].Holder = &fleet.Holder{Run: "1"}
		f.nodes[i].Record.Work = &fleet.Work{Doing: doing, Step: "a step", Index: 1, Total: 2}
	}
	o := sitDown(t, f)
	o.sees("◐ 1 updating ◐ 1 rebooting", "cp1 ◐ updating", "cp2 ◐ rebooting")
	o.types("2")
	o.sees("◐ cp1", "◐ cp2")
	o.types("3")
	o.sees("◐ cp1 voter leader updating: a step", "◐ cp2 voter voter rebooting: a step", "◐ cp2 in out rebooting: a step")
}

func TestTheTimelineTicksOnlyWhatRan(t *testing.T) {
	f := newFake(t, maintained)
	workflow, task := f.inv.Workflows["base"], f.inv.Tasks["patch"]
	start := time.Date(2026, 3, 4, 5, 6, 0, 0, time.Local)
	ran := func(key, title string, outcome fleet.Outcome, skipped bool) fleet.StepRun {
		return fleet.StepRun{
			Key: key, Title: title, Attempt: 1, Outcome: outcome, Skipped: skipped,
			Started: start, Ended: start.Add(2 * time.Second),
		}
	}
	r := &f.nodes[0].Record
	r.Provision.Steps = []fleet.StepRun{{Key: workflow.Provision[0].Key, Title: "install", Outcome: fleet.Done}}
	r.Configure = fleet.Run{ID: "1", Steps: []fleet.StepRun{
		ran(workflow.Configure[0].Key, "write ntp", fleet.Done, false),
		ran(workflow.Configure[1].Key, "tune", fleet.Done, true),
	}}
	r.Task = fleet.Run{ID: "2", Name: "patch", Steps: []fleet.StepRun{ran(task.Steps[0].Key, "upgrade", fleet.Failed, false)}}
	o := sitDown(t, f)
	o.types(enter + "G")
	o.sees("Workflow base · install adopted as is",
		"Configure, 2026-03-04 05:06 ✓ write ntp 2.0s", "· tune skipped ○ reload not run",
		"Task patch, 2026-03-04 05:06 ✗ upgrade failed, 2.0s", "○ restart not run ○ tidy not run")
	assert.Equal(t, 1, strings.Count(o.screen(), "✓"))
}
