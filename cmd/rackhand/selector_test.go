//go:build linux

package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

// selected returns the folded names of the nodes that status shows.
func selected(s *site, flags string) string {
	var names []string
	out := s.run(0, "status --json "+flags).out.String()
	for _, n := range decode[struct{ Nodes []struct{ Name string } }](s.t, out).Nodes {
		names = append(names, n.Name)
	}
	return fleet.Fold(names)
}

func TestExceptSparesItsNodes(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3")
	s.run(4, "reboot --except w1 --yes").warns("needs node names")
	s.run(4, "exec --except w1 -- true").warns("needs node names")
	s.run(4, "apply --except w9 --yes").warns(`--except: unknown node "w9"`)
	s.run(4, "forget gone --except w9 --plan").warns(`--except: unknown node "w9"`)
	s.run(4, "apply --except w1 --except= --yes").warns("--except names no node")
	s.run(4, "apply --watch --yes --except w[1-3]").warns("nothing to watch")

	s.run(0, "apply --except w[2-3] --plan --out saved.json")
	s.run(4, "apply --from saved.json --except w1 --yes").warns("--except can't go with --from")
	s.run(0, "apply --from saved.json --yes")
	assert.Equal(t, "w1", selected(s, "-l state=ready"))

	s.command("apply --except w3 --watch --yes").start().awaits("watching").signal(syscall.SIGTERM).exits(130)
	assert.Equal(t, "w3", selected(s, "-l state!=ready"))
	assert.Equal(t, "w[1,3]", selected(s, "--except w2"))
	s.run(0, "history").prints("apply --except w3")
	assert.NotContains(t, s.run(0, "logs --except w1").all(), "hello from w1")
	s.run(0, "exec --all --except w1,w3 --plan -- true").prints("Run on w2 ")
}

func TestSelectingByListsAndLiveKeys(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3")
	s.run(0, "apply w1 w2 --yes")
	for flags, want := range map[string]string{
		"-l rack=a1,a2": "w[1-3]", "-l rack!=a1": "w2", "-l power=on": "w[1-2]", "-l power!=on": "w3",
		"-l member=none": "w[1-3]", "-l alert=false": "w[1-3]", "-l drift=true": "",
	} {
		assert.Equal(t, want, selected(s, flags), flags)
	}
	s.run(2, "reboot -l rack=a1,a2 --plan --detailed-exitcode").prints("w[1-2]")
	s.run(2, "power on -l alert!=true -l power=off --plan --detailed-exitcode").prints("w3")
	s.run(4, "reboot -l power=on --plan --offline").warns("--offline")
	s.run(4, "reboot -l rack!=a11 --yes").warns(`rack "a11", which no node has`)
	for _, command := range []string{"reboot --yes", "status", "cancel --yes"} {
		s.run(0, command+" -l rack=a11").warns(`rack "a11", which no node has`)
	}

	s.edit("  quick:\n", "  quick:\n    configure: [{run: touch /configured}]\n")
	s.run(0, "apply w1 --yes")
	assert.Equal(t, "w2", selected(s, "-l drift=true"))
	s.edit("hello from", "greetings from")
	assert.Equal(t, "w[1-2]", selected(s, "-l drift=true"))
}
