package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

// fillBootQueue takes all the places.
func fillBootQueue(t *testing.T, p *sim.Process) []*netboot.Ticket {
	var others []*netboot.Ticket
	filling, full := context.WithCancel(t.Context())
	defer full()
	for filling.Err() == nil {
		if ticket, err := p.Boots.Admit(filling, func(string) { full() }); err == nil {
			others = append(others, ticket)
		}
	}
	return others
}

// installBehindOthers installs w1, whose boot has to wait for a minute, where timeouts.boot is 8 s.
// meanwhile is called at the end of that.
func installBehindOthers(t *testing.T, dir string, meanwhile func(*site, *sim.Process)) *fleet.Summary {
	s := &site{random: rand.New(rand.NewPCG(1, 0)), driver: "etcd", pool: "api", steps: []string{"one"}}
	s.World = sim.New(t, dir, sim.Options{})
	s.add("w1", "labels: {}", true, true)
	s.save()
	p := s.Start("alice")
	defer p.Exit()
	others := fillBootQueue(t, p)
	approved, err := p.Plan(forAll(plan.Apply))
	require.NoError(t, err)
	ended := make(chan *fleet.Summary)
	go func() { ended <- p.Run(approved) }()

	time.Sleep(time.Minute)
	const waiting = "waiting for its turn to boot: rackhand serves 64 boots at a time"
	assert.Equal(t, 1, strings.Count(s.Story(), waiting))
	if work := p.Status().Node("w1").Record.Work; assert.NotNil(t, work) {
		assert.Equal(t, waiting, work.Detail)
	}
	s.Accident("somebody looks", func() { assert.False(t, s.lines[0].machine.IsOn()) })
	meanwhile(s, p)
	others[0].Release()
	summary := <-ended
	assert.Empty(t, s.Violations())
	require.NotNil(t, summary, s.Story())
	return summary
}

func TestABootWaitsItsTurn(t *testing.T) {
	inBubble := func(name string, test func(t *testing.T, dir string)) {
		t.Run(name, func(t *testing.T) {
			dir := fastTempDir(t)
			synctest.Test(t, func(t *testing.T) { test(t, dir) })
		})
	}
	inBubble("for far longer than timeouts.boot", func(t *testing.T, dir string) {
		summary := installBehindOthers(t, dir, func(*site, *sim.Process) {})
		assert.Equal(t, []string{"w1"}, summary.Done)
	})
	inBubble("and is checked after the wait", func(t *testing.T, dir string) {
		summary := installBehindOthers(t, dir, func(s *site, _ *sim.Process) {
			s.Accident("w1 is switched on by hand", s.lines[0].machine.PowerOn)
		})
		require.Len(t, summary.Failed, 1)
		assert.Contains(t, summary.Failed[0].Reason, "has been powered on since the plan was made")
	})
	inBubble("unless it is interrupted", func(t *testing.T, dir string) {
		summary := installBehindOthers(t, dir, func(_ *site, p *sim.Process) { p.Interrupt() })
		assert.Equal(t, []string{"w1"}, summary.Interrupted)
	})
}

func TestALargeRunLeavesRoomForAnothersBoot(t *testing.T) {
	dir := fastTempDir(t)
	synctest.Test(t, func(t *testing.T) {
		s := &site{random: rand.New(rand.NewPCG(1, 0)), driver: "etcd", pool: "api", steps: []string{"one"}}
		s.World = sim.New(t, dir, sim.Options{})
		for i := range 80 { // half of them boot from virtual media
			s.add(fmt.Sprint("w", i+1), "labels: {}", true, true)
		}
		s.save()
		p := s.Start("alice")
		defer p.Exit()
		others := fillBootQueue(t, p)
		approved, err := p.Plan(forAll(plan.Apply))
		require.NoError(t, err)
		ended := make(chan *fleet.Summary)
		go func() { ended <- p.Run(approved) }()
		time.Sleep(time.Minute)

		assert.Equal(t, 32, strings.Count(s.Story(), "rackhand serves 64 boots at a time"), "those in the shared queue")
		assert.Contains(t, s.Story(), "other nodes of this run come first")
		others[0].Release()
		assert.Len(t, (<-ended).Done, 80)
		assert.Empty(t, s.Violations())
	})
}
