package tui

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/plan"
)

// quitsUnchanged proves that no key so far has started a run: the console would ask before it closed.
func (o *operator) quitsUnchanged(f *fakeEngine) {
	o.t.Helper()
	o.types("\x03")
	require.NoError(o.t, o.leaves())
	_, runs, _ := f.calls()
	assert.Zero(o.t, runs)
}

func TestApplyTakesTheWholeRackUnlessNodesAreMarked(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types("ja")
	o.sees("the whole inventory", "a note from the planner", "cp[1-3],w[01-04] (7 nodes) 1 do the apply", "[y/N]")
	o.types("y")
	run := f.nextRun(t)
	assert.True(t, run.plan.Request.Select.Empty())
	run.succeed()
	o.sees("✓ apply: 7 done")

	o.types(" j a")
	o.sees("Targets cp[2-3]", "[y/N]")
	o.types("y")
	assert.Equal(t, []string{"cp2", "cp3"}, f.nextRun(t).plan.Nodes())
	o.sees("◐ apply cp[2-3]")
	o.seesNo("marked")
}

func TestAPlanIsOnlyReadUntilItIsApplied(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types("p")
	o.sees("7 steps on 7 nodes", "Press a")
	o.types("y" + enter + "a")
	o.sees("[y/N]")
	o.types("n")
	o.sees("› cp1")
	o.quitsUnchanged(f)
}

func TestTeardownNamesHiddenMarksAndWantsThePhrase(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types(" /w0" + enter + " ")
	o.sees("2 marked, 1 of them hidden")
	o.types("X")
	o.sees("Targets cp1,w01 (2 nodes)", "hidden by the filter: cp1", "destructive: do the teardown", "Type dc1 2 to confirm")
	for _, wrong := range []string{"", "y", "w01", "dc1 3"} {
		o.types(eraseLine + wrong + enter)
		o.sees("to confirm: " + strings.TrimLeft(wrong+" Not confirmed", " "))
	}
	o.types(eraseLine)
	o.pastes("dc1 2\n")
	o.sees("to confirm: dc1 2")
	_, runs, _ := f.calls()
	require.Zero(t, runs, "a pasted line break is no Enter")

	o.types(enter)
	run := f.nextRun(t)
	assert.Equal(t, []string{"cp1", "w01"}, run.plan.Destroys())
	assert.Equal(t, ops.Consent{Typed: "dc1 2"}, run.consent)
}

func TestDetailsActOnTheirOwnNodeWhateverIsMarked(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types(" j" + enter + "X")
	o.sees("Targets cp2 (1 node)", "Type cp2 to confirm")
}

func TestKeysTypedAheadNeverConfirm(t *testing.T) {
	for name, story := range map[string]struct{ keys, question string }{
		"yes":    {"ay", "[y/N]"},
		"phrase": {"Xcp1" + enter, "Type cp1 to confirm"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, smallRack)
			f.planning = make(chan struct{})
			o := sitDown(t, f)
			o.types(story.keys)
			o.sees("planning", "ignored")
			close(f.planning)
			o.sees(story.question)
			assert.NotContains(t, o.reading(), "confirm: cp1")
			o.quitsUnchanged(f)
		})
	}
}

func TestOnlyALoneYConfirms(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.pastes("a\ny\nX")
	o.sees("A paste outside a text field is ignored")
	o.types(":power off" + enter)
	o.sees("disruptive: do the power off", "[y/N]")
	o.types("yyy")
	o.sees("Press it alone")
	o.pastes("y")
	o.sees("A paste outside")
	o.types(enter)
	o.sees("› cp1")
	o.quitsUnchanged(f)
	requests, _, _ := f.calls()
	assert.Len(t, requests, 1)
}

func TestAQuestionThatCannotBeSeenCannotBeAnswered(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types("a")
	o.sees("[y/N]")
	o.resizes(40, 10)
	o.sees("The window is too small: 40x10")
	o.types("y")
	o.quitsUnchanged(f)
}

