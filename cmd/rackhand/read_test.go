//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
)

func TestStatus(t *testing.T) {
	s := newSite(t, "w1", "worker2")
	s.run(0, "apply w1 --yes")
	s.run(0, "status --check").prints(`NAME     STATE  POWER  MEMBERSHIP  POOLS  DETAIL
w1       ready  on     none        -
worker2  new    off    none        -
`)
	text := s.run(0, "status --json -l state=ready").prints(`"version": 1`, `"reason": ""`,
		`"outdated": false`, `"pools": []`).out.String()
	assert.NotContains(t, text, "null")
	assert.Len(t, decode[statusDoc](t, text).Nodes, 1)
	s.run(0, "status --json -l state=error").prints(`"nodes": []`)

	s.SetPower("w1", false)
	s.run(0, "status").prints("unhealthy", "powered off")
	s.run(2, "status --check --json").prints(`"state": "unhealthy"`)
}

func TestPowerStatusDoesNotWaitForASilentBMC(t *testing.T) {
	s := newSite(t, "w1", "w2: timeouts: {bmc: 10m}", "w3")
	s.SetPower("w1", true)
	require.NoError(t, s.SetFault("w2", "bmc-dead", true))
	p := s.command("power status").start().awaits("w1 on\n").awaits("w3 off\n")
	assert.NotContains(t, p.out.String(), "w2")
	p.signal(syscall.SIGINT).exits(130)

	require.NoError(t, s.SetFault("w2", "bmc-dead", false))
	require.NoError(t, s.SetFault("w2", "bmc-password", true))
	assert.ElementsMatch(t, []string{"w1 on", "w2 unknown", "w3 off", ""},
		strings.Split(s.run(1, "power status w3 w2 w1").warns("w2: BMC").out.String(), "\n"))
	assert.JSONEq(t, `{"version":1,"nodes":[{"name":"w1","power":"on","reason":""},{"name":"w3","power":"off","reason":""}]}`,
		s.run(0, "power status w3 w1 --json").out.String())
}

func TestAShortListOfReadingsKeepsItsOrder(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	p := &printer{out: output.NewStream(w)}
	// It is given a timer so that it starts none.
	lines := &powerLines{printer: p, readings: make([]powerJSON, 5), ordered: true, timer: time.NewTimer(0)}
	for _, i := range []int{1, 0, 3} {
		lines.add(i, powerJSON{Name: fmt.Sprint("w", i), Power: "on"})
	}
	lines.giveUpOrder()
	lines.add(4, powerJSON{Name: "w4", Power: "off"})
	lines.add(2, powerJSON{Name: "w2", Power: "off"})
	lines.giveUpOrder()
	p.spool.Drain()
	require.NoError(t, w.Close())
	out, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, "w0 on\nw1 on\nw3 on\nw4 off\nw2 off\n", string(out))
}

func TestLogsAndHistory(t *testing.T) {
	s := newSite(t, "w1", "w2")
	assert.Empty(t, s.run(0, "logs").all())
	s.run(0, "history --json").prints(`"entries": []`)

	follower := s.command("logs -f").start()
	s.run(0, "apply --yes")
	follower.awaits("hello from w1").awaits("hello from w2").signal(syscall.SIGINT).exits(130)
	assert.Equal(t, 1, strings.Count(follower.all(), "hello from w1"))

	assert.NotContains(t, s.run(0, "logs -l rack=a1").prints("hello from w1").all(), "w2")
	assert.Empty(t, s.run(0, "logs -l state=error").all())
	assert.Empty(t, s.run(0, "logs -n 0").all())
	assert.Equal(t, "w2", decode[struct{ Node string }](t, s.run(0, "logs w2 -n 1 --json").out.String()).Node)
	assert.Len(t, decode[struct{ Entries []struct{} }](t, s.run(0, "history -n 2 --json").out.String()).Entries, 2)

	s.edit("w2", "w7")
	s.run(0, "logs w2").prints("hello from w2")
	assert.NotContains(t, s.run(0, "history w2").prints("OUTCOME", "apply", "done", "set up").all(), "w1")
}
