package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

// eventsOfAChange is how many lines --json prints for one BMC: started, setting, proving and done.
const eventsOfAChange = 4

// awaitLines returns once the process has printed that many lines, or has ended.
func (p *process) awaitLines(count int) {
	for strings.Count(p.stdout.String(), "\n") < count {
		select {
		case <-p.ended:
			return
		case <-time.After(200 * time.Microsecond):
		}
	}
}

// openElsewhere is a console that stays open, with that password. It returns a look at a node's BMC.
func (l *labSite) openElsewhere(password string) (look func(node string) fleet.Probe) {
	kept := read(l.t, l.path("bmc-password"))
	write(l.t, l.path("bmc-password"), password)
	defer write(l.t, l.path("bmc-password"), kept)
	inv, err := inventory.Load(l.inventory)
	require.NoError(l.t, err)
	_, err = inv.Nodes[0].BMC.Password.Resolve(l.t.Context())
	require.NoError(l.t, err)
	engine, err := ops.Open(inv, ops.Options{ReadOnly: true})
	require.NoError(l.t, err)
	l.t.Cleanup(func() { require.NoError(l.t, engine.Close()) })
	return func(node string) fleet.Probe {
		snap, _, err := engine.Status(l.t.Context(), inventory.Selector{Names: []string{node}})
		require.NoError(l.t, err)
		return snap.Node(node).Seen.BMC
	}
}

func TestConsolesElsewhereCauseNoLockOut(t *testing.T) {
	nodes := []lab.Node{
		factory("ipmi", false), factory("basic", true), factory("blade1", true), factory("blade2", true),
	}
	nodes[2].Enclosure, nodes[3].Enclosure = "box", "box"
	for i := range nodes {
		nodes[i].FactoryPassword = "the-old-one"
	}
	l := newFactoryLab(t, nodes...)
	// These make every look a login, or nearly.
	l.fault("ipmi", "bmc-forgetful", true)
	l.fault("basic", "redfish-no-sessions", true)
	l.fault("blade1", "redfish-short-sessions", true)
	early := l.openElsewhere(strings.TrimSpace(read(t, l.path("bmc-password"))))
	var stale []func(string) fleet.Probe
	for range 3 {
		stale = append(stale, l.openElsewhere("the-old-one"))
	}
	for _, name := range l.Nodes() {
		l.fault(name, "bmc-lock-out", true)
		require.False(t, early(name).OK)
		for _, look := range stale {
			require.True(t, look(name).OK)
		}
	}

	run := l.start("bmc", "password", "ipmi", "basic", "blade1", "--yes")
	waited := false
	for running := true; running; {
		select {
		case <-run.ended:
			running = false
		case <-time.After(10 * time.Millisecond):
			early("basic")
			p := stale[0]("basic").Problem
			waited = waited || p != nil && strings.Contains(p.Reason, "is changing its BMC's password")
		}
	}
	run.exits(0)
	assert.True(t, waited, "a console never held back during the change")

	// A session outlives the change, so each console is asked until it needs another.
	l.fault("ipmi", "bmc-dead", true)
	l.fault("ipmi", "bmc-dead", false)
	for _, name := range l.Nodes() {
		require.Eventually(t, func() bool { return early(name).OK }, patience, 10*time.Millisecond, name)
	}
	for i, look := range stale {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			for _, name := range l.Nodes() {
				require.Eventually(t, func() bool { return !look(name).OK }, patience, 10*time.Millisecond, name)
				assert.Contains(t, look(name).Problem.Reason, "Start rackhand again", name)
				assert.Equal(t, 1, l.Stats(name).FailedLogins, "only the early console's first login fails on %s", name)
			}
		})
	}
}

func TestAKilledBMCPasswordIsFinishedOverRedfish(t *testing.T) {
	for line := 2; line <= 1+eventsOfAChange; line++ {
		t.Run(strconv.Itoa(line), func(t *testing.T) {
			first := factory("w1", true)
			first.MustChangePassword = true
			l := newFactoryLab(t, first, factory("w2", true))
			run := l.start("bmc", "password", "--all", "--yes", "--json")
			run.awaitLines(line)
			run.kill()
			l.run(0, "bmc", "password", "--all", "--yes")
			l.run(0, "bmc", "password", "--all", "--plan", "--detailed-exitcode")
			for _, name := range l.Nodes() {
				failed := l.Stats(name).FailedLogins
				assert.LessOrEqual(t, failed, 1, name)
				l.requirePasswords(true, failed, name)
			}
		})
	}
}

func TestBMCPasswordGoesThroughAJumpHost(t *testing.T) {
	l := newFactoryLab(t, factory("w1", true))
	jump := l.behindJump()
	l.run(0, "bmc", "password", "w1", "--yes")
	l.requirePasswords(true, 0, "w1")
	assert.NotZero(t, jump.Connections.Load())
}