func TestGoingOnWithoutRefusedNodes(t *testing.T) {
	f := newFake(t, smallRack)
	f.refuse = map[string]string{"w01": "its BMC is silent", "w02": "its BMC is silent"}
	o := sitDown(t, f)
	o.types("a")
	o.sees("Refused ✗ w[01-02]: its BMC is silent", "Press s")
	o.types("ys")
	o.sees("Left out ▲ w[01-02]", "5 steps on 5 nodes", "[y/N]")
	o.types("y")
	assert.Equal(t, []string{"cp1", "cp2", "cp3", "w03", "w04"}, f.nextRun(t).plan.Nodes())
}

func TestAPlanThatFailsSaysWhy(t *testing.T) {
	f := newFake(t, smallRack)
	f.planErr = errors.New("the store is unreadable")
	o := sitDown(t, f)
	o.types("a")
	o.sees("✗ the store is unreadable", "No plan could be made")
	o.types("a")
	o.sees("This plan can't be run")
}

func TestASafeActionRunsAtOnceUnlessItWasAbandoned(t *testing.T) {
	f := newFake(t, smallRack)
	f.planning = make(chan struct{})
	o := sitDown(t, f)
	o.types(":power on" + enter)
	o.sees("planning")
	o.types(esc + "j")
	o.sees("› cp2")
	close(f.planning)
	o.types(":boot d" + enter)
	req := f.nextRun(t).plan.Request
	assert.Equal(t, "boot disk cp2", string(req.Verb)+" "+req.Argument+" "+strings.Join(req.Select.Names, ","))
}

func TestAnActionThatCannotBeUsedSaysWhy(t *testing.T) {
	f := newFake(t, `nodes: [{name: cp1}]`)
	o := sitDown(t, f)
	o.types(":identify" + enter)
	o.sees("identify off can't: no chosen node has a BMC", "identify on: no chosen node has a BMC")
}

func TestReadOnlyStillPlans(t *testing.T) {
	f := newFake(t, smallRack)
	f.readOnly = true
	o := sitDown(t, f)
	o.types("X")
	o.sees("dc1 read-only", "teardown: rackhand is read-only")
	o.types("p")
	o.sees("7 steps on 7 nodes")
	o.types("a")
	o.sees("rackhand is read-only")
	o.quitsUnchanged(f)
}

func TestAPromptLeadsWithWhatIsAtStake(t *testing.T) {
	f := newFake(t, `{name: dc1, nodes: [{name: "w[01-40]"}]}`)
	f.amend = func(p *plan.Plan) {
		p.Quorum = []string{"main has 3 voters now; afterwards 2"}
		p.Notes = []string{"w01: " + p.Quorum[0]}
		p.Waves = []plan.Wave{{Number: 1, Nodes: []string{"w01", "w02"}, Rack: "a1"}, {Number: 2, Nodes: []string{"w03"}}}
		for i := range p.Steps {
			p.Steps[i].Binding.Erases = "disk S" + p.Steps[i].Node
		}
	}
	o := sitDown(t, f)
	o.types("*X")
	o.sees("Targets w[01-40] (40 nodes) Quorum main has 3 voters now; afterwards 2 Erases w01: disk Sw01 w02: disk Sw02",
		"more lines", "Type dc1 40")
	o.types(pageDown + pageDown + pageDown)
	o.sees("w40: disk Sw40 Waves 1 w[01-02] (rack a1) 2 w03 w[01-40] (40 nodes)", "Type dc1 40")
	o.types(enter + enter)
	o.sees("Not confirmed")
	o.quitsUnchanged(f)
}

