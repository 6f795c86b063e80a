package e2e

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

// watch polls as a console does, and returns a way to wait for what it shows.
func (l *labSite) watch() (await func(func(*fleet.Snapshot) bool) *fleet.Snapshot) {
	inv, err := inventory.Load(l.inventory)
	require.NoError(l.t, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(l.t, err)
	var latest atomic.Pointer[fleet.Snapshot]
	var wg sync.WaitGroup
	ctx, stop := context.WithCancel(l.t.Context())
	wg.Go(func() { engine.Watch(ctx, ops.WatchOptions{Snapshot: latest.Store}) })
	l.t.Cleanup(func() {
		stop()
		wg.Wait()
		assert.NoError(l.t, engine.Close())
	})
	return func(holds func(*fleet.Snapshot) bool) (snap *fleet.Snapshot) {
		l.t.Helper()
		require.Eventually(l.t, func() bool {
			snap = latest.Load()
			return snap != nil && holds(snap)
		}, patience, 10*time.Millisecond)
		return snap
	}
}

func TestAConsoleLeftOpenOnAWrongPasswordMakesOneFailedLogin(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base, timeouts: {bmc: 2s}", "wrong", "silent"))
	l.fault("wrong", "bmc-password", true)
	l.fault("silent", "bmc-silent-password", true)
	await := l.watch()
	var snap *fleet.Snapshot
	var last time.Time
	for range 3 {
		snap = await(func(s *fleet.Snapshot) bool {
			return s.Node("silent").Seen.At.After(last) && s.Node("wrong").Seen.At.After(last)
		})
		last = snap.At
	}
	assert.Contains(t, snap.Node("wrong").Reason, "polling stopped")
	assert.Contains(t, snap.Node("silent").Reason, "the cause is unknown")
	for _, name := range l.Nodes() {
		assert.Equal(t, 1, l.Stats(name).FailedLogins, name)
	}
}

func TestAVoterWithAnAlertStillCounts(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster, voters("cp1"))
	l.fault("cp1", "psu-failed", true)
	await := l.watch()
	await(func(s *fleet.Snapshot) bool { return s.Node("cp1").Hardware.Alert() == "PSU 2: present, failed" })

	l.run(0, "apply", "--yes")
	// The inlet is warmer once the machine is on, and a change of power brings a new reading.
	snap := await(func(s *fleet.Snapshot) bool {
		n := s.Node("cp1")
		return n.State == fleet.Ready && *n.Hardware.Sensors[0].Value == 23
	})
	h := snap.Node("cp1").Hardware
	assert.Equal(t, "PSU 2: present, failed", h.Alert())
	assert.EqualValues(t, 21, h.Trend(0)[0])
	assert.Equal(t, "Lab node", h.Product.Model)
	l.awaitVoters(1, 1)
	l.requireNothingToDo()
}

func TestPowerThatIsSlowOrStubborn(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "slow"), nodes("workflow: base, timeouts: {power: 1s}", "deaf"))
	l.fault("slow", "slow-power", true)
	l.fault("deaf", "ignore-soft-off", true)
	l.run(0, "power", "on", "--all", "--yes")
	assert.True(t, l.Powered("slow"), "the command waits for the change")
	assert.Equal(t, 1, l.Stats("slow").PowerOns)
	assert.Contains(t, l.run(0, "power", "soft", "deaf", "--yes"), "it ignored the shutdown for 1s; cutting the power")
	assert.False(t, l.Powered("deaf"))
}
