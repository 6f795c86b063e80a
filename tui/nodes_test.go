package tui

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestTheRackAtAGlance(t *testing.T) {
	f := newFake(t, smallRack)
	f.clusters = []*fleet.Cluster{{Name: "main", ClusterView: fleet.ClusterView{Answered: true, Members: []fleet.Member{
		{Peer: fleet.Peer{ID: "1"}, Healthy: true}, {Peer: fleet.Peer{ID: "2"}}, {Peer: fleet.Peer{ID: "3"}},
	}}}}
	f.fail("w01", "the disk is full")
	f.set("w02", func(n *fleet.Node) { n.Seen = fleet.Seen{} })
	f.set("w03", func(n *fleet.Node) {
		n.Holder = &fleet.Holder{Who: "ana@bastion", Command: "provision w03"}
		n.Record.Work = &fleet.Work{
			Doing: fleet.Provisioning, Step: "install", Index: 3, Total: 7, Since: time.Now().Add(-2 * time.Minute),
		}
	})
	o := sitDown(t, f)
	o.sees("dc1 main: ✗ no quorum 1/3, needs 2, 3 unknown members",
		"7 nodes ✗ 1 error ◐ 1 provisioning ● 4 ready · 1 not checked",
		"› cp1 ● ready on", "w01 ✗ error on - the disk is full", "w02 · not checked ? - not yet checked", "3/7 install 2m")

	// Another process's step has a clock that runs with no news from the engine.
	before := o.reading()
	o.waits("the clock to move", func() bool { return o.reading() != before })
}

func TestALostJumpHostShowsInTheHeader(t *testing.T) {
	f := newFake(t, smallRack)
	f.link = &fleet.Link{Name: "bastion", Problem: &fleet.Problem{Reason: "jump host bastion: lost the connection"}}
	sitDown(t, f).sees("✗ not live: jump host bastion: lost the connection")
}

func TestDetailsGiveTheCauseAndWhatToDo(t *testing.T) {
	f := newFake(t, smallRack)
	reason := strings.Repeat("the mirror did not answer and ", 5) + "that was the end"
	f.fail("cp1", reason)
	f.set("cp1", func(n *fleet.Node) {
		start := time.Now()
		n.Record.Identity = fleet.Identity{Serial: "S4EW"}
		n.Record.Holds = []fleet.Hold{{Kind: fleet.HoldDrain, Who: "ana", When: start, Why: "bad fan"}}
		n.Record.Provision.Steps = []fleet.StepRun{
			{Title: "write the image", Outcome: fleet.Done, Started: start, Ended: start.Add(95 * time.Second)},
			{Title: "install packages", Outcome: fleet.Failed, Started: start, Ended: start.Add(2 * time.Second)},
		}
		n.Seen.Checks = []fleet.Check{{Title: "unit etcd", Reason: "it keeps crashing"}}
	})
	entry := fleet.Entry{
		Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local), Who: "ana", Command: "apply",
		Node: "cp1", Outcome: "started", Text: "begin to install",
	}
	f.history = append(f.history, entry)
	entry.Outcome, entry.Text = "failed", "install exited 100"
	f.history = append(f.history, entry)
	o := sitDown(t, f)
	o.types(enter)
	o.sees("State ✗ error", reason, "R retry go on from that step", "drain by ana", "bad fan", "serial S4EW")
	o.types("G")
	o.sees("✓ write the image 1m35s ━━━━━━━━━━━━━━━━━━━━━━━━━ ✗ install packages failed, 2.0s ━ ",
		"✗ unit etcd it keeps crashing",
		"History ✗ Jan 02 03:04:05 install exited 100 · apply, by ana")
	o.seesNo("begin to install")
	o.types(esc)
	o.sees("› cp1")
}

func TestARefreshNeverMovesTheCursor(t *testing.T) {
	f := newFake(t, smallRack)
	f.fail("w02", "broken")
	f.fail("w03", "broken")
	o := sitDown(t, f)
	o.types("/error" + enter + "j")
	o.sees("(2 of 7)", "› w03")

	f.fail("cp2", "broken")
	o.sees("(3 of 7)", "› w03")
	f.set("w03", func(n *fleet.Node) { n.Record.Fault = nil })
	o.sees("› w03 ● ready")
}

func TestAFilterThatMatchesNothingLeavesNothingToActOn(t *testing.T) {
	f := newFake(t, smallRack)
	o := sitDown(t, f)
	o.types("/quux" + enter + "X")
	o.sees("No node matches", "teardown: no node is chosen")
	o.types(esc)
	o.sees("› cp1")
}

func TestANameInTheFilterPutsTheCursorOnThatNode(t *testing.T) {
	f := newFake(t, smallRack)
	f.fail("cp1", "blocked by w02")
	o := sitDown(t, f)
	o.types("/w02")
	o.sees("(2 of 7)", "› w02")
}

