//go:build linux

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"

	leaveAltScreen = "\x1b[?1049l"
)

func TestPlanAsksTheTerminalNothing(t *testing.T) {
	s := newSite(t, "w1")
	screen := s.atTerminal("--plan", "").exits(0).prints("\x1b[1mPlan: apply").all()
	assert.NotContains(t, screen, "\x1b]")
	assert.NotContains(t, screen, "\x1b[6n")

	s.env = append(s.env, "NO_COLOR=1")
	assert.NotContains(t, s.atTerminal("--plan", "").exits(0).all(), "\x1b")
}

func TestOnlyYesConfirms(t *testing.T) {
	s := newSite(t, "w1")
	for keys, code := range map[string]int{"\n": 3, "n\n": 3, "yellow\n": 3, ctrlD: 3, "y" + ctrlD + ctrlD: 3, "y" + ctrlC: 130} {
		s.atTerminal("apply", "").awaits("[y/N]").press(keys).exits(code).prints("nothing was changed")
	}
	s.atTerminal("apply", "y\n").awaits("[y/N]").press("\n").exits(3)
	s.atTerminal("apply", "y").awaits("[y/N]").press("\n").exits(3)
	assert.NotContains(t, s.atTerminal("apply --read-only", "").exits(3).all(), "[y/N]")
	assert.False(t, s.Powered("w1"))

	s.atTerminal("apply", "").awaits("[y/N]").prints("set up").press("y\n").exits(0)
	assert.Equal(t, "ready", s.state("w1"))
	s.atTerminal("drain w1 --yes", "").exits(0)
	s.atTerminal("join w1", "").exits(0)
}

func TestADestructivePlanWantsItsPhrase(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3")
	s.run(0, "apply --yes")
	for _, keys := range []string{"y\n", "\n", "w2\n", "W1\n", ctrlD} {
		s.atTerminal("teardown w1 --yes", "").awaits(`Type "w1"`).press(keys).exits(3)
	}
	s.atTerminal("teardown w1 --confirm w2", "").exits(3)
	s.atTerminal("teardown w2 w3", "").awaits(`Type "lab 2"`).press("w2\n").exits(3)
	assert.True(t, s.Powered("w1") && s.Powered("w2"))

	s.atTerminal("teardown w1", "").awaits(`Type "w1"`).press("w1\n").exits(0)
	s.atTerminal("teardown w2 w3", "").awaits(`Type "lab 2"`).press("lab 2\n").exits(0)
	assert.Equal(t, 3, strings.Count(s.run(0, "status").all(), "retired"))
}

func TestAPlanThatWentStaleAtThePromptIsRefused(t *testing.T) {
	s := newSite(t, "w1")
	p := s.atTerminal("apply", "").awaits("[y/N]")
	s.edit("hello from", "greetings from")
	p.press("y\n").exits(3).prints("stale")
	assert.False(t, s.Powered("w1"))
}

func TestExecAsksOnlyForASelector(t *testing.T) {
	s := newSite(t, "w1")
	s.run(0, "apply --yes")
	s.atTerminal("exec --all -- touch /ran", "").awaits("[y/N]").prints("touch /ran").press("\n").exits(3)
	assert.NoFileExists(t, s.Path("w1", "/ran"))
	s.atTerminal("exec -l rack=a1 -- echo hi", "").awaits("[y/N]").press("y\n").exits(0).prints("w1: hi")
	s.atTerminal("exec --all -y -- echo hi", "").exits(0).prints("w1: hi")
	s.atTerminal("exec w1 -- echo hi", "").exits(0).prints("w1: hi")
}

func TestWithNoCommandTheConsoleOpens(t *testing.T) {
	s := newSite(t, "w1")
	s.atTerminal("", "").awaits("w1").press("q").exits(0)
	s.atTerminal("", "").awaits("w1").signal(syscall.SIGTERM).exits(130).prints(leaveAltScreen)
	assert.Zero(t, s.Stats("w1").OpenSessions)
}

func TestAnIdleConsoleSendsNothingWhileItPolls(t *testing.T) {
	s := newSite(t, "w1")
	s.edit("run: test -e /built", "run: echo >>/polls")
	s.run(0, "apply --yes")
	polls := func() int {
		text, err := os.ReadFile(s.Path("w1", "/polls"))
		require.NoError(t, err)
		return len(text)
	}
	p := s.atTerminal("", "").awaits("1 ready").press("l").awaits("hello from w1")
	start := polls()
	s.eventually(func() bool { return polls() > start })
	sent := p.all()
	s.eventually(func() bool { return polls() > start+1 })
	assert.Empty(t, strings.TrimPrefix(p.all(), sent))
	p.press("q").exits(0)
}
