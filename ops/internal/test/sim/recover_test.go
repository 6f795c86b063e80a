package sim_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

func (s *site) voters() []*line { return s.lines[len(s.lines)-5 : len(s.lines)-2] }

// loseQuorum has two members go in any way, or only seem to, and then tries everything that could wake them.
func loseQuorum(s *site) {
	if s.driver != "etcd" {
		anyCommand(s)
		return
	}
	voters := s.voters()
	order := s.random.Perm(3)
	lost := []*line{voters[order[0]], voters[order[1]]}
	for _, l := range lost {
		m := l.machine
		s.Accident(l.name+" is lost, after a write", func() {
			m.Write()
			pick(s.random, m.PowerOff, m.PowerOff, m.PowerOff, m.StopService,
				func() { m.HidesService = true }, func() { m.HidesService, m.DeadSSH = true, true })()
		})
	}
	time.Sleep(10 * time.Second)
	comeBack := func() {
		s.Accident("the lost members get power", func() { lost[0].machine.PowerOn(); lost[1].machine.PowerOn() })
	}
	p := s.Start("alice")
	for range s.random.IntN(3) {
		p.At(s.random.IntN(30), pick(s.random, p.Kill, p.Kill, comeBack, s.anyAccident()))
	}
	s.run(p, plan.Request{Verb: plan.Recover})
	p.Exit()
	time.Sleep(10 * time.Second)
	for range 2 {
		verb := pick(s.random, plan.Recover, plan.Recover, plan.Apply, plan.PowerOn, plan.PowerCycle, plan.Join,
			plan.Reboot)
		s.unluckily(named(verb, lost...))
	}
}

// withoutQuorum is a site whose first voter alone is left, with one write. Its members start at boot.
func withoutQuorum(t *testing.T, dir string) *site {
	s := newSite(t, dir, rand.New(rand.NewPCG(1, 0)))
	s.lines, s.driver, s.steps, s.biosMode, s.StartsAtBoot = nil, "etcd", []string{"one"}, "", true
	for _, name := range []string{"cp1", "cp2", "cp3"} {
		s.add(name, "cluster: main, pools: [POOL]", false, true)
	}
	s.save()
	s.calmly(forAll(plan.Apply))
	s.Accident("two voters lose power, after a write", func() {
		s.lines[0].machine.Write()
		s.lines[1].machine.PowerOff()
		s.lines[2].machine.PowerOff()
	})
	time.Sleep(10 * time.Second)
	return s
}

func (s *site) requireRecovered(t *testing.T, writes int64) {
	t.Helper()
	require.Empty(t, s.Violations(), s.Story())
	p := s.Start("alice")
	defer p.Exit()
	snap := p.Status()
	for _, l := range s.lines {
		require.Equal(t, fleet.Ready, snap.Node(l.name).State, s.Story())
		require.NotEmpty(t, snap.Node(l.name).Pools, s.Story())
		s.Accident("a look", func() { require.Equal(t, writes, l.machine.Revision()) })
	}
	if r := snap.Cluster("main").Recovery(); r != nil {
		require.Empty(t, r.Old, s.Story())
	}
}

func inBubble(t *testing.T, story func(t *testing.T, dir string)) {
	dir := fastTempDir(t)
	defer os.RemoveAll(dir)
	synctest.Test(t, func(t *testing.T) { story(t, dir) })
}

// Whatever the restored member takes between the two runs must still be there.
func TestARecoveryKilledAtAnyMomentIsResumed(t *testing.T) {
	t.Parallel()
	mishaps := []string{"nothing", "from a file", "the lost members return"}
	stride := len(mishaps) // so that each moment is tried with one of them
	if *histories > 1000 {
		stride = 1
	}
	for i, mishap := range mishaps {
		for moment, killed := i%stride, true; killed; moment += stride {
			inBubble(t, func(t *testing.T, dir string) {
				s, req := withoutQuorum(t, dir), plan.Request{Verb: plan.Recover}
				s.Note("CASE %s, at moment %d", mishap, moment)
				if mishap == "from a file" {
					req.From = filepath.Join(dir, "main.db")
					s.calmly(plan.Request{Verb: plan.Backup, To: req.From})
				}
				p := s.Start("alice")
				killed = false
				p.At(moment, func() { killed = true; p.Kill() })
				s.run(p, req)
				p.Exit()
				var writes int64
				s.Accident("a write", func() {
					s.lines[0].machine.Write()
					writes = s.lines[0].machine.Revision()
					if mishap == "the lost members return" {
						s.lines[1].machine.PowerOn()
						s.lines[2].machine.PowerOn()
					}
				})
				time.Sleep(10 * time.Second)
				s.calmly(req)
				if mishap == "the lost members return" {
					s.calmly(forAll(plan.Apply)) // they may have come back in time to have quorum
				}
				s.requireRecovered(t, writes)
			})
		}
	}
}

func TestEveryVerbBringsOldMembersBackOneAtATime(t *testing.T) {
	t.Parallel()
	for _, verb := range []plan.Verb{plan.Apply, plan.Join, plan.PowerOn, plan.PowerCycle, plan.Reboot, "watch"} {
		t.Run(fmt.Sprint(verb), func(t *testing.T) {
			inBubble(t, func(t *testing.T, dir string) {
				s := withoutQuorum(t, dir)
				s.recoverUntilRestored(recoverMain())
				if verb == "watch" {
					s.Accident("both get power", func() { s.lines[1].machine.PowerOn(); s.lines[2].machine.PowerOn() })
					p := s.Start("alice")
					p.Watch(2 * time.Minute)
					p.Exit()
				} else {
					s.calmly(named(verb, s.lines[1:]...))
					time.Sleep(10 * time.Second)
					s.calmly(forAll(plan.Apply))
				}
				s.requireRecovered(t, 1)
			})
		})
	}
}