func TestKeysThatArriveTogetherCountSingly(t *testing.T) {
	o := sitDown(t, newFake(t, smallRack))
	o.types("jjjk")
	o.sees("› cp3")
	o.types("?")
	o.sees("Help", "what is wrong with a node")
	o.types(esc + "G")
	o.sees("› w04")
}

func TestTenThousandNodesScroll(t *testing.T) {
	f := newFake(t, `nodes: [{name: "n[00001-10000]"}]`)
	o := sitDown(t, f)
	o.sees("rows 1-18 of 10000")
	o.types("G")
	o.sees("› n10000", "rows 9983-10000")
	o.waits("the engine to learn what is in sight", func() bool { return fleet.Fold(*f.focus.Load()) == "n[10000,09983-10000]" })
	o.types("/n0777")
	o.sees("(10 of 10000)")
}

func TestEveryScreenFitsItsWindow(t *testing.T) {
	f := newLoneFake(t, smallRack)
	f.fail("cp1", strings.Repeat("長い理由 ", 60))
	f.say("cp1", "%d"+strings.Repeat("x", 300), 1, 50)
	o := sitDown(t, f)
	for _, size := range [][2]int{{80, 24}, {160, 50}, {60, 14}} {
		o.resizes(size[0], size[1])
		for _, step := range []struct{ keys, title string }{
			{enter, "─ cp1"}, {"l", "Log cp1"}, {"?", "Help"}, {":", "Actions"}, {"p", "Safe"}, {"X", "to confirm"}, {"2", "a1"}, {"3", "no pool"},
		} {
			o.types(step.keys)
			o.sees(step.title)
			o.waits("the header on top and the footer at the bottom", func() bool {
				lines := strings.Split(o.screen(), "\n")
				return strings.HasPrefix(lines[0], " dc1") && regexp.MustCompile(`esc back|q quit`).MatchString(lines[size[1]-1])
			})
			o.types(esc + "1g")
			o.sees("› cp1")
			o.seesNo("Log cp1")
		}
	}
}

func TestAnIdleConsoleWritesNothing(t *testing.T) {
	f := newLoneFake(t, smallRack)
	o := sitDown(t, f)
	o.types("l")
	o.sees("Nothing has been logged yet", "q quit")
	_, _, start := f.calls()
	polled := func(times int) func() bool {
		return func() bool {
			f.set("cp1", func(n *fleet.Node) { n.Seen.At = time.Now() })
			_, _, reads := f.calls()
			return reads >= start+times
		}
	}
	o.waits("the last frame", polled(2))
	before := o.output()
	o.waits("more polls", polled(8))
	assert.Equal(t, before, o.output())
}

func TestAPlainTerminal(t *testing.T) {
	f := newFake(t, smallRack)
	f.fail("w01", "défaut \x1b]0;title\x07\x1b[31mred")
	o := sitDown(t, f, "LANG=C", "NO_COLOR=1")
	o.sees("> cp1 * ready", "w01 x error on - d?faut red")
	out := o.output()
	assert.Contains(t, out, "\x1b[7m>", "the cursor's row is in reverse")
	assert.NotRegexp(t, `\x1b\[(\d+;)*[349]\d(;\d+)*m`, out, "colour")
	assert.NotContains(t, out, "title")
	assert.False(t, strings.ContainsFunc(out, func(r rune) bool { return r > unicode.MaxASCII }))
}

func TestAnEmptyInventorySaysSo(t *testing.T) {
	o := sitDown(t, newFake(t, `nodes: []`))
	o.sees("has no nodes yet. Press e")
	o.types("2")
	o.seesNo("NODE")
	o.sees("has no nodes yet. Press e")
}

func TestMarksAndTheFilterShowBesideEachOtherInANarrowWindow(t *testing.T) {
	o := sitDown(t, newFake(t, smallRack))
	o.types("G /cp" + enter)
	o.sees("1 Nodes 2 3 4", "✓ 1 marked, 1 of them hidden, /cp (3 of 7)")
	o.types(esc)
	o.sees("1 Nodes 2 Racks 3 Clusters 4 Hardware", "✓ 1 marked")
}

func TestTheLogOfNoNodeSaysSo(t *testing.T) {
	o := sitDown(t, newFake(t, smallRack))
	o.types("/quux" + enter + "l")
	o.sees("No node is chosen. m shows the log of all.")
}

func TestDetailsDontCallAWorkerAVoter(t *testing.T) {
	f := newFake(t, smallRack)
	f.nodes[0].Want.Cluster, f.nodes[0].Record.Seat = "main", &fleet.Seat{Cluster: "main", MemberID: "7"}
	f.clusters = []*fleet.Cluster{{Name: "main", ClusterView: fleet.ClusterView{Answered: true, Members: []fleet.Member{
		{Peer: fleet.Peer{ID: "7", Name: "cp1", Worker: true}, Healthy: true},
	}}}}
	o := sitDown(t, f)
	o.types(enter)
	o.sees("Cluster main · worker, ID 7")
}
