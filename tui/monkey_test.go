package tui

import (
	"context"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

var styles = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func TestRandomKeysAndSizesNeverBreakTheScreen(t *testing.T) {
	const nasty = "長い \x1b]0;title\a\x1b[2J\r\u009b"
	f := newClustered(t)
	f.say("cp1", "%d"+strings.Repeat(nasty, 9), 1, 40)
	f.history = []fleet.Entry{{Node: "cp1", Text: nasty, Who: nasty, Command: nasty}}
	f.link = &fleet.Link{Name: nasty, Up: true}
	f.clusters[0].Members[3].Name = nasty
	f.nodes[1].Holder = &fleet.Holder{Run: "1", Who: nasty, Command: nasty}
	f.nodes[1].Record.Work = &fleet.Work{Doing: fleet.Joining, Step: nasty, Detail: nasty, Index: 1, Total: 2}
	f.nodes[0].Record.Note = &fleet.Note{Text: nasty, Who: nasty}
	f.nodes[0].Record.Task = fleet.Run{ID: "1", Name: nasty, Steps: []fleet.StepRun{{Title: nasty}}}
	f.amend = func(p *plan.Plan) {
		p.Diffs = []plan.Diff{{Path: nasty, Nodes: []string{"cp1"}, Lines: []string{"+" + strings.Repeat(nasty, 30)}}}
	}
	f.fail("cp1", nasty)
	ctx, cancel := context.WithCancel(t.Context())
	f.started = make(chan *fakeRun, 1<<12)
	runner := work.Start(ctx, f, nil)
	defer runner.Finish()
	defer cancel()
	m := newModel(ctx, f, runner, terminal{getenv: func(name string) string { return textIf(name == "LANG", "C.UTF-8") }})

	answers := make(chan tea.Msg, 1<<16)
	var run func(tea.Cmd)
	run = func(cmd tea.Cmd) {
		switch msg := cmd().(type) {
		case tea.BatchMsg:
			for _, cmd := range msg {
				go run(cmd)
			}
		case later:
			answers <- msg
		}
	}
	letters := []rune("1234jkHLgGlmfw/ *MoOpaRXxrcvy?:sntFbEJPzu")
	others := []tea.KeyType{tea.KeyEsc, tea.KeyEsc, tea.KeyEnter, tea.KeyTab, tea.KeyPgUp, tea.KeyPgDown, tea.KeyUp, tea.KeyDown}
	random := rand.New(rand.NewPCG(7, 7))
	for range 1500 {
		var msg tea.Msg
		switch n := random.IntN(40); {
		case len(answers) > 0:
			msg = <-answers
		case n == 0:
			msg = tea.WindowSizeMsg{
				Width: []int{1, 60, 61, 80, 140}[random.IntN(5)], Height: []int{14, 15, 24, 50}[random.IntN(4)],
			}
		case n < 3:
			msg = tea.MouseMsg{
				X: random.IntN(80), Y: random.IntN(24),
				Button: []tea.MouseButton{tea.MouseButtonLeft, tea.MouseButtonWheelUp}[n-1],
			}
		case n < 18:
			msg = tea.KeyMsg{Type: others[random.IntN(len(others))]}
		default:
			msg = tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{letters[random.IntN(len(letters))]}}
		}
		if p, ok := m.top().(*palette); ok && len(p.found) > 0 &&
			(p.found[p.at].name == "log save" || p.found[p.at].name == "quit") {
			m.pop()
		}
		if r, ok := m.top().(*review); ok {
			r.open, r.until = true, time.Time{}
		}
		if _, cmd := m.Update(msg); cmd != nil {
			go run(cmd)
		}
		lines := strings.Split(styles.ReplaceAllString(m.View(), ""), "\n")
		require.Len(t, lines, max(m.height, 1))
		for _, line := range lines {
			require.Equal(t, fleet.Clean(line), line)
			require.LessOrEqual(t, style.Width(line), m.page.Width)
		}
	}
}
