//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASecondProcessCancelsARun(t *testing.T) {
	s := newSite(t, "w1: workflow: gated", "w2: workflow: gated", "w3: workflow: gated")
	s.run(0, "cancel w1").warns("No run holds")
	s.run(4, "cancel").warns("--all")
	s.run(4, "cancel w9 --yes").warns("w9")
	p := s.command("apply w1 w2 --yes --watch").start().awaits("w1:   | at the gate").awaits("w2:   | at the gate")
	other := s.command("apply w3 --yes").start().awaits("| at the gate")
	me := whoAmI(s)

	type holder struct {
		Who string
		PID int
	}
	assert.Equal(t, holder{me, p.Process.Pid},
		decode[struct{ Nodes []struct{ Holder holder } }](t, s.run(0, "status --json").out.String()).Nodes[0].Holder)
	s.run(2, "cancel w1 --plan --detailed-exitcode --read-only").prints("by "+me, "It holds w[1-2].")
	s.run(0, "cancel w1 --plan --json").prints(`"id": "w2/cancel"`)
	s.run(3, "cancel w1").warns("needs --yes")
	s.run(3, "cancel w1 --yes --read-only").warns("read-only")
	s.atTerminal("cancel w1", "").awaits("[y/N]").press("\n").exits(3)
	assert.NotContains(t, s.run(0, "status").all(), "cancelled")

	s.run(0, "cancel w1 --yes").prints("Stopped: apply w[1-2]")
	assert.Equal(t, "interrupted", s.state("w2"))
	p.exits(130).prints("Cancelled by: "+me, "Interrupted: w[1-2]", "rackhand apply")
	assert.Regexp(t, me+` +cancel +w2 +cancelled +apply`, s.run(0, "history").all())
	s.run(0, "logs w1").prints("cancelled by " + me)

	assert.Equal(t, "provisioning", s.state("w3"))
	console := s.atTerminal("", "").awaits("1 node left").press("c").awaits("apply w3? [y/N]").press("y")
	other.exits(130).prints("Cancelled by: " + me)
	console.awaits("3 interrupted").press("q").exits(0)

	for _, name := range []string{"w1", "w2", "w3"} {
		s.touch(name, "/go")
	}
	s.run(0, "apply --yes").prints("Done: w[1-3]")
}