func TestThePaletteTakesNodesAndFlags(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types(" ")
	for text, why := range map[string]string{
		"drain --bogus":              "unknown flag: --bogus",
		"drain --reason 'open":       "a quote is not closed",
		"drain ''":                   "empty",
		"drain w01 --all":            "not both",
		"leave --force all":          "--force takes quorum",
		"reboot --max-unavailable 0": "must be at least 1",
		"join --reason x":            "unknown flag",
		"import":                     "run it in a shell: rackhand import",
	} {
		o.types(":" + text + enter)
		o.sees(":"+text, why)
		o.types(esc + "g")
		o.sees("1 marked")
	}
	o.types(":dr" + tab + `w[01-02] --reason "bad fan" --force pools` + enter)
	o.sees("Targets w[01-02]", "[y/N]")
	o.types("y")
	req := f.nextRun(t).plan.Request
	assert.Equal(t, "bad fan", req.Reason)
	assert.Equal(t, []plan.Guard{plan.GuardPools}, req.Force)
	o.sees("◐ drain w[01-02]", "1 marked")
}

func TestAPasteThatTheTerminalDidNotMarkStartsNothing(t *testing.T) {
	for name, story := range map[string]struct{ paste, then string }{
		"a command": {"nginx reboot" + enter, "Command reboot"},
		"a retry":   {"ROOT", "[y/N]"},
		"a shell":   {"1s", "Press it alone"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, smallRack)
			o := sitDown(t, f)
			o.types(story.paste)
			o.sees(story.then)
			o.quitsUnchanged(f)
		})
	}
	t.Run("a word that is y", func(t *testing.T) {
		f := newFake(t, smallRack)
		o := sitDown(t, f)
		o.types("a")
		o.sees("[y/N]")
		o.types("x = y")
		o.sees("Press it alone")
		o.quitsUnchanged(f)
	})
}

func TestExecTakesTheNodesThatItNames(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	for _, story := range [][2]string{
		{"w03 -- sync; reboot", "Targets w03 (1 node) Command sync; reboot"},
		{"w[01-02] cp2 w01 -- a -- b", "Targets w[01-02],cp2 (3 nodes) Command a -- b"},
		{"w3 -- sync; reboot", "Targets cp1 (1 node) Command w3 -- sync; reboot"},
		{"-- w03", "Targets cp1 (1 node) Command w03"},
		{"w03 sync; reboot", "exec: put -- between"},
		{"w03 w99 -- reboot", "exec: the inventory has no node w99"},
		{"w03 --", "exec: give a command"},
		{"--all -- reboot", "exec: it takes no flags"},
	} {
		o.types(":exec " + story[0] + enter)
		o.sees(story[1])
		o.types(esc + "g")
		o.sees("› cp1")
	}
}

func TestCopyTakesTheNodesThatItNames(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	for _, story := range [][2]string{
		{"motd w[01-02]:/etc/", "Targets w[01-02] (2 nodes) Command send motd to /etc/"},
		{"':/a b' logs", "Targets cp1 (1 node) Command fetch /a b into logs"},
		{"motd w99:/etc/", "copy: the inventory has no node w99"},
		{"motd ,:/etc/", "copy: the list of nodes is empty"},
		{"motd /etc/", "copy: one side of a copy must be NODES:PATH"},
		{"--all motd :/etc/", "copy: it takes no flags"},
	} {
		o.types(":copy " + story[0] + enter)
		o.sees(story[1])
		o.types(esc + "g")
		o.sees("› cp1")
	}
	o.quitsUnchanged(f)
}

func TestALongListOfTargetsHidesNothingThatIsAtStake(t *testing.T) {
	yaml := "name: dc1\nnodes:\n"
	for rack := range 200 {
		yaml += fmt.Sprintf("- {name: \"r%03dn[1-2]\"}\n", rack)
	}
	f := newFake(t, yaml)
	f.amend = func(p *plan.Plan) { p.Quorum = []string{"main has 3 voters now; afterwards 2"} }
	o := sitDown(t, f)
	o.types("*/r000" + enter + "X")
	o.sees("Targets 400 nodes, named below ▲ marked, but hidden by the filter: 398 nodes, named below Quorum main has 3",
		"r000n[1-2],r001n[1-2]")
	o.types(esc + "xreboot" + enter)
	o.sees("398 nodes, named below Command reboot", "r000n[1-2],r001n[1-2]")
}
